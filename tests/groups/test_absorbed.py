"""Absorbed effects give the numbers of the same model with a dummy for each level."""

import gc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_glance, assert_mentions, codes, draw, finding, fit_refusal, refusal, std_errors

import countfit as cf
from countfit.estimation import panel_start
from countfit.structures.absorbed import Sorted


def panel(seed=0, n_rows=400, n_a=25, n_b=8, theta=3.0, level=1.2):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(n_a, size=n_rows), rng.integers(n_b, size=n_rows), rng.integers(3, size=n_rows)
    effects = rng.normal(0, 0.5, n_a)
    data = pd.DataFrame({"a": a, "b": [f"b{each}" for each in b], "c": c, "x": rng.normal(size=n_rows) + effects[a]})
    data = data.assign(
        g=rng.choice(["p", "q", "r"], n_rows), t=rng.uniform(0.5, 2, n_rows), w=rng.uniform(0.5, 2, n_rows)
    )
    mean = data.t * np.exp(level + 0.3 * data.x + 0.2 * (data.g == "q") + effects[a] + rng.normal(0, 0.3, n_b)[b])
    return data.assign(
        y=draw(rng, mean.to_numpy(), theta), f=rng.integers(1, 4, n_rows), day=rng.integers(40, size=n_rows)
    )


def both(formula, data, absorb, **options):
    dummies = " + ".join(":".join(f"factor({name})" for name in group.split(":")) for group in absorb)
    outcome, terms = formula.split("~")
    return cf.fit(formula, data, absorb=absorb, **options), cf.fit(f"{outcome} ~ {dummies} + {terms}", data, **options)


def assert_alike(absorbed, dummies, rtol=1e-6):
    terms = absorbed.coef.index
    assert_allclose(absorbed.coef, dummies.coef[terms], rtol=rtol)
    assert_allclose(std_errors(absorbed), std_errors(dummies)[terms], rtol=10 * rtol)
    assert_allclose(absorbed.predict(), dummies.predict(), rtol=10 * rtol, atol=1e-9)


@pytest.mark.parametrize("absorb", [["a"], ["b", "a"], ["a", "b", "c"], ["a", "b:c"], ["b:c", "b"]], ids="+".join)
@pytest.mark.parametrize(
    "options", [{}, {"exposure": "t", "weights": "w"}, {"freq": "f"}], ids=["plain", "weights", "freq"]
)
def test_the_same_fit_and_statistics(family, absorb, options):
    absorbed, dummies = both("y ~ x + g", panel(), absorb, family=family, **options)
    assert_alike(absorbed, dummies)
    keys = [
        "nobs",
        "df_residual",
        "loglik",
        "aic",
        "deviance",
        "null_deviance",
        "pearson_dispersion",
        "theta",
        "theta_se",
    ]
    assert_glance(absorbed, {key: dummies.glance()[key] for key in [*keys, "lr_statistic", "pseudo_r2"]}, rtol=1e-5)


@pytest.mark.parametrize("absorb", [["a"], ["a", "b", "c"]], ids="+".join)
@pytest.mark.parametrize(
    "options",
    [
        *({"cov": cov} for cov in ("HC0", "HC1", "HC2", "HC3")),
        {"cluster": "a"},
        {"cluster": "day"},
        {"cov": "HAC", "time": "day", "lags": 3},
        {"cov": "jackknife", "cluster": "day"},
        {"cov": "bootstrap", "replicates": 20},
    ],
    ids=str,
)
def test_the_same_robust_errors(family, absorb, options):
    assert_alike(*both("y ~ x + g", panel(n_a=12), absorb, family=family, **options), rtol=1e-5)


@pytest.mark.parametrize("absorb", [["a"], ["a", "b"]], ids="+".join)
def test_the_same_tests_intervals_and_influence(family, absorb):
    absorbed, dummies = both("y ~ x * g", panel(n_a=8, n_b=4), absorb, family=family)
    for method in (lambda fit: fit.anova(), lambda fit: fit.tidy(ci="profile")):
        ours, theirs = (method(fit).set_index("term").select_dtypes("number") for fit in (absorbed, dummies))
        assert_allclose(ours, theirs.loc[ours.index], rtol=1e-4, atol=1e-7)
    assert_allclose(absorbed.influence(), dummies.influence(), rtol=1e-5)
    assert_allclose(
        absorbed.ratios("x", by="g").select_dtypes("number"),
        dummies.ratios("x", by="g").select_dtypes("number"),
        rtol=1e-4,
    )
    ours, theirs = absorbed.margins("g"), dummies.margins("g")
    assert_allclose(ours["estimate"], theirs["estimate"], rtol=1e-6)
    assert_allclose(ours["std_error"], theirs["std_error"], rtol=0.02)
    assert_allclose(absorbed.predict_interval(), dummies.predict_interval(), rtol=1e-5 if len(absorb) == 1 else 0.02)


