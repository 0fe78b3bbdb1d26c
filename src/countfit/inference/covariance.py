"""The covariance that the options ask for, in place of the family's own."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from countfit.data.columns import level_name
from countfit.design.grouping import refuse_arithmetic
from countfit.design.groups import cluster_codes, levels_in_one_cluster, numbered
from countfit.design.rows import Rows
from countfit.design.values import numbers_of
from countfit.errors import CountfitError, counted, listed
from countfit.findings import Finding
from countfit.inference import resampling, sandwich
from countfit.inference.conley import conley_meat
from countfit.inference.grouped import Clustering, by_period, scores_within, streamed_clustering
from countfit.inference.likelihoods import totals
from countfit.inference.scores import Scores
from countfit.numerics.arrays import Array
from countfit.result import Result, Robustness
from countfit.structures.plain import Model

REPLICATES = 1_000
# Below so many clusters, simulations find the usual cluster errors too small, and below the second far too small.
FEW_CLUSTERS, VERY_FEW_CLUSTERS = 30, 20
_FEWEST_FOR_JACKKNIFE, MAX_JACKKNIFE_CLUSTERS = 5, 2_000


@dataclass(frozen=True)
class _Robust:
    covariance: Array
    kind: str
    description: str
    test_df: float | None = None
    findings: tuple[Finding, ...] = ()


def with_chosen_covariance(result: Result, model: Model) -> Result:
    spec, time = result.spec, result.encoding.formula.time
    if time is not None and spec.cov != "HAC":
        # Even where only `check` will use it, a bad time column is refused now.
        by_period(model, time, lambda part, codes: np.bincount(codes)[None])
    if spec.cov == "model" or not (spec.cov or spec.cluster or spec.is_auto) or result.encoding.formula.is_mixed:
        return result
    ways = _ways_of_clustering(result, model.rows)
    scores = Scores.of(result, model)
    if not scores.model.size or not np.isfinite(scores.bread).all():
        robust = _Robust(scores.bread, spec.cov or "HC3", "robust")
    elif ways:
        robust = _clustered(result, scores, ways)
    elif spec.cov == "conley":
        robust = _nearby(result, scores)
    elif spec.cov == "deviance":
        scale = totals(model, result.parameters)[1] / max(result.pearson_df, 1)
        robust = _Robust(
            scores.bread * scale, "deviance", f"scaled by the deviance per degree of freedom ({scale:.2f})"
        )
    elif spec.cov == "bootstrap":
        robust = _resampled(result, scores, None, "rows")
    elif spec.cov == "HAC":
        assert time is not None
        robust = _serial(result, scores, *by_period(scores.model, time, partial(scores_within, scores)))
    else:
        robust = _independent(result, scores)
    covariance = result.covariance.copy()
    covariance[: scores.model.size, : scores.model.size] = (robust.covariance + robust.covariance.T) / 2
    usual_df = max(result.pearson_df, 1) if spec.is_auto else result.test_df
    return replace(
        result,
        covariance=covariance,
        test_df=robust.test_df or usual_df,
        robustness=Robustness(
            robust.kind, robust.description, result.covariance, bool(ways) or spec.cov in ("HAC", "conley")
        ),
    ).with_findings(*robust.findings)


def _independent(result: Result, scores: Scores) -> _Robust:
    kind = result.spec.cov or "HC3"
    # What the model expects of a squared score, as a multiple of the information.
    scale = result.mean_weight * (
        max(result.variance_ratio, 1.0) if result.family.has_likelihood else result.variance_ratio
    )
    meat = sandwich.row_meat(scores, {"HC2": 1, "HC3": 2}.get(kind, 0), scale)
    if kind == "HC1":
        meat = meat * (result.nobs / result.df_residual if result.df_residual > 0 else np.nan)
    if result.spec.cov is None:
        meat = sandwich.guarded(scores, meat, scale)
    return _Robust(scores.bread @ meat @ scores.bread, kind, f"robust ({kind})")


def _serial(result: Result, scores: Scores, periods: Array, sums: Array) -> _Robust:
    n_periods = int(periods[-1]) + 1
    lags = result.spec.lags
    if lags is None:
        # Newey and West's rule of thumb, in usual gaps: irregular timestamps may be thousands of periods apart.
        gaps = np.diff(periods)
        lags = int(4 * ((len(gaps) + 1) / 100) ** (2 / 9)) * int(np.median(gaps))
    elif lags >= n_periods:
        raise CountfitError(
            f"lags={lags} reaches beyond the {counted(n_periods, 'period')} of {result.spec.time!r}, and the errors "
            "would shrink towards 0. Use far fewer lags than periods, or leave lags out."
        )
    covariance = scores.bread @ sandwich.series_meat(periods, sums, lags) @ scores.bread
    return _Robust(
        covariance, "HAC", f"robust to autocorrelation over {counted(lags, 'lag')} of {result.spec.time} (HAC)"
    )


def _nearby(result: Result, scores: Scores) -> _Robust:
    cutoff, selection = result.spec.cutoff or 0.0, scores.model.rows.selection
    latitude, longitude = (numbers_of(node, selection, "degrees") for node in result.encoding.formula.coords)
    meat, share = conley_meat(scores, latitude, longitude, cutoff)
    robust = _Robust(
        scores.bread @ meat @ scores.bread, "conley", f"robust to dependence within {cutoff:,.10g} km (Conley)"
    )
    if 1 / share < FEW_CLUSTERS:
        message = (
            f"{share:.0%} of all pairs of places lie within {cutoff:,.10g} km, which is like having {1 / share:.0f} "
            "clusters. Standard errors are then often too small, and so are p-values. Use a smaller cutoff."
        )
        robust = replace(robust, findings=(Finding("few_clusters", "warning" if share > 0.1 else "note", message),))
    return _repaired(robust, scores.model, "So wide a cutoff", "Use a smaller one.")


def _ways_of_clustering(result: Result, rows: Rows) -> dict[str, Any]:
    """By default, many absorbed groups are clusters too: no other errors stay valid when each has few rows."""
    spec, formula = result.spec, result.encoding.formula
    if spec.is_auto and formula.absorbs and not spec.cov and not spec.cluster:
        largest = max(range(len(formula.groups)), key=lambda which: len(result.encoding.groupings[which]))
        codes = numbered(rows.groups[largest])[0]
        return {spec.absorb[largest]: codes} if codes.max() + 1 >= FEW_CLUSTERS else {}
    for nodes in formula.clusters:
        refuse_arithmetic(nodes, "cluster")
    return {
        name: None if rows.is_streamed else cluster_codes(nodes, rows.selection)
        for name, nodes in zip(spec.cluster, formula.clusters, strict=True)
    }


def _held_clustering(scores: Scores, ways: list[Array]) -> Clustering:
    rows = scores.model.rows
    lone = [
        {key: levels_in_one_cluster(codes, rows.n_levels[key], clusters) for key, codes in rows.codes.items()}
        for clusters in ways
    ]
    return Clustering([int(codes.max()) + 1 for codes in ways], lone, partial(sandwich.cluster_meat, scores, ways))


def _clustered(result: Result, scores: Scores, named: dict[str, Array]) -> _Robust:
    spec, ways = result.spec, list(named.values())
    clustering = (
        streamed_clustering(scores, result.encoding.formula.clusters)
        if scores.model.rows.is_streamed
        else _held_clustering(scores, ways)
    )
    sizes = clustering.sizes
    fewest, name = min(zip(sizes, named, strict=True))
    if fewest < 2:
        raise CountfitError(
            f"Every fitted row has the same {name!r}, and one cluster shows no variation. Leave cluster out."
        )
    if spec.cov in ("bootstrap", "jackknife"):
        robust = _resampled(result, scores, ways[0], f"the {fewest:,} clusters of {name}")
    else:
        factor = fewest / (fewest - 1) * ((result.nobs - 1) / max(result.df_residual, 1) if spec.cov == "HC1" else 1.0)
        covariance = factor * scores.bread @ clustering.meat() @ scores.bread
        described = listed([f"{column} ({size:,} clusters)" for column, size in zip(named, sizes, strict=True)])
        robust = _Robust(covariance, "cluster", f"clustered by {described}")
        if len(ways) > 1:
            robust = _repaired(
                robust, scores.model, "Clustering in several ways", "Cluster by one column, or merge small clusters."
            )
    findings = robust.findings
    if fewest < (_FEWEST_FOR_JACKKNIFE if spec.cov == "jackknife" else FEW_CLUSTERS):
        findings += (_few_clusters(result, fewest, name),)
    return replace(robust, test_df=fewest - 1, findings=(*findings, *_lone_levels(result, list(named), clustering)))


def _lone_levels(result: Result, names: list[str], clustering: Clustering) -> list[Finding]:
    """A level's residuals sum to 0, so one that lies inside a single cluster seems not to vary at all."""
    for name, by_variable in zip(names, clustering.lone, strict=True):
        for key, codes in by_variable.items():
            variable = result.encoding.variables[key]
            levels = variable.levels or ()
            if lone := [repr(level_name(levels[code])) for code in codes]:
                message = (
                    f"In {variable.label}, all the rows of {listed(lone, most=3)} lie in one cluster"
                    f"{' each' if len(lone) > 1 else ''} of {name!r}. Clustered errors cannot tell such a level from "
                    "its cluster, so do not read the tests and intervals that compare it. Other terms are unaffected."
                )
                # A category of many levels is usually there as a control.
                return [Finding("few_clusters", "warning" if len(levels) == 2 else "note", message)]
    return []


