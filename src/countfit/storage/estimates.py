"""A Result and its statistics, as plain data and back."""

import math
from dataclasses import asdict
from typing import Any, get_args

import numpy as np

from countfit.design.coordinates import Coordinates
from countfit.families import build_family
from countfit.findings import Code, Finding, Severity
from countfit.inference.glance import Statistics
from countfit.inference.records import Test
from countfit.result import Part, Result, Robustness
from countfit.storage.effects import effects_data, read_effects
from countfit.storage.encoding import encoding_data, read_encoding, read_spec, spec_data
from countfit.storage.plain import loose, real, reals, require, symmetric, triangle, typed

_WHOLE = ("nobs", "n_dropped", "pearson_df")
_REAL = ("test_df", "pearson", "mean_weight", "largest_count")
_TRUTH = ("converged", "has_whole_counts")
_PRINTED = (
    "cov",
    "nobs",
    "n_dropped",
    "loglik",
    "aic",
    "bic",
    "pseudo_r2",
    "pearson_dispersion",
    "theta",
    "theta_se",
    "phi",
    "phi_se",
)


def result_data(result: Result) -> dict[str, Any]:
    robustness = result.robustness
    return {
        **spec_data(result.spec),
        "family": result.family.name,
        "encoding": encoding_data(result.encoding),
        "parts": {name: _part_data(result, name) for name in result.parts},
        "parameters": result.parameters,
        "effects": result.effects and effects_data(result.effects),
        "covariance": triangle(result.covariance),
        "robustness": robustness and vars(robustness) | {"displaced": triangle(robustness.displaced)},
        **{name: getattr(result, name) for name in (*_WHOLE, *_TRUTH)},
        **{name: float(getattr(result, name)) for name in _REAL},
        "findings": [finding.without_rows().to_dict() for finding in result.findings],
    }


def _part_data(result: Result, name: str) -> dict[str, Any]:
    part = result.parts[name]
    return {
        "coefficients": dict(zip(part.names, result.coefficients(name), strict=True)),
        "irregular": list(part.irregular.items()),
        **vars(part.coordinates),
        # As pairs, since their order matters.
        "replaced": list(part.coordinates.replaced.items()),
        "nulls": list(part.coordinates.nulls.items()),
    }


def read_result(data: Any) -> Result:
    encoding = read_encoding(data["encoding"])
    spec = read_spec(data, encoding)
    family = build_family(data["family"], spec.link, spec.zeros)
    require(spec.is_auto or family.name == spec.family, "family")
    require(
        set(family.parts) == set(encoding.layouts) and family.is_bounded == (encoding.formula.trials is not None),
        "family",
    )
    parts, size = {}, 0
    for name in family.parts:
        parts[name] = _read_part(data["parts"][name], encoding.layouts[name].names, size)
        size = parts[name].place.stop
    robustness = None
    if (saved := data["robustness"]) is not None:
        texts = typed(saved["kind"], str), typed(saved["description"], str)
        robustness = Robustness(*texts, symmetric(saved["displaced"], size), typed(saved["allows_dependence"], bool))
    scalars: dict[str, Any] = {name: real(data[name]) for name in _REAL}
    scalars |= {name: typed(data[name], int) for name in _WHOLE} | {name: typed(data[name], bool) for name in _TRUTH}
    require(scalars["nobs"] > 0 and scalars["mean_weight"] > 0, "number of rows")
    if encoding.groupings:
        scalars["effects"] = read_effects(data["effects"], encoding, len(parts["count"].coordinates.directions))
    findings = tuple(map(read_finding, data["findings"]))
    estimates = reals(data["parameters"], size), symmetric(data["covariance"], size)
    return Result(spec, encoding, family, parts, *estimates, findings=findings, robustness=robustness, **scalars)


def _read_part(data: Any, names: tuple[str, ...], start: int) -> Part:
    def column(value: Any) -> int:
        require(0 <= typed(value, int) < len(names), "list of columns")
        return value

    centres, column_reach, basis_reach = (
        reals(data[name], len(names)) for name in ("centres", "column_reach", "basis_reach")
    )
    replaced, nulls = (
        {column(key): reals(vector, len(names)) for key, vector in data[name]} for name in ("replaced", "nulls")
    )
    kept = np.array([column(each) for each in data["kept"]], dtype=np.intp)
    require(
        sorted([*kept, *nulls]) == list(range(len(names))) and 0 <= typed(data["n_aliased"], int) <= len(nulls),
        "list of columns",
    )
    directions = tuple(reals(vector, len(names)) for vector in data["directions"])
    coordinates = Coordinates(centres, column_reach, basis_reach, kept, replaced, nulls, data["n_aliased"], directions)
    return Part(
        names,
        coordinates,
        slice(start, start + len(kept)),
        {column(key): real(value) for key, value in data["irregular"]},
    )


def read_finding(data: Any) -> Finding:
    require(data["code"] in get_args(Code) and data["severity"] in get_args(Severity), "list of findings")
    return Finding(data["code"], data["severity"], typed(data["message"], str), typed(data["remedy"], dict))


def statistics_data(statistics: Statistics) -> dict[str, Any]:
    test = statistics.test
    return {"glance": statistics.glance, "test": test and asdict(test) | {"df_residual": float(test.df_residual)}}


def read_statistics(data: Any) -> Statistics:
    glance = {name: loose(value) for name, value in data["glance"].items()}
    for name in {*glance, *_PRINTED} - {"zeros", "converged"}:
        if name in ("family", "link", "cov"):
            typed(glance[name], str)
        elif glance[name] is not None or name == "nobs":
            real(glance[name])
    require((glance["aic"] is None) == (glance["pseudo_r2"] is None), "list of statistics")
    test = data["test"]
    if test is not None:
        require(real(test["df"]) > 0 or math.isnan(real(test["statistic"])), "test")
        test = Test(
            typed(test["test"], str),
            real(test["statistic"]),
            typed(test["df"], int),
            real(test["p_value"]),
            real(test["df_residual"]),
        )
    return Statistics(glance, test)
