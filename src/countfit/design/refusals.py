"""The options that cannot go together, and why."""

from collections.abc import Callable
from dataclasses import dataclass

from countfit.design.spec import ModelSpec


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
        "cluster with cov model, HC2, HC3 or HAC",
        lambda spec: bool(spec.cluster) and spec.cov in ("model", "HC2", "HC3", "HAC"),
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
)
