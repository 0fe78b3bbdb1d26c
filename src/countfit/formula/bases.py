"""Functions that learn from the fitted rows and must treat new rows alike: scale, poly, bs, ns and cut.

Each has a `learn_` half, whose result is plain data that can be saved, and an `apply_` half.
A bad argument raises ValueError.
"""

from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from countfit.data.columns import Factor
from countfit.data.sums import Extremes, Smallest
from countfit.formula.values import Values
from countfit.numerics.arrays import Array

Learned: TypeAlias = dict[str, Any]

MAX_WIDTH = 500


def learn_scale(x: Values, center: Any = True, scale: Any = True) -> Learned:
    shift = mean(x) if center is True else float(center)
    n, squares = x.sums(lambda values: (values - shift) ** 2)
    spread = np.sqrt(squares / max(n - 1, 1))
    divisor = spread if scale is True else 1.0 if scale is False else float(scale)
    if not divisor > 0:
        raise ValueError("its values do not vary, so they cannot be scaled")
    return {"center": float(shift), "scale": float(divisor)}


def apply_scale(x: Array, learned: Learned) -> Array:
    return (x - learned["center"]) / learned["scale"]


def learn_mean(x: Values) -> Learned:
    return {"value": mean(x)}


def learn_sd(x: Values) -> Learned:
    return {"value": learn_scale(x)["scale"]}


def apply_constant(x: Array, learned: Learned) -> np.float64:
    return np.float64(learned["value"])


def learn_poly(x: Values, degree: Any = 1, raw: Any = False) -> Learned:
    """The three-term recurrence of the polynomials that are orthonormal over the rows."""
    degree = _whole(degree, "degree", most=25)
    if raw:
        return {"degree": degree}
    if len(x.over(lambda values, _: _some_distinct(values, degree + 1)).values) <= degree:
        raise ValueError(f"a degree of {degree} needs more than {degree} distinct values")
    n, total = x.sums(lambda values: values)
    learned: Learned = {"degree": degree, "center": total / n, "shifts": [0.0], "norms": [float(np.sqrt(n))]}

    def of_next(values: Array, freq: Array | None) -> Array:
        squares = _polynomials(values, learned | {"norms": [*learned["norms"], 1.0]})[-1] ** 2
        squares = squares if freq is None else squares * freq
        return np.array([squares.sum(), squares @ (values - learned["center"])])

    for _ in range(degree):
        size, moment = x.over(of_next).tolist()
        learned["norms"].append(size**0.5)
        learned["shifts"].append(moment / size)
    return learned | {"shifts": learned["shifts"][:-1]}


def _some_distinct(values: Array, enough: int) -> Smallest:
    distinct = np.unique(values[:1000])
    return Smallest.of(distinct if len(distinct) >= enough else np.unique(values), enough)


def apply_poly(x: Array, learned: Learned) -> Array:
    if "norms" not in learned:
        return x ** np.arange(1.0, learned["degree"] + 1)[:, None]
    return np.array(_polynomials(x, learned))


def _polynomials(x: Array, learned: Learned) -> list[Array]:
    x, norms = x - learned["center"], learned["norms"]
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for shift, (norm, next_norm) in zip(learned["shifts"], pairwise(norms), strict=True):
        columns.append(((x - shift) * columns[-1] - norm * columns[-2]) / next_norm)
    return columns[2:]


def learn_bs(
    x: Values,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: Any = False,
    boundary_knots: Any = None,
) -> Learned:
    degree = _whole(degree, "degree", most=10)
    sequence = _knot_sequence(x, df, knots, boundary_knots, degree, degree + bool(intercept))
    return {"knots": sequence, "degree": degree, "intercept": bool(intercept)}


def apply_bs(x: Array, learned: Learned) -> Array:
    return np.ascontiguousarray(_spline(learned, _b_splines(learned))(x).T)


def learn_ns(
    x: Values,
    df: Any = None,
    knots: Any = None,
    intercept: Any = False,
    boundary_knots: Any = None,
) -> Learned:
    sequence = _knot_sequence(x, df, knots, boundary_knots, 3, 1 + bool(intercept))
    return {"knots": sequence, "degree": 3, "intercept": bool(intercept)}


def apply_ns(x: Array, learned: Learned) -> Array:
    """The cubic splines with no curvature at either end, continued as straight lines beyond them."""
    ends = learned["knots"][0], learned["knots"][-1]
    cubic = _b_splines(learned)
    rotation = np.linalg.qr(_spline(learned, cubic)(ends, nu=2).T, mode="complete").Q
    natural = _spline(learned, cubic @ rotation[:, 2:])
    inside = np.clip(x, *ends)
    values = natural(inside)
    beyond = np.flatnonzero(x != inside)
    values[beyond] += (x - inside)[beyond, None] * natural(inside[beyond], nu=1)
    return np.ascontiguousarray(values.T)


