"""Every option with every other and with every method: each pair works, or is refused with a reason in the docs.

`python tests/test_every_pair.py` prints the table for docs/combinations.md.
"""

import os
import re
import tempfile
import warnings
from functools import cache
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import countfit as cf
from countfit.design.spec import ModelSpec

PAGE = Path(__file__).parent.parent / "docs" / "combinations.md"


@cache
def table():
    generator, n = np.random.default_rng(4), 160
    frame = pd.DataFrame(
        {
            "x": generator.normal(size=n),
            "code": generator.integers(1, 4, n),
            "team": np.arange(n) % 8,
            "week": np.arange(n) // 4,
            "t": generator.uniform(0.5, 2, n),
            "w": generator.uniform(0.5, 2, n),
            "f": generator.integers(1, 3, n),
            "lat": generator.uniform(50, 52, n),
            "lon": generator.uniform(0, 2, n),
        }
    )
    mean = frame.t * np.exp(1 + 0.2 * frame.x + 0.6 * np.sin(frame.team))
    y = generator.negative_binomial(3, 3 / (3 + mean)) * (generator.random(n) > 0.2)
    return frame.assign(y=y, seen=y + 1, most=y + generator.integers(1, 6, n))


def families(*names, **options):
    return {f'family="{name}"': {"family": name, **options} for name in names}


RING = {team: [(team - 1) % 8, (team + 1) % 8] for team in range(8)}
# Each with what it cannot be without.
OPTIONS = {
    **families("auto", "poisson", "quasipoisson", "negbin", "negbin1", "genpoisson", "compoisson"),
    **families("binomial", "quasibinomial", "betabinomial", trials="most"),
    'zeros="inflated"': {"zeros": "inflated"},
    'zeros="hurdle"': {"zeros": "hurdle"},
    'zeros="truncated"': {"zeros": "truncated", "outcome": "seen"},
    'link="identity"': {"link": "identity"},
    'link="sqrt"': {"link": "sqrt"},
    'link="probit"': {"link": "probit", "trials": "most"},
    "exposure": {"exposure": "t"},
    "weights": {"weights": "w"},
    "freq": {"freq": "f"},
    "theta": {"theta": 2},
    "dispersion": {"dispersion": "~ x"},
    "categorical": {"categorical": ["code"]},
    "reference": {"reference": {"code": 2}},
    "where": {"where": "x > -1"},
    "absorb": {"absorb": ["team"]},
    "(1 | group)": {"random": " + (1 | team)"},
    "quadrature": {"random": " + (1 | team)", "quadrature": 5},
    "neighbours": {"neighbours": RING, "area": "team"},
    'cov="model"': {"cov": "model"},
    'cov="HC1"': {"cov": "HC1"},
    'cov="HC2"': {"cov": "HC2"},
    "cluster": {"cluster": "week"},
    'cov="jackknife"': {"cov": "jackknife", "cluster": "team"},
    'cov="HAC"': {"cov": "HAC", "time": "week", "lags": 2},
    'cov="conley"': {"cov": "conley", "coords": ["lat", "lon"], "cutoff": 20},
    'cov="bootstrap"': {"cov": "bootstrap", "replicates": 20, "seed": 1},
    'cov="deviance"': {"cov": "deviance", "absorb": ["team"], "family": "negbin"},
    "time": {"time": "week"},
    "start": {"start": {"count": {"x": 0.1}}},
    "threads": {"threads": 1, "progress": False},
}
# These change how an answer is reached, or only what `check` looks for.
SAME_ESTIMATES = {"time", "start", "threads"}


def fit_with(options, data=None):
    simplest = "binomial" if "trials" in options else "negbin" if {"theta", "dispersion"} & set(options) else "poisson"
    options = {"family": simplest} | options
    formula = f"{options.pop('outcome', 'y')} ~ x + code{options.pop('random', '')}"
    if "trials" in options and "seen" in formula:
        options["trials"] = "I(most + 1)"
    return cf.fit(formula, table() if data is None else data, **options)


def streamed(folder):
    table().to_parquet(folder / "rows.parquet")
    return fit_with({}, folder / "rows.parquet")