@pytest.mark.parametrize(
    "options", [{"family": "poisson"}, {"family": "negbin"}, {"family": "poisson", "cluster": "a"}], ids=str
)
def test_the_same_test_between_fits(options):
    (small, small_dummies), (large, large_dummies) = (
        both(formula, panel(), ["a"], **options) for formula in ("y ~ x", "y ~ x + g")
    )
    assert cf.anova(small, large).p_value == pytest.approx(cf.anova(small_dummies, large_dummies).p_value, rel=1e-4)


@pytest.mark.parametrize("seed", range(25))
def test_sparse_panels_with_separation_of_every_kind(seed):
    data = panel(seed, n_rows=70, n_a=14, n_b=12, theta=None, level=-0.6)
    if seed % 2:
        data.loc[data.g == "r", "y"] = 0
    absorbed, dummies = both("y ~ x + g", data, ["a", "b"], family="poisson")
    assert absorbed.glance()["converged"]
    assert absorbed.glance()["loglik"] == pytest.approx(dummies.glance()["loglik"], abs=1e-6)
    # A row whose groups were all left out may have a level that the fit never saw.
    assert_allclose(np.nan_to_num(absorbed.predict()), dummies.predict(), atol=1e-5)
    finite = absorbed.coef[np.isfinite(absorbed.coef) & np.isfinite(dummies.coef[absorbed.coef.index])]
    assert_allclose(finite, dummies.coef[finite.index], atol=1e-5)


def test_a_level_of_zeros_is_minus_infinity():
    data = panel()
    fit = cf.fit("y ~ x + g", data.assign(y=data.y * (data.g != "r")), family="negbin", absorb=["a", "b"])
    rest = cf.fit("y ~ x + g", data[data.g != "r"], family="negbin", absorb=["a", "b"])
    assert fit.coef["g[T.r]"] == -np.inf
    assert fit.glance()["nobs"] == len(data)
    assert_allclose(fit.tidy().iloc[:2, 2:], rest.tidy().iloc[:, 2:], rtol=1e-5)
    assert (fit.predict()[data.g == "r"] == 0).all()
    assert_mentions(finding(fit, "separation").message, "g[T.r]")


def test_groups_of_zeros_are_dropped_and_predicted_at_zero():
    data = panel()
    data.loc[data.a < 3, "y"] = 0
    fit = cf.fit("y ~ x", data, family="poisson", absorb="a")
    assert fit.glance()["nobs"] == (data.a >= 3).sum()
    assert_mentions(finding(fit, "separation").message, "3 groups of a")
    assert (fit.predict(data)[data.a < 3] == 0).all()
    assert list(fit.absorbed_effects()["estimate"][:3]) == [-np.inf] * 3
    assert_mentions(refusal(fit.predict, {"x": [0.0], "a": [99]}), "'a'", "99")


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e8])
def test_a_predictor_that_the_effects_determine_is_nan(scale):
    data = panel()
    data = data.assign(z=scale * (np.sin(data.a) + (data.b == "b1")), v=data.x + 2 * data.a)
    fit = cf.fit("y ~ z + x + v", data, family="poisson", absorb=["a", "b"])
    alone = cf.fit("y ~ x", data, family="poisson", absorb=["a", "b"])
    assert_allclose(fit.coef, [np.nan, alone.coef["x"], np.nan])
    assert_mentions(finding(fit, "collinear").message, "z follows from the absorbed groups", "v follows from x")


def test_any_origin_and_scale_of_a_predictor():
    data = panel()
    plain, moved = (
        cf.fit("y ~ x", each, family="negbin", absorb=["a", "b"]) for each in (data, data.assign(x=1e9 + 1e3 * data.x))
    )
    assert_allclose(moved.tidy()[["estimate", "std_error"]] * 1e3, plain.tidy()[["estimate", "std_error"]], rtol=1e-6)