def learn_cut(
    x: Values,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
) -> Learned:
    if isinstance(breaks, list):
        edges = np.sort(np.array(breaks, dtype=float))
    else:
        low, high = _range(x)
        edges = np.linspace(low, high, _whole(breaks, "breaks", least=2) + 1)
        edges[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    if len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("it needs at least two breaks, all different")
    if labels is None:
        labels = _interval_names(edges, bool(right), bool(include_lowest))
    if not isinstance(labels, list) or not len(set(labels)) == len(labels) == len(edges) - 1:
        raise ValueError(f"it needs {len(edges) - 1} different labels, one for each interval")
    return {"breaks": edges.tolist(), "labels": labels, "closed": bool(include_lowest), "right": bool(right)}


def apply_cut(x: Array, learned: Learned) -> Factor:
    edges, n_intervals = np.array(learned["breaks"]), len(learned["labels"])
    codes = np.searchsorted(edges, x, side="left" if learned["right"] else "right") - 1
    if learned["closed"]:
        codes[x == edges[0]] = 0
        codes[x == edges[-1]] = n_intervals - 1
    codes[codes >= n_intervals] = -1
    return Factor(codes, tuple(learned["labels"]))


def _interval_names(edges: Array, right: bool, closed: bool) -> list[str]:
    # Unlike R, show a break as it was written: 1250, not 1.25e+03.
    written = [f"{edge:.15g}" for edge in edges]
    for digits in range(3, 18):
        shown = [text if len(text) <= 8 else f"{float(text):.{digits}g}" for text in written]
        if len(set(shown)) == len(shown):
            break
    shown = [text.replace("inf", "Inf") for text in shown]
    names = [f"({low},{high}]" if right else f"[{low},{high})" for low, high in pairwise(shown)]
    if closed:
        names[0] = "[" + names[0][1:]
        names[-1] = names[-1][:-1] + "]"
    return names


def _knot_sequence(x: Values, df: Any, knots: Any, boundary: Any, degree: int, least_df: int) -> list[float]:
    ends = _range(x) if boundary is None else np.sort(np.array(boundary, dtype=float, ndmin=1))
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise ValueError("it needs values that vary, or two different Boundary.knots")
    if knots is not None and df is not None:
        raise ValueError("it takes df or knots, not both")
    if knots is not None:
        inner = np.sort(np.array(knots, dtype=float, ndmin=1))
    else:
        n_inner = 0 if df is None else _whole(df, "df", least=least_df) - least_df
        shares = np.arange(1, n_inner + 1) / (n_inner + 1)
        inner = _off_the_ends(quantiles(x if boundary is None else x.between(*ends), shares), ends)
    if len(inner) > MAX_WIDTH or not ((inner > ends[0]) & (inner < ends[1])).all():
        raise ValueError(
            f"its knots must lie strictly between {ends[0]:g} and {ends[1]:g}. "
            "Where many values are tied at one end, give knots=c(...) yourself"
        )
    return [float(ends[0])] * (degree + 1) + inner.tolist() + [float(ends[1])] * (degree + 1)


def _off_the_ends(inner: Array, ends: Array) -> Array:
    """Ties can put a quantile on an end. As in R, it moves an eighth of the way to the next knot."""
    for end in ends:
        others = inner[inner != end]
        if 0 < len(others) < len(inner):
            inner = np.where(inner == end, end + (others[np.abs(others - end).argmin()] - end) / 8, inner)
    return inner


def mean(x: Values) -> float:
    n, total = x.sums(lambda values: values)
    return total / n


def _range(x: Values) -> Array:
    extremes = x.over(lambda values, _: Extremes.of(values))
    return np.array([extremes.low, extremes.high])


def quantiles(x: Values, shares: Array) -> Array:
    """R's default quantiles."""
    if not (n := x.sums()[0]):
        raise ValueError("no value lies between its Boundary.knots")
    if not len(shares):
        return shares
    places = shares * (n - 1)
    below, above = np.split(x.at_ranks(np.concatenate([np.floor(places), np.ceil(places)]).astype(np.intp)), 2)
    return below + (places - np.floor(places)) * (above - below)


def _b_splines(learned: Learned) -> Array:
    """The coefficients that pick out each B-spline, less the first where the model's intercept covers it."""
    return np.eye(len(learned["knots"]) - learned["degree"] - 1)[:, 0 if learned["intercept"] else 1 :]


def _spline(learned: Learned, coefficients: Array) -> Any:
    from scipy.interpolate import BSpline  # 0.1 s to import, and most formulas have no spline

    return BSpline(np.array(learned["knots"]), np.ascontiguousarray(coefficients), learned["degree"])


def _whole(value: Any, argument: str, least: int = 1, most: int = MAX_WIDTH) -> int:
    if not isinstance(value, int | float) or not least <= value <= most or value != int(value):
        raise ValueError(f"{argument} must be a whole number from {least} to {most}")
    return int(value)
