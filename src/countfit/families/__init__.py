"""The count distributions, by the names that users give them."""

from countfit.families.base import Family
from countfit.families.linked import Linked
from countfit.families.links import LINKS
from countfit.families.negbin import NegativeBinomial
from countfit.families.poisson import Poisson, QuasiPoisson

FAMILIES: dict[str, Family] = {family.name: family for family in (Poisson(), QuasiPoisson(), NegativeBinomial())}


def build_family(name: str, link: str | None = None) -> Family:
    family = FAMILIES[name]
    if link is not None and link != family.link.name:
        family = Linked(family, LINKS[link])
    return family