DATA = {
    "streamed data": streamed,
    "loaded without data": lambda folder: cf.load(fit_with({}).save(folder / "first.json")),
}
METHODS = {
    "summary": lambda fit, _: repr(fit) + fit._repr_html_(),
    "tidy": lambda fit, _: fit.tidy(),
    "tidy(exponentiate=True)": lambda fit, _: fit.tidy(exponentiate=True),
    'tidy(ci="profile")': lambda fit, _: fit.tidy(ci="profile"),
    "glance": lambda fit, _: fit.glance(),
    "table": lambda fit, _: fit.table().to_latex(),
    "explain": lambda fit, _: fit.explain(),
    "predict": lambda fit, _: fit.predict(table()[:5]),
    "predict_interval": lambda fit, _: fit.predict_interval(table()[:3], kind="count"),
    "write_predictions": lambda fit, folder: fit.write_predictions(folder / "out.csv", table()[:5]),
    "distribution": lambda fit, _: fit.distribution(table()[:3]).pmf(1),
    "residuals": lambda fit, _: fit.residuals(),
    "augment": lambda fit, _: fit.augment(),
    "influence": lambda fit, _: fit.influence(),
    "frequencies": lambda fit, _: fit.frequencies(4),
    "contrast": lambda fit, _: fit.contrast({"x": 2}),
    "ratios": lambda fit, _: fit.ratios("x"),
    "margins": lambda fit, _: fit.margins(by="code"),
    "effects": lambda fit, _: fit.effects(),
    "actual_expected": lambda fit, _: fit.actual_expected("x").estimates,
    "rating_table": lambda fit, _: fit.rating_table().estimates,
    "anova": lambda fit, _: fit.anova(),
    "test_dispersion": lambda fit, _: fit.test_dispersion(),
    "test_zeros": lambda fit, _: fit.test_zeros(),
    "versus_linear": lambda fit, _: fit.versus_linear().statistics.to_numpy(float),
    "check": lambda fit, _: fit.check(),
    "plot": lambda fit, _: fit.plot("rootogram"),
    "code": lambda fit, _: fit.code(),
    "refit": lambda fit, _: fit.refit(threads=1),
    "save": lambda fit, folder: cf.load(fit.save(folder / "model.json")).predict(table()[:5]),
}
# Each of these is about one option, and is refused without it.
SPECIAL = {
    "test_exposure": {"exposure"},
    "population_size": {'zeros="truncated"'},
    "absorbed_effects": {"absorb", 'cov="deviance"'},
    **dict.fromkeys(
        ["variance_components", "random_effects", "smoothed_rates", "test_variance"],
        frozenset(["(1 | group)", "quadrature", "neighbours"]),
    ),
}
# A report is the methods above and a dozen pictures, so a few kinds of fit stand for all.
REPORTED = ['family="betabinomial"', 'zeros="hurdle"', 'link="identity"', "freq", "absorb", "neighbours"]


def holds_numbers(answer):
    if isinstance(answer, pd.DataFrame):
        return len(answer) > 0 and np.isfinite(answer.select_dtypes("number").to_numpy(float)).any(axis=1).all()
    return np.isfinite(answer).all() if isinstance(answer, np.ndarray) else answer is not None


def refusals(name, folder):
    """A line of the table for each reason."""
    found = {}
    with patch.dict(os.environ, {"COUNTFIT_MEMORY_MB": "0"} if name == "streamed data" else {}):
        fit = DATA[name](folder) if name in DATA else fit_with(OPTIONS[name])
        for method, call in METHODS.items():
            try:
                assert holds_numbers(call(fit, folder)), method
            except cf.CountfitError as error:
                reason = re.split(r"(?<=[a-z)])(?:[.:] |, so it cannot give|, and these data)", str(error))[0]
                found.setdefault(re.sub(r"^\w+\(\) needs", "It needs", reason), []).append(f"`{method}`")
        for method, needed in SPECIAL.items():
            if name in needed:
                assert holds_numbers(getattr(fit, method)())
            else:
                with pytest.raises(cf.CountfitError):
                    getattr(fit, method)()
        assert name not in REPORTED or "<img" in fit.report_html()
    shown = name if name in DATA else "`" + name.replace("|", "\\|") + "`"
    return [f"| {shown} | {', '.join(methods)} | {reason} |" for reason, methods in found.items()]


@pytest.mark.parametrize("name", [*OPTIONS, *DATA])
def test_each_method_works_or_is_refused_as_the_docs_say(name, tmp_path):
    start = f"| {name} |" if name in DATA else "| `" + name.replace("|", "\\|") + "` |"
    assert refusals(name, tmp_path) == [line for line in PAGE.read_text("utf-8").splitlines() if line.startswith(start)]


def test_nothing_is_left_out():
    given = {option for options in OPTIONS.values() for option in options}
    assert given >= set(vars(ModelSpec("y ~ 1"))) - {"formula"}
    public = {name for name in dir(cf.Fit) if not name.startswith("_")}
    assert public - {*METHODS, *SPECIAL} == {"coef", "vcov", "findings", "of", "report", "report_html", "to_json"}


@cache
def estimates(*names):
    fit = fit_with({key: value for name in names for key, value in OPTIONS[name].items()})
    return fit.tidy()[["term", "estimate", "std_error"]].round(9).to_csv() + str(fit.glance()["family"])


@pytest.mark.parametrize("first", OPTIONS)
def test_each_pair_of_options_has_both_effects_or_is_refused(first):
    for pair in combinations(OPTIONS, 2):
        if pair[0] != first or OPTIONS[pair[0]].keys() & OPTIONS[pair[1]].keys():
            continue
        try:
            both = estimates(*pair)
        except cf.CountfitError as error:
            assert str(error).startswith("Cannot use "), pair  # noqa: PT017
            continue
        for idle, other in (pair, pair[::-1]):
            is_default = idle in (
                'family="poisson"',
                'family="auto"',
                'cov="model"',
                'family="negbin"',
                'family="binomial"',
            )
            is_implied = (idle, other) == ("categorical", "reference")
            assert idle in SAME_ESTIMATES or is_default or is_implied or both != estimates(other), (idle, other)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        print(*(line for name in [*OPTIONS, *DATA] for line in refusals(name, Path(scratch))), sep="\n")