def test_no_predictors_at_all(family):
    absorbed, dummies = both("y ~ 1", panel(), ["a", "b"], family=family)
    assert_allclose(absorbed.predict(), dummies.predict(), rtol=1e-6)
    assert "Absorbed" in repr(absorbed)


def test_counts_no_wider_than_poisson_give_the_boundary():
    data = panel()
    data["y"] = np.random.default_rng(0).binomial(8, 0.5, len(data))
    fit = cf.fit("y ~ x", data, family="negbin", absorb="a")
    assert (fit.glance()["theta"], "boundary" in codes(fit)) == (np.inf, True)
    assert_allclose(fit.vcov, cf.fit("y ~ x", data, family="poisson", absorb="a").vcov, rtol=1e-7)


@pytest.mark.parametrize(("n_firms", "reach"), [(150, 1), (1500, 1), (1500, 700)], ids=["dense", "chain", "tangle"])
def test_poorly_connected_groups_meet_their_equations(n_firms, reach):
    rng = np.random.default_rng(1)
    worker, year = np.repeat(np.arange(6 * n_firms), 3), np.tile(np.arange(3), 6 * n_firms)
    firm = (
        worker // 6 + (worker % 6 < 1 + (reach > 1)) * (year == 2) * rng.integers(1, reach + 1, len(worker))
    ) % n_firms
    x = rng.normal(size=len(worker))
    data = pd.DataFrame({"worker": worker, "firm": firm, "year": year, "x": x, "by_firm": np.cos(firm)})
    data["y"] = rng.poisson(np.exp(3 + 0.3 * x + rng.normal(0, 0.5, n_firms)[firm]))
    fit = cf.fit("y ~ x + by_firm", data, family="poisson", absorb=["worker", "firm", "year"])
    residuals = pd.Series(fit.residuals("response"))
    assert max(residuals.groupby(data[name]).sum().abs().max() for name in ("worker", "firm", "year")) < 1e-5
    assert abs(residuals @ x) < 1e-4
    assert np.isnan(fit.coef["by_firm"])


def test_groups_that_no_row_links_cannot_be_predicted():
    data = panel()
    data["b"] = data.b + np.where(data.a < 12, "low", "high")
    absorbed, dummies = both("y ~ x", data, ["a", "b"], family="poisson")
    assert absorbed.glance()["df_residual"] == dummies.glance()["df_residual"]
    with pytest.warns(cf.CountfitWarning, match="link"):
        assert list(np.isnan(absorbed.predict({"x": 0.0, "a": 1, "b": ["b1low", "b1high"]}))) == [False, True]


def test_the_effects_add_up_to_the_predictions():
    data = panel()
    fit = cf.fit("y ~ x", data, family="poisson", absorb=["b", "a"])
    effects = {group: own.set_index("level")["estimate"] for group, own in fit.absorbed_effects().groupby("group")}
    assert_allclose(
        data.a.map(effects["a"]) + data.b.map(effects["b"]) + fit.coef["x"] * data.x, fit.predict(type="link")
    )


def test_the_threads_change_no_digit():
    data = panel(n_rows=120_000, n_a=3_000, n_b=60)
    one, two = (cf.fit("y ~ x + g", data, family="negbin", absorb=["a", "b"], cluster="a", threads=n) for n in (1, 2))
    assert one.tidy().equals(two.tidy())


def short_panels(n_samples, **options):
    for seed in range(n_samples):
        rng = np.random.default_rng(seed)
        unit = np.repeat(np.arange(100), 2)
        x = rng.normal(size=200) + (effects := rng.normal(0, 0.7, 100))[unit]
        yield cf.fit(
            "y ~ x",
            {"y": draw(rng, np.exp(1.5 + 0.3 * x + effects[unit]), 2.0), "x": x, "unit": unit},
            absorb="unit",
            **options,
        )


@pytest.mark.parametrize(
    ("options", "low", "high"),
    [({}, 0.89, 0.98), ({"family": "negbin", "cov": "deviance"}, 0.91, 0.98), ({"family": "negbin"}, 0.0, 0.88)],
    ids=["auto", "corrected", "uncorrected"],
)
def test_coverage_with_two_rows_to_a_group(options, low, high):
    fits = list(short_panels(200, **options))
    assert low < np.mean([fit.tidy().eval("conf_low < 0.3 < conf_high")[0] for fit in fits]) < high
    assert ("short_panel" in codes(fits[0])) == (low == 0)


