"""Random effects against integrals and determinants worked out by brute force, and against simulation."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from support import assert_mentions, codes, draw, fit_refusal, refusal

import countfit as cf
from countfit.data.passes import numerical_work
from countfit.structures.laplace import Laplace
from countfit.structures.random import RandomDesign

UNBOUNDED = ["poisson", "negbin", "negbin1", "genpoisson", "compoisson"]


def grouped(seed=0, n_groups=20, size=12, sd=0.6, slope_sd=0.0, theta=None, level=1.0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(n_groups), size)
    x, h = rng.normal(size=len(g)), rng.integers(7, size=len(g))
    effects = rng.normal(0, sd, n_groups)
    eta = level + 0.3 * x + effects[g] + rng.normal(0, slope_sd, n_groups)[g] * x
    data = pd.DataFrame({"g": g, "h": h, "k": g // 4, "x": x, "effect": effects[g], "f": rng.integers(1, 3, len(g))})
    return data.assign(y=draw(rng, np.exp(eta), theta), of9=rng.binomial(9, 1 / (1 + np.exp(1 - eta))))


def laplace_by_brute_force(data, fit, columns):
    """For a Poisson model, from the reported coefficients and the full covariance of all the effects."""
    z, covariance = columns
    fixed, precision = fit.predict(type="link", random=False), np.linalg.inv(covariance)
    b = np.zeros(len(precision))
    for _ in range(50):
        mean = np.exp(fixed + z @ b)
        curvature = (z.T * mean) @ z + precision
        b += np.linalg.solve(curvature, z.T @ (data.y - mean) - precision @ b)
    density = stats.poisson.logpmf(data.y, mean).sum() - b @ precision @ b / 2
    return density - np.linalg.slogdet(covariance @ curvature)[1] / 2, mean


def test_slopes_crossed_with_intercepts_give_laplaces_value():
    data = grouped(slope_sd=0.3)
    data["y"] = np.random.default_rng(1).poisson(data.y * np.exp(np.sin(data.h)))
    fit = cf.fit("y ~ x + (1 + x | g) + (1 | h)", data, family="poisson")
    table, g, h = fit.variance_components(), np.eye(20)[data.g], np.eye(7)[data.h]
    (a, b, c), r = table["sd"], table["corr_Intercept"][1]
    covariance = np.diag(np.full(47, c**2))
    covariance[:40, :40] = np.kron([[a * a, r * a * b], [r * a * b, b * b]], np.eye(20))
    loglik, means = laplace_by_brute_force(data, fit, (np.hstack([g, g * data.x.to_numpy()[:, None], h]), covariance))
    assert fit.glance()["loglik"] == pytest.approx(loglik, abs=1e-6)
    assert fit.glance()["aic"] == pytest.approx(12 - 2 * loglik)
    assert_allclose(fit.predict(), means, rtol=1e-6)


def test_quadrature_reaches_the_true_maximum():
    data = grouped(n_groups=40, size=2, sd=1.2, level=-0.5)
    grid = np.linspace(-8, 8, 801)

    def loss(point):
        eta = (point[0] + point[1] * data.x.to_numpy())[:, None] + point[2] * grid
        by_group = stats.poisson.logpmf(data.y.to_numpy()[:, None], np.exp(eta)).reshape(40, 2, -1).sum(axis=1)
        return -np.log(np.exp(by_group) @ stats.norm.pdf(grid) * 0.02).sum()

    best = optimize.minimize(loss, [0.0, 0.0, 1.0])
    fit = cf.fit("y ~ x + (1 | g)", data, family="poisson", quadrature=40)
    assert_allclose([*fit.coef, fit.variance_components()["sd"][0]], best.x, atol=2e-4)
    assert fit.glance()["loglik"] == pytest.approx(-best.fun, abs=1e-5)
    assert abs(fit.refit(quadrature=None).glance()["loglik"] + best.fun) > 0.02


MODELS = [
    *(
        ("y ~ x + (1 | g)", {"family": family, "zeros": zeros})
        for family in UNBOUNDED
        for zeros in (None, "inflated", "hurdle")
    ),
    ("y ~ x + (1 | g)", {"family": "negbin", "zeros": "truncated", "where": "y > 0"}),
    ("y ~ x + (1 | g)", {"family": "negbin", "dispersion": "~ x", "quadrature": 5}),
    ("y ~ x + (1 + x | g) + (1 + x | h)", {"family": "negbin", "weights": "f"}),
    ("y ~ x + (1 + x || g) + (1 | k)", {"family": "poisson"}),
    ("of9 ~ x + (1 | k/g)", {"family": "binomial", "trials": 9, "link": "cloglog"}),
    ("of9 ~ x + (0 + x | g)", {"family": "betabinomial", "trials": 9, "quadrature": 3}),
]


@pytest.mark.parametrize(("formula", "options"), MODELS, ids=str)
def test_the_gradient_is_exact_and_the_fit_is_at_its_top(formula, options):
    data = grouped(n_groups=12, theta=2.0, slope_sd=0.3)
    data["y"] *= np.random.default_rng(2).random(len(data)) > 0.2
    fit = cf.fit(formula, data, **options)
    assert fit.glance()["converged"]
    result, rows = fit._result, fit._data.rows
    with numerical_work():
        design = RandomDesign(result.encoding, rows)
        model = result.using(False).model_on(rows)
        function = Laplace(model, design, options.get("quadrature", 1)).value_and_gradient
        point = np.append(result.parameters, design.start(np.full(len(design.columns), 0.4)) + 0.1)
        value, gradient = function(point)
        differences = [
            (function(point + move)[0] - function(point - move)[0]) / 2e-4 for move in 1e-4 * np.eye(len(point))
        ]
    assert_allclose(gradient, differences, atol=2e-4, rtol=1e-4)
    assert value < result.effects.height


def test_freq_is_the_same_as_repeating_rows():
    data = grouped(theta=3.0)
    counted, repeated = (
        cf.fit("y ~ x + (1 | g)", each, family="negbin", freq=freq)
        for each, freq in ((data, "f"), (data.loc[data.index.repeat(data.f)], None))
    )
    assert_allclose(counted.tidy().iloc[:, 2:4], repeated.tidy().iloc[:, 2:4], rtol=1e-4)
    assert counted.glance()["loglik"] == pytest.approx(repeated.glance()["loglik"])


def test_variances_are_recovered_and_intervals_cover():
    hits, sds = [], []
    for seed in range(120):
        data = grouped(seed, n_groups=40, size=6)
        fit = cf.fit("y ~ x + (1 | g)", data, family="poisson")
        tidy, variances, means = fit.tidy(), fit.variance_components(), fit.predict_interval()
        effects, truth = fit.random_effects(), np.exp(1 + 0.3 * data.x + data.effect)
        own = data.effect.to_numpy()[::6]
        sds.append(variances["sd"][0])
        hits.append(
            [
                *((tidy.conf_low < [1, 0.3]) & (tidy.conf_high > [1, 0.3])),
                variances.conf_low[0] < 0.6 < variances.conf_high[0],
                ((means.low < truth) & (truth < means.high)).mean(),
                ((effects.conf_low < own) & (own < effects.conf_high)).mean(),
                fit.margins(at={"x": 0}, random="average").eval(f"conf_low < {np.exp(1.18)} < conf_high")[0],
            ]
        )
    assert np.mean(sds) == pytest.approx(0.6, abs=0.03)
    assert_allclose(np.mean(hits, axis=0), 0.945, atol=0.05)


def test_the_boundary_test_has_its_level():
    fits = [cf.fit("y ~ x + (1 | g)", grouped(seed, sd=0.0, size=5), family="poisson") for seed in range(150)]
    assert np.mean([fit.test_variance()["p_value"][0] < 0.1 for fit in fits]) == pytest.approx(0.09, abs=0.05)
    on_edge = [fit for fit in fits if "boundary" in codes(fit)]
    assert 0.4 < len(on_edge) / len(fits) < 0.75
    plain = on_edge[0].refit("y ~ x")
    assert on_edge[0].variance_components()["sd"][0] == 0
    assert_allclose(on_edge[0].tidy().iloc[:, 2:4], plain.tidy().iloc[:, 2:4], rtol=1e-3)


def test_anova_between_fits_is_the_same_boundary_test():
    data = grouped(sd=0.15, slope_sd=0.15)
    plain, level, slope = (
        cf.fit(f"y ~ x{more}", data, family="poisson") for more in ("", " + (1 | g)", " + (1 + x | g)")
    )
    for small, large, df in ((plain, level, 1), (level, slope, 2)):
        test, statistic = cf.anova(small, large), 2 * (large.glance()["loglik"] - small.glance()["loglik"])
        p_value = (stats.chi2.sf(statistic, df) + (stats.chi2.sf(statistic, 1) if df == 2 else 0)) / 2
        assert (test.test, test.df, test.p_value) == ("chibar", df, pytest.approx(p_value))
        assert large.test_variance()["p_value"][0] == pytest.approx(p_value, rel=1e-4)
    assert_mentions(refusal(cf.anova, plain, slope), "one at a time")
    assert_mentions(refusal(cf.anova, level.refit("y ~ x + (1 | h)"), slope), "not nested")


def test_term_tests_and_profiles_come_from_refits():
    data = grouped(theta=3.0)
    fit = cf.fit("y ~ x + (1 | g)", data, family="negbin")
    assert fit.anova()["statistic"][0] == pytest.approx(
        2 * (fit.glance()["loglik"] - fit.refit("y ~ (1 | g)").glance()["loglik"])
    )
    held = fit.refit(f"y ~ offset({fit.tidy(ci='profile')['conf_high'][1]} * x) + (1 | g)")
    assert 2 * (fit.glance()["loglik"] - held.glance()["loglik"]) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)


@pytest.mark.parametrize(
    "options", [{"family": "negbin"}, {"family": "negbin1"}, {"family": "negbin", "zeros": "inflated"}], ids=str
)
def test_a_family_wider_than_the_counts_ends_on_its_boundary(options):
    data = grouped()
    data["y"] = np.random.default_rng(0).binomial(np.rint(2 * np.exp(1.5 + data.effect)).astype(int), 0.5)
    wide, poisson = (cf.fit("y ~ x + (1 | g)", data, **each) for each in (options, {"family": "poisson"}))
    assert "boundary" in codes(wide)
    assert wide.glance()["converged"]
    assert wide.glance()["loglik"] == pytest.approx(poisson.glance()["loglik"], abs=1e-6)


@pytest.mark.parametrize("level", [10, 16, 22])
@pytest.mark.parametrize(
    ("effects", "quadrature"), [("(1 + x | g)", None), ("(1 | g) + (1 | h)", None), ("(1 | g)", 5)]
)
def test_huge_counts_reveal_each_groups_effect(level, effects, quadrature):
    data = grouped(level=level, slope_sd=0.2 * ("x" in effects))
    fit = cf.fit(f"y ~ x + {effects}", data, family="poisson", quadrature=quadrature)
    assert fit.glance()["converged"]
    assert fit.variance_components()["sd"][0] == pytest.approx(data.effect.std(ddof=0), rel=0.01)
    assert fit.tidy()["std_error"][0] == pytest.approx(data.effect.std(ddof=0) / np.sqrt(20), rel=0.01)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("family", ["negbin", "negbin1"])
def test_with_one_row_to_a_group_the_fit_beats_both_of_its_limits(family, seed):
    data = grouped(seed, n_groups=200, size=1, sd=0.1, theta=1.0)
    models = [("y ~ x + (1 | g)", family), ("y ~ x + (1 | g)", "poisson"), ("y ~ x", family)]
    whole, *limits = (cf.fit(formula, data, family=each).glance()["loglik"] for formula, each in models)
    assert whole > max(limits) - 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_a_zero_that_fits_two_effects_gives_a_remedy_and_no_false_peak(seed):
    data = grouped(seed, n_groups=150, size=1, sd=1.3, level=2.5)
    data["y"] *= np.arange(150) % 4 > 0
    exact = cf.fit("y ~ x + (1 | g) | 1", data, family="poisson", zeros="inflated", quadrature=25)
    if seed < 2:
        assert_mentions(refusal(exact.refit, quadrature=None), "quadrature=25")
    else:
        assert_allclose(exact.refit(quadrature=None).coef, exact.coef, atol=0.15)


@pytest.mark.parametrize(("shift", "scale"), [(2010, 1), (0, 1e-5), (5e4, 1e4)])
def test_the_unit_of_a_slope_changes_no_average(shift, scale):
    data = grouped(slope_sd=0.3)
    fits = [
        cf.fit("y ~ x + (1 + x | g)", each, family="poisson") for each in (data, data.assign(x=shift + scale * data.x))
    ]
    assert_allclose(*(fit.margins(random="average").iloc[:, :4] for fit in fits), rtol=1e-4)


@pytest.mark.parametrize(("n_groups", "sd"), [(8, 0.5), (30, 0.15)])
def test_intervals_of_small_or_poorly_known_variances_cover_and_stay_sensible(n_groups, sd):
    fits = (cf.fit("y ~ x + (1 | g)", grouped(seed, n_groups, 5, sd), family="poisson") for seed in range(100))
    table = pd.concat(fit.variance_components() for fit in fits).query("sd > 0")
    assert ((table.conf_low < sd) & (sd < table.conf_high)).mean() > 0.9
    assert table.conf_high.max() < 6 * sd


def test_each_slope_is_plotted_on_its_own_scale():
    data = grouped(slope_sd=0.3)
    fit = cf.fit("y ~ x + (1 + x | g)", data.assign(x=1e4 * data.x), family="poisson")
    panels = fit.plot("random_effects").axes[0].child_axes
    for panel, (term, own) in zip(panels, fit.random_effects().groupby("term", sort=False), strict=True):
        assert panel.get_title() == term
        assert np.ptp(panel.get_xlim()) < 1.2 * (own.conf_high.max() - own.conf_low.min())


def test_smoothed_rates_name_their_groups():
    data = grouped().assign(raw=lambda data: data.h)
    rates = cf.fit("y ~ (1 | g) + (1 | raw)", data, family="poisson").smoothed_rates()
    assert_allclose(rates[["g", "raw_", "raw"]], data[["g", "h", "y"]])


@pytest.mark.parametrize("seed", range(4))
def test_counts_that_look_underdispersed_once_effects_are_held_still_fit(seed):
    fit = cf.fit(
        "y ~ x + (1 + x | g) + (1 | h)", grouped(seed, 12, 5, sd=2.0, slope_sd=0.3, level=3.0), family="genpoisson"
    )
    assert fit.glance()["converged"]
    assert fit.glance()["loglik"] > fit.refit(family="poisson").glance()["loglik"] - 1e-6


@pytest.mark.parametrize("terms", ["c", "x + c"])
@pytest.mark.parametrize("family", ["poisson", "negbin", "negbin1"])
def test_a_limit_that_shows_only_with_the_effects_is_reached(family, terms):
    data = {
        "y": [1, 1, 1, 1, 2, 2, 2, 2, 1, 1, 1, 3, 15, 7, 14, 11],
        "g": list("3344666778889999"),
        "c": list("ccaabaaaccccbbaa"),
        "x": [-2.3, -0.7, 0.0, 1.0, -0.2, -1.1, 0.4, 2.1, -0.5, 0.2, -2.8, 1.8, -0.2, 0.4, -1.3, -1.5],
    }
    fit = cf.fit(f"y ~ {terms} + (1 | g)", data, family=family, zeros="truncated")
    assert "not_converged" not in codes(fit)
    # As its mean falls to 0, NB1 still allows the 3 of level c.
    assert np.isinf(fit.coef["c[T.c]"]) == (family == "negbin1")


def test_a_level_of_zeros_is_minus_infinity():
    data = grouped()
    fit = cf.fit("y ~ x + factor(h) + (1 | g)", data.assign(y=data.y * (data.h != 6)), family="poisson")
    rest = cf.fit("y ~ x + factor(h) + (1 | g)", data[data.h != 6], family="poisson")
    assert_allclose(fit.coef, [*rest.coef, -np.inf], atol=1e-5)


def test_predictions_for_new_groups_and_for_the_population():
    fit = cf.fit("y ~ x + (1 | g)", grouped(), family="poisson")
    typical, sd = np.exp(fit.coef["Intercept"]), fit.variance_components()["sd"][0]
    assert_allclose(fit.predict({"x": 0, "g": [3, 999]}), typical * np.exp([fit.random_effects()["estimate"][3], 0]))
    assert_allclose(fit.predict({"x": [0]}, random=False), typical)
    assert fit.margins(at={"x": 0}, random="average")["estimate"][0] == pytest.approx(typical * np.exp(sd**2 / 2))
    known, new = np.log(fit.predict_interval({"x": 0, "g": [3, 999]}).eval("high / low"))
    assert new > 2 * 1.96 * sd > 2 * known
    assert fit.margins()["random_effects"][0] == "conditional on estimates"


@pytest.mark.parametrize(("theta", "family"), [(None, "poisson"), (1.5, "negbin")])
def test_auto_keeps_the_models_errors(theta, family):
    glance = cf.fit("y ~ x + (1 | g)", grouped(theta=theta)).glance()
    assert (glance["family"], glance["cov"]) == (family, "model")


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + (1 | g)", {"family": "quasipoisson"}, "likelihood"),
        ("y ~ x + (1 | g)", {"cluster": "g"}, "cluster"),
        ("y ~ x + (1 | g)", {"absorb": "h"}, "absorb"),
        ("y ~ x + (1 | g)", {"link": "identity"}, "log link"),
        ("y ~ x + (1 + x | g)", {"quadrature": 5}, "single scalar"),
        ("y ~ x", {"quadrature": 5}, "single scalar"),
        ("y ~ x | (1 | g)", {"zeros": "hurdle"}, "count part"),
        ("y ~ x:(1 | g)", {}, "on its own"),
        ("y ~ (1 | g) + (1 + x | g)", {}, "already"),
        ("y ~ (1 | 1)", {}, "column of groups"),
        ("y ~ (1 | g)", {"where": "g == 1"}, "same g"),
        ("y ~ (x + I(2 * x) | g)", {}, "collinear"),
        ("y ~ (1 | g/k)", {}, "same 20 groups"),
        ("y ~ (1 + I(k > 1) | g)", {}, "told apart"),
        ("y ~ (1 | g) + (0 + factor(f) | g)", {}, "told apart"),
        ("y ~ (0 + factor(f) || g)", {}, "single bar"),
        ("y ~ (1 + poly(x, 2) || g)", {}, "single bar"),
        ("I(y > 2) ~ (1 | x)", {"family": "binomial"}, "single yes or no"),
    ],
)
def test_refusals(formula, options, words):
    assert_mentions(fit_refusal(formula, grouped(), **options), words)
