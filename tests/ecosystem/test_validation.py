"""Cross-validation, against fits to each fold's own table and SciPy's distributions."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import model_selection

import countfit as cf
from countfit.cli import main
from countfit.inference import folds
from countfit.inference.folds import make_folds


def splits(fits, data, count, by=None):
    dealt = make_folds([fit._fitted for fit in fits], count, by, None)
    return [(data[learned > 0], data[held > 0]) for learned, held in dealt]


def scores(*fits, **options):
    return cf.compare(*fits, **options).cross_validation


def poisson_deviance(y, mean):
    return 2 * (special.xlogy(y, y / mean) - y + mean)


@pytest.mark.parametrize("cluster", [None, "agent"])
def test_scores_and_errors_are_those_of_refitting_by_hand(cluster, policies):
    options = {"exposure": "years", "weights": "w", "cluster": cluster}
    models = [("y ~ age", "poisson"), ("y ~ age + load + region", "negbin")]
    fits = [cf.fit(formula, policies, family=family, **options) for formula, family in models]
    logs, deviances = np.full((2, 2, len(policies)), np.nan)
    for train, test in splits(fits, policies, 4):
        assert cluster is None or set(train.agent).isdisjoint(test.agent)
        for place, (formula, family) in enumerate(models):
            fit = cf.fit(formula, train, family=family, **options)
            mean, theta = fit.predict(test), fit.glance()["theta"]
            law = stats.poisson(mean) if theta is None else stats.nbinom(theta, theta / (theta + mean))
            logs[place, test.index], deviances[place, test.index] = -law.logpmf(test.y), poisson_deviance(test.y, mean)
    found = scores(*fits, cv=4)
    for name, values in (("log_score", logs), ("deviance", deviances)):
        assert_allclose(found[name], np.average(values, axis=1, weights=policies.w), rtol=1e-6)
        gap = np.average(gaps := values[0] - values[1], weights=policies.w)
        sums = (policies.w * (gaps - gap)).groupby(policies.agent if cluster else policies.index).sum()
        assert_allclose(found[f"{name}_difference"], [gap, 0], rtol=1e-5)
        assert_allclose(
            found[f"{name}_difference_se"], [sums.std() * len(sums) ** 0.5 / policies.w.sum(), 0], rtol=1e-5
        )


@pytest.mark.parametrize(
    "options",
    [
        {"family": "negbin1", "dispersion": "~ region"},
        {"family": "negbin", "zeros": "hurdle"},
        {"family": "poisson", "zeros": "inflated"},
        {"family": "betabinomial", "trials": 60},
        {"family": "negbin", "absorb": "agent"},
        {"family": "poisson", "link": "sqrt"},
    ],
    ids=str,
)
def test_the_log_score_is_that_of_the_distribution(options, policies):
    fit = cf.fit("y ~ load", policies, **options)
    parts = [
        cf.fit("y ~ load", train, **options).distribution(test).logpmf(test.y)
        for train, test in splits([fit], policies, 2)
    ]
    assert_allclose(scores(fit, cv=2)["log_score"], -np.concatenate(parts).mean(), rtol=1e-5)


def test_freq_is_the_same_as_repeating_rows(policies, monkeypatch):
    repeated, formulas = policies.loc[policies.index.repeat(policies.f)], ("y ~ age", "y ~ age + load")
    fits = [cf.fit(formula, policies, family="poisson", freq="f", weights="w") for formula in formulas]
    expected = scores(*(cf.fit(formula, repeated, family="poisson", weights="w") for formula in formulas), cv=3)
    pd.testing.assert_frame_equal(scores(*fits, cv=3), expected, rtol=1e-6)
    monkeypatch.setattr(folds, "_MOST_DEALT", 0)
    drawn = scores(*fits, cv=3)
    assert (drawn["n_scored"] == len(repeated)).all()
    assert_allclose(drawn["log_score"], expected["log_score"], rtol=0.02)


def test_the_seed_deals_the_folds(policies):
    fit = cf.fit("y ~ age", policies, family="poisson")
    first, again, other = (scores(fit, cv=3, seed=seed)["deviance"].item() for seed in (None, 0, 1))
    assert first == again != other


def test_time_is_predicted_only_from_the_past(policies):
    fit = cf.fit("y ~ age", policies, family="poisson", time="week")
    deviances = []
    for start in (10, 20):
        test = policies[policies.week.between(start, start + 9)]
        deviances += list(poisson_deviance(test.y, fit.refit(where=f"week < {start}").predict(test)))
    assert_allclose(scores(fit, cv=2)["deviance"], np.mean(deviances), rtol=1e-6)


@pytest.mark.parametrize("size", [1, 300])
def test_a_new_groups_effect_is_integrated_out(size, policies):
    data = policies[:120].assign(y=np.random.default_rng(0).poisson(size * np.exp(policies.agent[:120] / 4 - 1)))
    fit, grid, logs, deviances = (
        cf.fit("y ~ load + (1 | agent)", data, family="poisson"),
        np.linspace(-9, 9, 3001),
        [],
        [],
    )
    for train, test in splits([fit], data, 2):
        own = cf.fit("y ~ load + (1 | agent)", train, family="poisson")
        sd, mean = own.variance_components()["sd"].item(), own.predict(test)
        densities = stats.poisson.pmf(test.y, mean * np.exp(sd * grid[:, None])) * stats.norm.pdf(grid[:, None])
        logs += list(-np.log(np.trapezoid(densities, grid, axis=0)))
        deviances += list(poisson_deviance(test.y, mean * np.exp(sd**2 / 2)))
    assert_allclose(scores(fit, cv=2)[["log_score", "deviance"]], [[np.mean(logs), np.mean(deviances)]], rtol=1e-4)


@pytest.mark.parametrize("level", ["a first", "the last"])
@pytest.mark.parametrize(
    "model", [{"formula": "y ~ age + region"}, {"formula": "y ~ age", "absorb": "region"}], ids=str
)
def test_a_level_that_the_other_folds_lack_is_left_out_for_all(level, model, policies):
    data = policies.copy()
    data.loc[0, ["region", "y"]] = level, 3
    table = cf.compare(cf.fit("y ~ age", data, family="poisson"), cf.fit(data=data, family="poisson", **model), cv=3)
    assert table.cross_validation["n_scored"].tolist() == [len(data) - 1] * 2
    assert table.cross_validation["n_unpredictable"].tolist() == [0, 1]
    assert "1 row that Model 2 could not predict" in " ".join(table.notes)


@pytest.mark.parametrize("options", [{}, {"zeros": "hurdle"}, {"formula": "y ~ age", "absorb": "region"}], ids=str)
def test_a_count_that_was_given_no_chance_scores_infinity(options, policies):
    data = policies.assign(y=policies.y.mask(policies.region == "east", 0))
    data.loc[data.index[data.region == "east"][0], "y"] = 2
    found = scores(cf.fit(**{"formula": "y ~ region", **options}, data=data, family="poisson"), cv=3)
    assert found[["log_score", "deviance", "n_impossible"]].to_numpy().tolist() == [[np.inf, np.inf, 1]]


def test_fixed_effects_of_the_clusters_make_the_folds_go_by_row(policies):
    fit = cf.fit("y ~ age", policies, absorb="agent", cluster="agent")
    assert "by row, since" in " ".join(cf.compare(fit, cv=3).notes)
    with pytest.raises(cf.CountfitError, match="can predict no held-out row"):
        cf.compare(fit, cv=3, cv_by="agent")


def test_a_quasi_family_has_a_log_score_only_if_it_was_chosen(policies):
    found = scores(*(cf.fit("y ~ age", policies, family=name) for name in ("poisson", "quasipoisson")), cv=2)
    assert found["log_score"].isna().tolist() == [False, True]
    assert_allclose(*found["deviance"])
    data = policies.assign(y=(policies.y > 2) * 1)
    fit = cf.fit("y ~ 1", data)
    shares = [(test.y, train.y.mean()) for train, test in splits([fit], data, 2)]
    expected = -np.mean([stats.bernoulli.logpmf(*pair) for pair in shares])
    assert_allclose(scores(fit, cv=2)["log_score"], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be"),
        ({"seed": 1}, "Add cv=5"),
        ({"cv": 400}, "360 rows"),
        ({"cv": 5, "cv_by": "region"}, "3 groups of region"),
        ({"cv": 5, "cv_by": "regoin"}, "Did you mean"),
        ({"cv": 5, "cv_by": True}, "must name a column"),
    ],
)
def test_refusals(options, message, policies):
    with pytest.raises(cf.CountfitError, match=message):
        cf.compare(cf.fit("y ~ age", policies, family="poisson"), **options)


def test_the_command(capsys):
    assert not main(
        ["compare", "warpbreaks", "breaks ~ wool", "breaks ~ tension", "--cv", "3", "--seed", "4", "--json"]
    )
    fits = (cf.fit(f"breaks ~ {term}", cf.datasets.load("warpbreaks")) for term in ("wool", "tension"))
    printed = pd.DataFrame(json.loads(capsys.readouterr().out)["cross_validation"]).set_index("model")
    pd.testing.assert_frame_equal(printed, scores(*fits, cv=3, seed=4))


@pytest.mark.parametrize(
    ("cv", "by"),
    [
        ("band", None),
        (model_selection.GroupKFold(3), "agent"),
        (model_selection.TimeSeriesSplit(2), None),
        (model_selection.RepeatedKFold(n_splits=2, n_repeats=2, random_state=1), None),
    ],
)
def test_given_folds_are_used_as_they_are(cv, by, policies):
    formulas, kept = ["y ~ 1", "y ~ load"], policies[policies.age > 25]
    splitter = model_selection.PredefinedSplit(kept[cv]) if isinstance(cv, str) else cv
    parts = []
    for train, test in splitter.split(kept, groups=kept.get(by)):
        learned, held = kept.iloc[train], kept.iloc[test]
        means = learned.y.mean(), cf.fit(formulas[1], learned, family="poisson").predict(held)
        parts.append(pd.concat([poisson_deviance(held.y, mean) for mean in means], axis=1, keys=[0, 1]))
    expected = pd.concat(parts)
    found = scores(*(cf.fit(each, policies, family="poisson", where="age > 25") for each in formulas), cv=cv, cv_by=by)
    assert_allclose(found["deviance"], expected.mean(), rtol=1e-6)
    gaps = expected[0] - expected[1]
    sums = (gaps - gaps.mean()).groupby(policies[by] if by else gaps.index).sum()
    assert_allclose(found["deviance_difference_se"].max(), sums.std() * len(sums) ** 0.5 / len(gaps), rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"cv": "bnd"}, "band"),
        ({"cv": "same"}, "two or more folds"),
        ({"cv": "gappy"}, "'gappy' gives no group"),
        ({"cv": "band", "seed": 1}, "none for seed"),
        ({"cv": "band", "cv_by": "agent"}, "split groups of 'agent'"),
        ({"cv": [1, 2]}, "name of a column"),
        ({"cv": model_selection.KFold}, "a splitter such as"),
        ({"cv": model_selection.GroupKFold(2)}, "with cv_by="),
        ({"cv": model_selection.PredefinedSplit(np.arange(400) % 2)}, "360 fitted rows. It must give positions"),
        ({"cv": model_selection.LeavePOut(2)}, "gives more"),
        ({"cv": SimpleNamespace(split=lambda *_: [([0, 1], [1, 2])])}, "both learns from and scores 1 of 360"),
    ],
)
def test_unusable_folds_are_refused(options, words, policies):
    data = policies.assign(same=1, gappy=policies.band.where(policies.band > 1))
    with pytest.raises(cf.CountfitError, match=words):
        cf.compare(cf.fit("y ~ 1", data, family="poisson"), **options)


def test_the_command_takes_a_column_of_folds(capsys):
    assert not main(["compare", "warpbreaks", "breaks ~ wool", "--cv", "tension"])
    assert "3-fold cross-validation with folds from column 'tension'" in capsys.readouterr().out