@pytest.mark.parametrize(
    "options", [{"family": "negbin1"}, {"zeros": "hurdle"}, {"link": "sqrt"}, {"family": "auto", "trials": 50}], ids=str
)
def test_what_cannot_be_absorbed_is_refused(options):
    assert_mentions(fit_refusal("y ~ x", panel(), absorb="a", **options), "absorb", "factor(group)")


@pytest.mark.parametrize("seed", range(30))
def test_negbin_reaches_the_top_although_the_poisson_is_far_from_it(seed):
    """Exposures that the counts do not follow, in tiny panels: Newton overshoots, and infinite theta is a false top."""
    data = panel(seed, n_rows=(30, 80)[seed % 2], n_a=(10, 8)[seed % 2], n_b=6, theta=0.5, level=3.0)
    data["t"] *= np.random.default_rng(seed).lognormal(0, 3, len(data))
    absorbed, dummies = both("y ~ x + g", data, ["a", "b"], family="negbin", exposure="t")
    assert absorbed.glance()["converged"]
    assert absorbed.glance()["loglik"] == pytest.approx(dummies.glance()["loglik"], abs=1e-5)


def test_separation_beside_huge_counts():
    data = panel(94, n_rows=30, n_a=15, n_b=15, theta=0.5, level=9.0)
    absorbed, dummies = both("y ~ x + g", data, ["a", "b:c"], family="poisson")
    assert absorbed.glance()["converged"]
    assert absorbed.glance()["loglik"] == pytest.approx(dummies.glance()["loglik"], abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_a_trend_in_calendar_years_for_each_group(seed):
    unit, year = np.divmod(np.arange(160), 4)
    data = pd.DataFrame({"y": np.random.default_rng(seed).poisson(1.5, 160), "unit": unit, "year": 2015 + year})
    far, near = (
        cf.fit(f"y ~ factor(unit):I(year - {origin})", data, family="poisson", absorb="unit") for origin in (0, 2015)
    )
    assert far.glance()["converged"]
    assert_allclose(far.predict(), near.predict(), atol=1e-6)


@pytest.mark.parametrize("absorb", [["c"], ["a", "b"], ["a", "b", "c"]], ids="+".join)
@pytest.mark.parametrize("terms", ["x + g", "x + rare", "x + by_b", "x + no_events"])
def test_a_start_from_a_sample_changes_no_result(absorb, terms, monkeypatch):
    data = panel(n_rows=3_000, n_a=200)
    data = data.assign(rare=data.index % 500 == 1, by_b=1.0 * (data.b == "b1"), no_events=(data.y == 0) & (data.x > 0))
    options = {"absorb": absorb, "exposure": "t", "weights": "w"}
    expected = cf.fit(f"y ~ {terms}", data, **options)
    monkeypatch.setattr(panel_start, "_PILOT_FROM", 1_000)
    monkeypatch.setattr(panel_start, "_PILOT", 500)
    pd.testing.assert_frame_equal(cf.fit(f"y ~ {terms}", data, **options).tidy(), expected.tidy(), rtol=1e-4)


@pytest.mark.parametrize("text", ["a + c", "a*c", "a^c", "a/c", "a + c + day"])
def test_groupings_written_as_in_a_formula_are_not_computed(text):
    assert_mentions(fit_refusal("y ~ x", panel(), absorb=text), 'absorb=["a", "c"', 'absorb="a:c')
    assert len(cf.fit("y ~ x", panel(), absorb="I(a + c)").absorbed_effects()) == 27


def test_groups_that_cannot_be_found_again_are_named():
    data = panel()
    fit = cf.fit("y ~ x", data, absorb="a:b")
    assert_mentions(refusal(fit.predict, {"x": [0.0], "a": [99], "b": ["b1"]}), "99:b1")
    assert_mentions(fit_refusal("y ~ x", data.assign(a=data.a.replace(0, np.inf)), absorb="a"), "'a'", "infinite")


def test_a_fit_leaves_no_rows_for_the_garbage_collector(family):
    gc.collect()
    gc.disable()
    try:
        cf.fit("y ~ x", panel(), family=family, absorb=["a", "b"])
        assert not [each for each in gc.get_objects() if type(each) is Sorted]
    finally:
        gc.enable()
