"""The count distributions, by the names that users give them."""

from countfit.families.base import Family
from countfit.families.betabinomial import BetaBinomial
from countfit.families.binomial import Binomial, QuasiBinomial
from countfit.families.compoisson import ConwayMaxwellPoisson
from countfit.families.genpoisson import GeneralisedPoisson
from countfit.families.linked import Linked
from countfit.families.links import LINKS
from countfit.families.negbin import NegativeBinomial
from countfit.families.negbin1 import NegativeBinomial1
from countfit.families.poisson import Poisson, QuasiPoisson
from countfit.families.zeros import TREATMENTS

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        Poisson(),
        QuasiPoisson(),
        NegativeBinomial(),
        NegativeBinomial1(),
        GeneralisedPoisson(),
        ConwayMaxwellPoisson(),
        Binomial(),
        QuasiBinomial(),
        BetaBinomial(),
    )
}


def build_family(name: str, link: str | None = None, zeros: str | None = None) -> Family:
    family = FAMILIES[name]
    if link is not None and link != family.link.name:
        family = Linked(family, LINKS[link])
    return family if zeros is None else TREATMENTS[zeros](family)
