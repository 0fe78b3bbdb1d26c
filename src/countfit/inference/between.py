"""Tests between two fits: nested ones by `anova`, and any two with a likelihood by `vuong`."""

import math
import textwrap
from dataclasses import dataclass

import numpy as np

from countfit.errors import CountfitError
from countfit.inference.likelihoods import fit_totals
from countfit.inference.nesting import added_variances, embedding, have_same_trials, identified, require_same_rows
from countfit.inference.records import Test
from countfit.inference.wald import columns_statistic, likelihood_test, wald_statistic, wald_test
from countfit.numerics.arrays import Array
from countfit.numerics.rounding import p_phrase
from countfit.numerics.tails import boundary_p, two_sided_p
from countfit.prediction.distribution import require_whole_counts
from countfit.prediction.predict import Target

_OTHER_WAYS = "Use cf.compare for their AIC, or cf.vuong."


def anova(small: Target, large: Target) -> Test:
    require_same_rows(small, large)
    if _size(small) > _size(large):
        small, large = large, small
    ours, theirs = small.result.family, large.result.family
    if ours.link != theirs.link or ours.is_bounded != theirs.is_bounded or not have_same_trials(small, large):
        raise _not_nested("their links or trials differ")
    n_variances = added_variances(small, large)
    if n_variances is None:
        raise _not_nested("the smaller has effects of groups that the larger lacks")
    if small.result.encoding.formula.is_mixed and (small.result.spec.quadrature or 1) != (
        large.result.spec.quadrature or 1
    ):
        raise CountfitError("The two likelihoods are approximated differently. Give both the same quadrature=.")
    if large.result.robustness is not None:
        return _wald(small, large)
    if small.result.robustness is not None:
        raise CountfitError(
            "The smaller fit has robust errors, but the test takes the larger fit's, which are the model's own. "
            "Give both the same family, cov and cluster."
        )
    if ours.has_likelihood != theirs.has_likelihood:
        raise CountfitError(
            "A quasi family has no likelihood to set against another family's. Fit both with one family."
        )
    n_on_edge = _n_on_edge(small, large) + n_variances
    if n_on_edge > 1:
        raise CountfitError(
            "The larger model adds several parameters that the smaller holds on an edge, such as variances, so the "
            "likelihood ratio has no known distribution. Add one at a time, or use cf.compare for their AIC."
        )
    _require_nested_terms(small, large, ours.parts)
    df = large.result.n_parameters - small.result.n_parameters
    if df == 0:
        raise CountfitError("The two fits are the same model, so there is nothing to test.")
    (loglik, deviance), (larger_loglik, larger_deviance) = (fit_totals(fit.result, fit.rows) for fit in (small, large))
    gain = (
        deviance - larger_deviance
        if large.result.is_glm and theirs.dispersion is None
        else 2 * (larger_loglik - loglik)
    )
    test = likelihood_test(large.result, gain, df)
    if not n_on_edge:
        return test
    return Test("chibar", test.statistic, df, boundary_p(gain, df))


def _size(fit: Target) -> int:
    """Two automatic fits may differ in family, so their terms decide which is the larger."""
    result = fit.result
    has_free_theta = result.robustness is not None and "dispersion" in result.parts and result.has_constant_dispersion
    return result.n_parameters - (result.parts["dispersion"].n_identified if has_free_theta else 0)


def _not_nested(reason: str) -> CountfitError:
    return CountfitError(f"These models are not nested: {reason}. {_OTHER_WAYS}")


def _n_on_edge(small: Target, large: Target) -> int:
    """How many parameters the smaller family fixes on the edge of the larger."""
    ours, theirs = small.result.family, large.result.family
    added = [part for part in theirs.parts if part not in ours.parts]
    is_same_count = ours.name == theirs.name or (theirs.plain is not None and theirs.plain.name == ours.name)
    is_same_zeros = ours.zeros == theirs.zeros or (ours.zeros is None and theirs.is_mixture)
    if (
        not is_same_count
        or not is_same_zeros
        or not all(large.result.encoding.layouts[part].has_intercept for part in added)
    ):
        raise _not_nested(f"a {ours.title} model is no special case of this {theirs.title} one")
    on_edge = [
        part for part in added if part == "zero" or (theirs.dispersion is not None and theirs.dispersion.plain_side)
    ]
    if len(on_edge) > 1 or not all(large.result.encoding.layouts[part].is_constant for part in on_edge):
        raise CountfitError(
            f"The smaller model lies on an edge of the larger where several of its {' and '.join(on_edge)} parameters "
            "lose their meaning, so the likelihood ratio has no known distribution. Add one parameter at a time "
            '(a constant zero part is "y ~ x | 1"), or use cf.compare for their AIC.'
        )
    return len(on_edge)


def _require_nested_terms(small: Target, large: Target, parts: tuple[str, ...]) -> None:
    ours, theirs = identified(small), identified(large)
    for part in parts:
        if embedding(ours.designs[part], theirs, part) is None:
            where = f" in the {part} part" if len(parts) > 1 else ""
            if part == "dispersion" and large.result.spec.theta is not None:
                raise _not_nested("the larger holds theta at a value that the smaller does not")
            raise _not_nested(f"the smaller has a term or an offset{where} that the larger cannot express")