def _few_clusters(result: Result, count: int, name: str) -> Finding:
    message = f"{name!r} has only {count} clusters. With so few, standard errors are "
    if result.spec.cov == "jackknife":
        return Finding("few_clusters", "warning", message + "little more than a guess, even by the jackknife.")
    if count < _FEWEST_FOR_JACKKNIFE:
        return Finding("few_clusters", "warning", message + f"little more than a guess. Fit {name} as a term instead.")
    remedy = {"cov": "jackknife", "cluster": name, "replicates": None, "seed": None}
    alone = f' with cluster="{name}" alone' if len(result.spec.cluster) > 1 else ""
    return Finding(
        "few_clusters",
        "warning" if count < VERY_FEW_CLUSTERS else "note",
        message + f'often too small, and so are p-values. Use cov="jackknife"{alone}, which holds up better.',
        remedy,
    )


def _repaired(robust: _Robust, model: Model, cause: str, advice: str) -> _Robust:
    """A difference of covariances need not be one. As in R, negative eigenvalues are set to 0."""
    spread = np.sqrt(np.abs(robust.covariance.diagonal())) + 1e-300
    if np.linalg.eigvalsh(robust.covariance / spread / spread[:, None])[0] > -1e-9:
        return robust
    to_raw = np.zeros_like(robust.covariance)
    for part, place in model.places.items():
        coordinates = model.coordinates[part]
        to_raw[place, place] = coordinates.raw(np.eye(len(coordinates.kept)))[coordinates.kept]
    values, vectors = np.linalg.eigh(to_raw @ robust.covariance @ to_raw.T)
    back = np.linalg.solve(to_raw, vectors)
    finding = Finding(
        "few_clusters",
        "warning",
        f"{cause} gave some estimate, or mix of estimates, a negative variance. It was repaired by setting negative "
        f"eigenvalues to 0, so the errors are rough. {advice}",
    )
    return replace(
        robust, covariance=robust.covariance - (back * np.minimum(values, 0.0)) @ back.T, findings=(finding,)
    )


