"""Each finding appears where its fault is planted, and not on clean data."""

import warnings

import numpy as np
import pytest
from support import assert_mentions, changed, codes, draw, finding, simulated

import countfit as cf
from countfit.solver import newton


def by_population(data):
    people = data.z * 20
    return data.assign(people=people, y=draw(np.random.default_rng(0), people.to_numpy() / 5))


# How to plant it in Poisson counts, the model, the finding's code and severity, and what it must say.
PLANTED = {
    "a few rows missing": (
        lambda d: changed(d, "x", [7, 8], np.nan),
        ("y ~ x", {}),
        ("rows_dropped", "note", "'x' (2)", "row 7"),
    ),
    "many rows missing": (
        lambda d: changed(d, "g", range(100), None),
        ("y ~ x + g", {}),
        ("rows_dropped", "warning", "'g' (100)"),
    ),
    "no exposure": (
        lambda d: changed(changed(d, "t", [7], 0.0), "y", [7], 0),
        ("y ~ x", {"exposure": "t"}),
        ("rows_dropped", "note", "no exposure", "row 7"),
    ),
    "a copy": (
        lambda d: d.assign(copy=d.x),
        ("y ~ x + copy", {}),
        ("collinear", "warning", "copy is a combination of x"),
    ),
    "a constant": (lambda d: d.assign(k=3), ("y ~ x + k", {}), ("collinear", "warning", "k is the same")),
    "a lone level": (lambda d: d, ("y ~ x + g", {"where": "g == 'b'"}), ("collinear", "warning", "g[b]")),
    "a level of zeros": (
        lambda d: d.assign(y=d.y * (d.g != "c")),
        ("y ~ x + g", {}),
        ("separation", "warning", "g[T.c] (-inf)"),
    ),
    "no extra dispersion": (
        lambda d: d.assign(y=4 + d.index % 2),
        ("y ~ x", {"family": "negbin"}),
        ("boundary", "note", "theta is infinite"),
    ),
    "fractions": (
        lambda d: changed(d, "y", [7], 2.5),
        ("y ~ x", {}),
        ("non_integer", "warning", "'y'", "row 7 (2.5)", "quasipoisson"),
    ),
    "extra dispersion": (lambda d: simulated(), ("y ~ x + g", {}), ("overdispersion", "warning", "negbin")),
    "an unlogged offset": (
        by_population,
        ("y ~ x + offset(people)", {}),
        ("offset_not_logged", "warning", "offset(log(people))"),
    ),
}


@pytest.mark.parametrize("kind", PLANTED)
def test_a_planted_fault_is_found(kind):
    plant, (formula, options), (code, severity, *phrases) = PLANTED[kind]
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        fit = cf.fit(formula, plant(simulated(theta=None)), **{"family": "poisson"} | options)
    assert finding(fit, code).severity == severity
    assert_mentions(finding(fit, code).message, *phrases)
    assert f"({code})" in str(fit)
    # Warnings, and only those, are issued, and they point at the caller's line.
    assert [(each.category, str(each.message), each.filename) for each in issued] == [
        (cf.CountfitWarning, str(each), __file__) for each in fit.findings if each.severity == "warning"
    ]


@pytest.mark.parametrize("seed", range(5))
def test_clean_data_have_no_findings(family, seed):
    data = simulated(seed=seed, theta=None if family == "poisson" else 2.0).assign(unused=np.nan)
    assert cf.fit("y ~ x + z + g * h", data, family=family, exposure="t").findings == []


def test_a_logged_column_is_a_fine_offset():
    data = by_population(simulated())
    assert cf.fit("y ~ x + offset(logged)", data.assign(logged=np.log(data.people)), family="poisson").findings == []


def test_fractions_are_fine_for_a_quasi_family(data):
    assert cf.fit("y ~ x", data.assign(y=data.y / 3), family="quasipoisson").findings == []


def test_counts_rebuilt_from_rates_are_whole(family, data):
    rebuilt = data.y / data.t * data.t
    assert (rebuilt != data.y).any()
    assert "non_integer" not in codes(cf.fit("y ~ x", data.assign(y=rebuilt), family=family))


def test_a_search_cut_short_says_so(family, data, monkeypatch):
    monkeypatch.setattr(newton, "MAX_ITERATIONS", 1)
    fit = cf.fit("y ~ x + g", data, family=family)
    assert finding(fit, "not_converged").severity == "warning"
    assert fit.glance()["converged"] is False


@pytest.mark.parametrize("family", ["auto", "poisson", "quasipoisson", "negbin", "negbin1"])
def test_a_wild_count_cannot_hide_in_a_small_table(family):
    counts = [3, 5, 2, 4, 6, 3, 5, 7, 4, 6, 5]
    for last, is_wild in ((77, True), (9, False)):
        found = cf.fit("y ~ x", {"x": range(12), "y": [*counts, last]}, family=family).check()
        assert ("influential" in [each.code for each in found]) == is_wild


def test_a_hurdle_whose_reference_has_only_zeros_says_so_once():
    table = {"s": list("aaabbbbcccc"), "y": [0, 0, 0, 1, 3, 0, 2, 4, 0, 2, 5]}
    fit = cf.fit("y ~ s", table, family="poisson", zeros="hurdle")
    assert fit.coef.isna().all()
    assert [each.code for each in fit.findings].count("collinear") == 1
    assert fit.predict({"s": ["a", "b", "c"]}) == pytest.approx([0, 1.5, 2.75])