def _wald(small: Target, large: Target) -> Test:
    """Only the larger fit's estimates matter, so the two need not share a family."""
    result = large.result
    if small.result.family.zeros != result.family.zeros:
        raise CountfitError(
            "Under robust errors the test is Wald's, which cannot test a treatment of zeros. Use fit.test_zeros() on "
            "the plain model, or name a family and leave cov out."
        )
    parts = tuple(
        part
        for part in result.parts
        if part != "dispersion" or not (result.has_constant_dispersion and small.result.has_constant_dispersion)
    )
    if any(part not in small.result.parts for part in parts):
        raise _not_nested("only one has a dispersion parameter")
    _require_nested_terms(small, large, parts)
    df = sum(result.parts[part].n_identified - small.result.parts[part].n_identified for part in parts)
    if df == 0 and set(small.result.spec.absorb) == set(result.spec.absorb):
        raise CountfitError(
            "The two fits have the same terms, and under robust errors only terms can be tested. To test one family "
            "against another, name each and leave cov out."
        )
    if result.effects is not None or small.result.effects is not None:
        return _wald_beside_effects(small, large)
    constraints, gaps = [], []
    for part in parts:
        found, place = embedding(identified(small).designs[part], large.model, part), result.parts[part].place
        assert found is not None
        coordinates = result.parts[part].coordinates
        reach = coordinates.basis_reach[coordinates.kept]
        scaled = found.basis * reach[:, None]
        lengths = np.linalg.norm(scaled, axis=0)
        ways, sizes, _ = np.linalg.svd(scaled / np.where(lengths > 0, lengths, 1.0))
        normal = ways[:, np.count_nonzero(sizes > 1e-9) :].T * reach
        constraints.append(np.zeros((len(normal), len(result.parameters))))
        constraints[-1][:, place] = normal
        gaps.append(normal @ (result.parameters[place] - found.origin))
    if sum(map(len, gaps)) < df:
        raise CountfitError(
            "A coefficient under test is infinite, so it has no Wald test. Name a family and leave cov and cluster out "
            "for the likelihood-ratio test."
        )
    return wald_test(result, wald_statistic(result, np.concatenate(constraints), np.concatenate(gaps)), df)


def _wald_beside_effects(small: Target, large: Target) -> Test:
    ours, theirs = small.result.parts["count"].names, large.result.parts["count"].names
    has_same_offsets = np.all(small.rows.offsets.get("count", 0.0) == large.rows.offsets.get("count", 0.0))
    if (
        set(small.result.spec.absorb) != set(large.result.spec.absorb)
        or not set(ours) <= set(theirs)
        or not has_same_offsets
    ):
        raise CountfitError(
            "Under robust errors only added terms can be tested, and absorbed effects cannot. Give both fits the same "
            "absorb= and offsets, and the larger all the terms of the smaller."
        )
    added = [column for column, name in enumerate(theirs) if name not in ours]
    return wald_test(large.result, *columns_statistic(large.result, {"count": added}))


@dataclass(frozen=True, repr=False)
class Vuong:
    """Positive statistics favour the first fit. The p-values are two-sided."""

    statistic: float
    p_value: float
    aic_statistic: float
    aic_p_value: float
    bic_statistic: float
    bic_p_value: float

    def __repr__(self) -> str:
        lines = ["Vuong's test (positive: the first fit is better)"]
        for name, prefix in (("Uncorrected", ""), ("AIC-corrected", "aic_"), ("BIC-corrected", "bic_")):
            lines.append(
                f"{name:<15}z = {getattr(self, prefix + 'statistic'):6.3f}, "
                f"{p_phrase(getattr(self, prefix + 'p_value'))}"
            )
        caveat = (
            "It is for models that are not nested, so it is no valid test of a zero-inflated model against its "
            "plain one. For that, use fit.test_zeros() or compare their AIC."
        )
        return "\n".join([*lines, textwrap.fill(caveat, 88)])


def vuong(first: Target, second: Target) -> Vuong:
    require_same_rows(first, second)
    for fit in (first, second):
        require_whole_counts(fit, "the likelihood that Vuong's test compares")
        if not (family := fit.result.family).has_likelihood:
            raise CountfitError(
                f"Vuong's test compares likelihoods, and this {family.title} fit has none. "
                f'family="{"betabinomial" if family.is_bounded else "negbin1"}" has much the same variance, and one.'
            )
        if fit.result.encoding.formula.is_mixed or (fit.result.robustness and fit.result.robustness.allows_dependence):
            raise CountfitError(
                "Vuong's test takes the rows to be independent, which clusters, HAC and random effects deny. Use "
                "cf.compare."
            )

    def sums(part: Target) -> Array:
        gaps = _log_densities(part) - _log_densities(Target(second.result, second.rows.beside(part.rows)))
        return np.array([gaps, gaps * gaps]) @ (np.ones(len(gaps)) if part.rows.freq is None else part.rows.freq)

    n = first.result.nobs
    mean, square = first.over(sums, second.rows.columns()) / n
    spread = np.sqrt(max(square - mean * mean, 0.0) * n / max(n - 1, 1))
    if not spread > 1e-7:
        raise CountfitError("The two fits give every row the same probability, so there is nothing to tell apart.")
    extra = (first.result.n_parameters - second.result.n_parameters) * first.result.mean_weight
    statistics = [
        float((n * mean - penalty) / (math.sqrt(n) * spread)) for penalty in (0, extra, extra * math.log(n) / 2)
    ]
    return Vuong(*(number for z in statistics for number in (z, float(two_sided_p(z, math.inf)))))


def _log_densities(fit: Target) -> Array:
    return fit.per_row(lambda block, given: fit.result.family.log_density(block.counts, given) * block.own_weight)