def _resampled(result: Result, scores: Scores, clusters: Array | None, units: str) -> _Robust:
    spec = result.spec
    if spec.cov == "jackknife":
        assert clusters is not None
        replicates = int(clusters.max()) + 1
        if replicates > MAX_JACKKNIFE_CLUSTERS:
            raise CountfitError(
                f"The jackknife would refit the model {replicates:,} times, and stops at {MAX_JACKKNIFE_CLUSTERS:,}. "
                "With so many clusters the usual cluster errors are as good: leave cov out."
            )
        covariance, n_failed = resampling.jackknife(result, scores, clusters)
        robust = _Robust(covariance, "jackknife", f"jackknife over {units}")
    else:
        replicates = spec.replicates or REPLICATES
        covariance, n_failed = resampling.bootstrap(result, scores, clusters, replicates)
        robust = _Robust(
            covariance, "bootstrap", f"bootstrap of {units} ({replicates:,} replicates, seed {spec.seed or 0})"
        )
    if not n_failed:
        return robust
    finding = Finding(
        "boundary",
        "warning" if n_failed > 0.02 * replicates else "note",
        f"In {n_failed:,} of {replicates:,} replicates some coefficient had no finite estimate, as happens when "
        "a level rests on few rows, events or clusters. A first-order estimate stood in for those, and the standard "
        "error of such a level may be too small. Merge rare levels.",
    )
    return replace(robust, findings=(finding,))
