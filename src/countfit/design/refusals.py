"""The options that cannot go together, and why."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from countfit.design.bars import Grouped
from countfit.design.spec import ModelSpec
from countfit.errors import CountfitError


@dataclass(frozen=True)
class Refusal:
    """Options that cannot go together. The docs print these."""

    options: str
    applies: Callable[[ModelSpec], bool]
    reason: str


REFUSALS = (
    Refusal(
        "zeros with a quasi family",
        lambda spec: spec.zeros is not None and not spec.first_family.has_likelihood,
        'a quasi family gives no probability of a zero. Use family="negbin1", whose variance is also a multiple of '
        "the mean",
    ),
    Refusal(
        "zeros with a bounded family",
        lambda spec: spec.zeros is not None and spec.first_family.is_bounded,
        'zeros are treated specially only in unbounded counts. family="betabinomial" allows for many zeros',
    ),
    Refusal(
        "trials with an unbounded family",
        lambda spec: spec.trials is not None and not spec.first_family.is_bounded,
        'that family has no upper limit. Use family="binomial" or "betabinomial", or give the column as exposure',
    ),
    Refusal(
        "a link for probabilities with an unbounded family",
        lambda spec: spec.build_family().link.is_bounded and not spec.first_family.is_bounded,
        "that family models a mean. Its links are log, identity and sqrt",
    ),
    Refusal(
        "a link for means with a bounded family",
        lambda spec: spec.first_family.is_bounded and not spec.build_family().link.is_bounded,
        "that family models a probability. Its links are logit, probit and cloglog; for risk ratios, use "
        'family="quasipoisson" with the trials as exposure',
    ),
    Refusal(
        "exposure with a link other than log",
        lambda spec: spec.exposure is not None and spec.build_family().link.name != "log",
        "an exposure multiplies the mean, which only the log link can express. Use the log link or, for the upper "
        "limit of a bounded count, trials",
    ),
    Refusal(
        "theta with a family other than negbin",
        lambda spec: spec.theta is not None and spec.first_family.name != "negbin",
        'only that family has a theta. Use family="negbin", or leave theta out',
    ),
    Refusal(
        "dispersion with a family that has no dispersion parameter",
        lambda spec: spec.dispersion is not None and spec.first_family.dispersion is None,
        "there is nothing for it to model. Use negbin, negbin1, genpoisson, compoisson or betabinomial",
    ),
    Refusal(
        "dispersion with theta",
        lambda spec: spec.dispersion is not None and spec.theta is not None,
        "one estimates theta and the other fixes it. Keep one of the two",
    ),
    Refusal(
        "cluster with cov model, HC2, HC3, HAC, conley or deviance",
        lambda spec: bool(spec.cluster) and spec.cov in ("model", "HC2", "HC3", "HAC", "conley", "deviance"),
        'that covariance knows nothing of clusters. Leave cov out or, for the analogue of HC3, use cov="jackknife"',
    ),
    Refusal(
        "several cluster columns with the bootstrap or the jackknife",
        lambda spec: len(spec.cluster) > 1 and spec.cov in ("bootstrap", "jackknife"),
        "rows can be resampled by one grouping only. Keep the coarser one, or leave cov out",
    ),
    Refusal(
        "the jackknife without cluster",
        lambda spec: spec.cov == "jackknife" and not spec.cluster,
        'it leaves out one cluster at a time. Give cluster= or, for single rows, use cov="HC3"',
    ),
    Refusal(
        "HAC without time",
        lambda spec: spec.cov == "HAC" and spec.time is None,
        "it must know which rows are near each other. Give the column of periods or dates as time=",
    ),
    Refusal(
        "lags without HAC",
        lambda spec: spec.lags is not None and spec.cov != "HAC",
        'only that covariance has lags. Add cov="HAC", or leave lags out',
    ),
    Refusal(
        "replicates or seed without the bootstrap",
        lambda spec: (spec.replicates is not None or spec.seed is not None) and spec.cov != "bootstrap",
        'nothing else in a fit is random. Add cov="bootstrap", or leave them out',
    ),
    Refusal(
        "conley without two coords and a cutoff",
        lambda spec: spec.cov == "conley" and (len(spec.coords) != 2 or spec.cutoff is None),
        'it must know which rows are near each other. Give coords=["latitude", "longitude"] and cutoff= in km',
    ),
    Refusal(
        "coords or cutoff without conley",
        lambda spec: (bool(spec.coords) or spec.cutoff is not None) and spec.cov != "conley",
        'only that covariance uses them. Add cov="conley", or leave them out',
    ),
    Refusal(
        "absorb with a family other than poisson, quasipoisson or negbin",
        lambda spec: bool(spec.absorb) and spec.first_family.name not in ("poisson", "quasipoisson", "negbin"),
        "effects of small groups would bias its estimates. Use a random effect, (1 | group), or factor(group)",
    ),
    Refusal(
        "absorb with zeros, dispersion, start or a link other than log",
        lambda spec: (
            bool(spec.absorb) and any([spec.zeros, spec.dispersion, spec.start, spec.link not in (None, "log")])
        ),
        "effects are swept out of plain log-linear models only. Leave that option out, or use factor(group)",
    ),
    Refusal(
        "cov deviance without absorb and negbin",
        lambda spec: spec.cov == "deviance" and not (spec.absorb and spec.first_family.name == "negbin"),
        "it is Allison and Waterman's correction for that model alone. Leave cov out",
    ),
    Refusal(
        "area without neighbours",
        lambda spec: spec.area is not None and spec.neighbours is None,
        "it says which area of a map each row is in. Give neighbours=, or leave area out",
    ),
)

# These apply where the formula has random effects, or there are neighbours.
RANDOM_REFUSALS = (
    Refusal(
        "random effects with a quasi family",
        lambda spec: not spec.first_family.has_likelihood,
        'they are integrated out of a likelihood, which it lacks. Use family="negbin1" or "betabinomial"',
    ),
    Refusal(
        "random effects with the identity or sqrt link",
        lambda spec: spec.build_family().link.positive,
        "a normal effect could make a mean negative. Use the log link",
    ),
    Refusal(
        "random effects with absorb",
        lambda spec: bool(spec.absorb),
        "a grouping is either swept out or modelled. Write the absorbed one as factor(group), or as a random effect",
    ),
    Refusal(
        "random effects with cluster or a robust cov",
        lambda spec: bool(spec.cluster) or spec.cov not in (None, "model"),
        "they already model how rows depend on each other. Keep one of the two",
    ),
)


def check_refusals(spec: ModelSpec, refusals: Iterable[Refusal]) -> None:
    for refusal in refusals:
        if refusal.applies(spec):
            raise CountfitError(f"Cannot use {refusal.options}: {refusal.reason}.")


def check_random_effects(spec: ModelSpec, groups: Sequence[Grouped]) -> None:
    check_refusals(spec, RANDOM_REFUSALS if groups else ())
    sets = [terms for grouped in groups for terms in grouped.sets]
    is_scalar = len(sets) == 1 and not groups[0].is_map and sets[0].intercept + len(sets[0].terms) == 1
    if spec.quadrature is not None and not is_scalar:
        raise CountfitError(
            "Cannot use quadrature without a single scalar random effect, such as (1 | group). Leave it out."
        )
