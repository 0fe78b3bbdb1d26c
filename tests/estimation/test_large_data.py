"""Tables large enough for a sampled start, several blocks and categories kept as codes, against a dense oracle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import assert_matches, levels, products, solve
from scipy.interpolate import BSpline
from support import assert_same_fit, codes, draw, simulated

import countfit as cf

N_ROWS = 52_000
ONE = {"Intercept": 1}


@pytest.fixture(scope="module")
def large():
    """Beside the usual columns: categories of 30, 8 and 4 levels, and one that groups the 30 in fives."""
    rng = np.random.default_rng(1)
    data = simulated(N_ROWS, seed=2)
    site, a, b = (rng.integers(0, size, N_ROWS) for size in (30, 8, 4))
    mean = data.t * np.exp(0.6 + 0.3 * data.x + rng.normal(0, 0.3, 30)[site] + 0.05 * a - 0.1 * b)
    columns = {"site": site, "a": a, "b": b, "region": site // 5}
    return data.assign(y=draw(rng, mean.to_numpy(), 2.0), **{name: pd.Categorical(v) for name, v in columns.items()})


def numbers(data, *names):
    return {name: data[name].to_numpy() for name in names}


def spline(z):
    basis = BSpline.design_matrix(z, [1, 1, 1, 3, 5, 5, 5], 2).toarray()
    return {f"bs(z, knots=3, degree=2)[{place}]": basis[:, place] for place in (1, 2, 3)}


def crossed(left, right):
    return ONE | left | right | products(left, right)


DESIGNS = {
    "x + z": lambda d: ONE | numbers(d, "x", "z"),
    "x + site": lambda d: ONE | numbers(d, "x") | levels(d.site),
    "0 + site + x": lambda d: levels(d.site, contrasts=False) | numbers(d, "x"),
    "site + a + b + h": lambda d: ONE | levels(d.site) | levels(d.a) | levels(d.b) | levels(d.h),
    "a * b": lambda d: crossed(levels(d.a), levels(d.b)),
    "0 + a:h": lambda d: products(levels(d.a, contrasts=False), levels(d.h, contrasts=False)),
    "a * x": lambda d: crossed(levels(d.a), numbers(d, "x")),
    "b + x:z:a": lambda d: ONE | levels(d.b) | products({"x:z": (d.x * d.z).to_numpy()}, levels(d.a, contrasts=False)),
    "a * bs(z, knots=3, degree=2)": lambda d: crossed(levels(d.a), spline(d.z)),
}


@pytest.mark.parametrize("family", ["poisson", "negbin"])
@pytest.mark.parametrize("terms", DESIGNS)
def test_designs(terms, family, large):
    fit, answer = cf.fit(f"y ~ {terms}", large, family=family), solve(DESIGNS[terms](large), large.y, family)
    assert list(fit.coef.index) == list(answer.coef.index)
    assert_matches(fit, answer)
    assert_allclose(fit.predict(), answer.mean, rtol=1e-6)
    # A few new rows are held as dense columns, where the fitted ones were codes.
    assert_allclose(fit.predict(large[:7]), answer.mean[:7], rtol=1e-6)


def test_weights_exposure_filter_and_missing_values_together(family, large):
    table = large.assign(x=large.x.mask(large.index % 97 == 0), a=large.a.mask(large.index % 89 == 0))
    fit = cf.fit("y ~ a * x", table, family=family, weights="w", exposure="t", where="z > 1.1")
    passed = table[table.z > 1.1]
    used = passed.dropna()
    answer = solve(DESIGNS["a * x"](used), used.y, family, weights=used.w, offset=np.log(used.t))
    assert_matches(fit, answer)
    assert fit.glance()["n_dropped"] == len(passed) - len(used)
    assert_allclose(fit.predict(), pd.Series(answer.mean, used.index).reindex(passed.index), rtol=1e-6)


def test_freq_on_few_rows_is_the_large_table(family, large):
    tally = large.groupby(["y", "a", "b"], observed=True).size().reset_index(name="n")
    assert_same_fit(cf.fit("y ~ a + b", tally, family=family, freq="n"), cf.fit("y ~ a + b", large, family=family))


@pytest.mark.parametrize("column", ["y", "site", "x"])
def test_sorted_rows(column, large):
    ordered = cf.fit("y ~ x + site", large.sort_values(column), family="negbin")
    assert_same_fit(ordered, cf.fit("y ~ x + site", large, family="negbin"))


@pytest.mark.parametrize("link", ["identity", "sqrt"])
def test_other_links(family, link, large):
    fit = cf.fit("y ~ z + a", large, family=family, link=link)
    assert_matches(fit, solve(ONE | numbers(large, "z") | levels(large.a), large.y, family, link=link))


def test_many_numeric_columns():
    rng = np.random.default_rng(3)
    columns = {f"x{place}": rng.normal(place, 1, N_ROWS) for place in range(14)}
    y = draw(rng, np.exp(0.5 + 0.2 * columns["x0"] - 0.1 * columns["x3"]), 1.0)
    assert_matches(cf.fit("y ~ .", columns | {"y": y}, family="negbin"), solve(ONE | columns, y, "negbin"))


def test_two_categories_too_large_to_share_a_code(large):
    table = large[:8000].assign(other=pd.Categorical(np.arange(8000) % 140))
    fit = cf.fit("y ~ site + other", table, family="poisson")
    assert_matches(fit, solve(ONE | levels(table.site) | levels(table.other), table.y, "poisson"))


@pytest.mark.parametrize("shape", [(127, 1), (128, 1), (129, 1), (16, 8), (16, 16), (20, 17)], ids=str)
def test_cells_near_the_limits_of_small_integers(shape, large):
    row = np.arange(N_ROWS)
    table = large.assign(p=pd.Categorical(row % shape[0]), q=pd.Categorical(row // shape[0] % shape[1]))
    fit = cf.fit("y ~ p" if shape[1] == 1 else "y ~ p * q", table, family="poisson")
    assert_allclose(fit.predict(), table.groupby(["p", "q"]).y.transform("mean"), rtol=1e-7)


def test_a_category_nested_in_an_earlier_one_loses_a_level_in_each_group(family, large):
    fit = cf.fit("y ~ region + site", large, family=family)
    aliased = [f"site[T.{site}]" for site in (9, 14, 19, 24, 29)]
    assert list(fit.coef.index[fit.coef.isna()]) == aliased
    columns = ONE | levels(large.region) | levels(large.site)
    assert_matches(fit, solve({name: v for name, v in columns.items() if name not in aliased}, large.y, family))


def test_a_number_that_is_constant_within_levels_is_collinear(large):
    fit = cf.fit("y ~ site + area + x", large.assign(area=np.sqrt(large.site.astype(int) + 0.1)), family="poisson")
    assert list(fit.coef.index[fit.coef.isna()]) == ["area"]
    assert_matches(fit, solve(DESIGNS["x + site"](large), large.y, "poisson"))


def test_an_empty_cell_is_unknown_and_not_separated(large):
    empty = (large.a == 3) & (large.b == 2)
    fit = cf.fit("y ~ a * b", large[~empty], family="negbin")
    assert list(fit.coef.index[~np.isfinite(fit.coef)]) == ["a[T.3]:b[T.2]"]
    assert codes(fit) == {"collinear"}
    assert_allclose(fit.predict(large), large.groupby(["a", "b"]).y.transform("mean").mask(empty), rtol=1e-6)


@pytest.mark.parametrize("level", [0, 17])
def test_a_rare_level_of_zeros_is_separated(family, level, large):
    table = large[(large.site != level) | (large.groupby("site").cumcount() < 3)]
    rare = (table.site == level).to_numpy()
    table = table.assign(y=table.y * ~rare)
    fit = cf.fit("y ~ x + site", table, family=family)
    answer = solve(DESIGNS["x + site"](table[~rare]), table.y[~rare], family)
    infinite = {"Intercept": -np.inf} | dict.fromkeys(levels(table.site), np.inf)
    assert fit.coef[~np.isfinite(fit.coef)].to_dict() == ({"site[T.17]": -np.inf} if level else infinite)
    assert fit.coef["x"] == pytest.approx(answer.coef["x"], rel=1e-6)
    assert fit.vcov.loc["x", "x"] == pytest.approx(answer.std_errors["x"] ** 2, rel=1e-5)
    assert_allclose(fit.predict()[~rare], answer.mean, rtol=1e-6)
    assert not fit.predict()[rare].any()


def test_levels_and_numbers_that_a_sample_would_miss_are_estimated(family, large):
    row = large.index.to_numpy()
    table = large.assign(rare=np.where(row % 5000 == 77, row // 5000 + 1, 0), spike=np.where(row == 40_001, 1e4, 0))
    table = table.assign(y=table.y + 200 * (table.rare > 0) + (table.spike > 0))
    fit = cf.fit("y ~ x + spike + rare", table, family=family, categorical=["rare"])
    assert_matches(fit, solve(ONE | numbers(table, "x", "spike") | levels(table.rare), table.y, family))


def test_events_so_rare_that_a_sample_may_hold_none(large):
    y = np.isin(large.index, [11, 20_011, 45_017]) * 1
    fit = cf.fit("y ~ x", large.assign(y=y), family="poisson")
    assert_matches(fit, solve(ONE | numbers(large, "x"), y, "poisson"))


def test_a_badly_conditioned_polynomial(large):
    table = large.assign(year=2000 + 5 * large.z)
    fit = cf.fit("y ~ year + I(year^2) + I(year^3) + a", table, family="poisson")
    columns = ONE | {power: (large.z - 3) ** power for power in (1, 2, 3)} | levels(large.a)
    answer = solve(columns, large.y, "poisson")
    assert fit.coef["I(year^3)"] * 5**3 == pytest.approx(answer.coef[3], rel=1e-4)
    assert_allclose(fit.predict(), answer.mean, rtol=1e-6)


def test_no_extra_dispersion_gives_the_poisson_fit(large):
    table = large.assign(y=np.random.default_rng(4).binomial(10, 1 / (1 + np.exp(1 - 0.3 * large.x))))
    fit = cf.fit("y ~ x + a", table, family="negbin")
    assert fit.glance()["theta"] == np.inf
    assert_matches(fit, solve(ONE | numbers(table, "x") | levels(table.a), table.y, "poisson"))
