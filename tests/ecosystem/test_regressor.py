"""CountRegressor, against scikit-learn's own checks and its PoissonRegressor."""

import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import countfit as cf
from countfit.data.columns import Indicator
from countfit.families import FAMILIES

NUMBERS = ["age", "load"]


@parametrize_with_checks([cf.CountRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("CountRegressor", cf.CountRegressor())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.coo_array, pd.DataFrame, pl.DataFrame])
def test_it_is_poisson_regressor_without_a_penalty(form, policies):
    X = np.column_stack([policies[NUMBERS], policies.region == "north"])
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, policies.y, policies.w)
    ours = cf.CountRegressor(family="poisson").fit(form(X), policies.y, policies.w)
    assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], rtol=1e-6)
    assert_allclose(ours.predict(form(X)), theirs.predict(X), rtol=1e-6)
    assert_allclose(ours.score(form(X), policies.y, policies.w), theirs.score(X, policies.y, policies.w), rtol=1e-6)


def test_many_indicators_and_a_repeated_index(policies):
    X = OneHotEncoder().fit_transform(np.arange(360)[:, None] % 120)
    y = policies.y + 1
    means = y.groupby(np.arange(360) % 120).transform("mean")
    for given in (X, pd.DataFrame(X.toarray(), index=[7] * 360)):
        assert_allclose(cf.CountRegressor(family="poisson").fit(given, y).predict(given), means)


@pytest.fixture(scope="module")
def one_hot():
    """Two categories around a number, two indicators that overlap, and enough rows for a sample and for codes."""
    generator = np.random.default_rng(4)
    codes, flags = generator.integers([30, 9], size=(25_000, 2)), generator.random((25_000, 2)) < 0.3
    number = generator.normal(size=(25_000, 1))
    X = np.hstack([codes[:, :1] == np.arange(1, 30), number, codes[:, 1:] == np.arange(1, 9), flags])
    return X, generator.negative_binomial(3, 1 / (1 + np.exp(X @ generator.normal(0, 0.3, 40))))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"formula": "x0 * x30 + x1:x29 + x2 + I(2 * x3)"},
        {"formula": ". - 1"},
        {"formula": ". | x0", "zeros": "hurdle"},
    ],
)
def test_sparse_indicators_give_what_written_out_ones_do(options, one_hot):
    X, y = one_hot
    weights, thin = np.arange(len(y)) % 3, sparse.csr_array(X)
    dense, coded = (cf.CountRegressor(family="negbin", **options).fit(each, y, weights) for each in (X, thin))
    pd.testing.assert_frame_equal(coded.fit_.tidy(), dense.fit_.tidy(), rtol=1e-5, atol=1e-9)
    for model, given in ((dense, thin), (coded, thin), (coded, X)):
        assert_allclose(model.predict(given), dense.predict(X), rtol=1e-7)
    pd.testing.assert_frame_equal(coded.fit_.margins("x0"), dense.fit_.margins("x0"), check_dtype=False)


def test_indicators_are_never_all_written_out(monkeypatch):
    X = OneHotEncoder(drop="first").fit_transform(np.arange(360)[:, None] % 4)
    written, write = [], Indicator.__getitem__

    def watched(*arguments):
        written.append(weakref.ref(column := write(*arguments)))
        return column

    monkeypatch.setattr(Indicator, "__getitem__", watched)
    model = cf.CountRegressor().fit(X, np.arange(360) % 7)
    pickle.dumps(model)
    gc.collect()
    assert written
    assert all(each() is None for each in written)


def test_a_sparse_matrix_means_its_sums_and_is_left_alone():
    # Row 0 is stored twice, and row 2 holds a written 0.
    X = sparse.csc_array(([1.0, 1.0, 1.0, 0.0], [0, 0, 1, 2], [0, 4]), shape=(4, 1))
    model = cf.CountRegressor(family="poisson").fit(X, [12, 6, 2, 4])
    assert_allclose([model.intercept_, *model.coef_], np.log([3, 2]))
    assert X.data.tolist() == [1, 1, 1, 0]


def test_an_exposure_is_a_weight_on_the_rate(policies):
    X, y, years = policies[NUMBERS], policies.y, policies.years
    theirs = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, y / years, years)
    ours = cf.CountRegressor(family="poisson").fit(X, y, exposure=years)
    assert_allclose(ours.predict(X, exposure=1), theirs.predict(X), rtol=1e-6)
    assert_allclose(ours.score(X, y, exposure=years), theirs.score(X, y / years, years), rtol=1e-6)
    expected = stats.poisson.logpmf(y, theirs.predict(X) * years).mean()
    assert_allclose(ours.log_likelihood(X, y, exposure=years), expected, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"family": name, "trials": 60 if family.is_bounded else None} for name, family in FAMILIES.items()]
    + [{"family": "negbin", "zeros": zeros} for zeros in ("inflated", "hurdle", "truncated")],
    ids=str,
)
def test_it_is_the_same_as_fit(options, policies):
    data = policies[policies.y > 0] if options.get("zeros") == "truncated" else policies
    X = data[["age", "region"]]
    model = cf.CountRegressor(**options).fit(X, data.y.to_numpy())
    assert_allclose(model.predict(X), cf.fit("y ~ age + region", data, **options).predict())
    assert 0 < model.score(X, data.y) < 1


@pytest.mark.parametrize("formula", ["log(age) + region", "~ log(age) + region", "`a~b` ~ log(age) + region"])
def test_a_formula_needs_no_left_side(formula, policies):
    model = cf.CountRegressor(formula).fit(policies, policies.y)
    assert_allclose(model.fit_.coef, cf.fit("y ~ log(age) + region", policies).coef)


def test_columns_named_like_the_arguments_stay_predictors(policies):
    X = policies[["age", "load", "f"]].set_axis(["y", "exposure", "sample_weight"], axis=1)
    before = X.copy()
    model = cf.CountRegressor().fit(X, policies.y, policies.w, policies.years)
    assert_allclose(model.fit_.coef, cf.fit("y ~ age + load + f", policies, weights="w", exposure="years").coef)
    pd.testing.assert_frame_equal(X, before)


def test_routed_exposure_and_weights_reach_every_fold(policies):
    X, y, folds = policies[[*NUMBERS, "region"]], policies.y, KFold(3)
    expected = [
        cf.CountRegressor("age + load + region", family="poisson", exposure="years")
        .fit(policies.iloc[train], y.iloc[train], policies.w.iloc[train])
        .score(policies.iloc[test], y.iloc[test], policies.w.iloc[test])
        for train, test in folds.split(X)
    ]
    with sklearn.config_context(enable_metadata_routing=True):
        model = cf.CountRegressor(family="poisson")
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        pipeline = make_pipeline(make_column_transformer((scaler, NUMBERS), (OneHotEncoder(), ["region"])), model)
        routed = {"exposure": policies.years, "sample_weight": policies.w}
        assert_allclose(cross_val_score(pipeline, X, y, cv=folds, params=routed), expected, rtol=1e-6)
        search = GridSearchCV(pipeline, {"countregressor__family": ["poisson"]}, cv=folds).fit(X, y, **routed)
    assert_allclose(search.best_score_, np.mean(expected), rtol=1e-6)


def test_a_search_on_the_log_likelihood_finds_the_family(policies):
    model = cf.CountRegressor("age + load + region", exposure="years")
    search = GridSearchCV(model, {"family": ["poisson", "negbin"]}, scoring=cf.CountRegressor.log_likelihood, cv=3)
    assert search.fit(policies, policies.y).best_params_ == {"family": "negbin"}


def test_the_log_likelihood_scores_pipelines_and_searches(policies):
    X, y, scorer = policies[NUMBERS], policies.y, cf.CountRegressor.log_likelihood
    pipeline = make_pipeline(StandardScaler(), make_pipeline(cf.CountRegressor(family="poisson")))
    search = GridSearchCV(pipeline, {}, scoring=scorer, cv=2, error_score="raise").fit(X, y)
    assert_allclose(scorer(search, X, y), stats.poisson.logpmf(y, search.predict(X)).mean())
    with pytest.raises(cf.CountfitError, match="PoissonRegressor"):
        scorer(PoissonRegressor(), X, y)


def test_selectors_keep_the_columns_that_matter(policies):
    X = policies[["w", "load"]].assign(nothing=0.0, north=policies.region == "north")
    for selector in (
        RFE(cf.CountRegressor(), n_features_to_select=2),
        SelectFromModel(cf.CountRegressor()),
        SelectFromModel(cf.CountRegressor("north + nothing + w + load")),
    ):
        assert list(selector.fit(X, policies.y, exposure=policies.years).get_feature_names_out()) == ["load", "north"]


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"exposure": "years"}, ["years", "age"]),
        ({"exposure": "years"}, ["years", "age", "region"]),
        ({"formula": "age + age:load"}, NUMBERS),
        ({"formula": "age * load"}, NUMBERS),
    ],
)
def test_there_is_no_coef_that_a_selector_would_misread(options, columns, policies):
    selector = SelectFromModel(cf.CountRegressor(**options)).fit(policies[columns], policies.y)
    with pytest.raises(ValueError, match="coef_"):
        selector.get_support()
    with pytest.raises(AttributeError, match=r"fit_\.coef"):
        _ = selector.estimator_.coef_


def test_a_pickle_holds_no_rows(policies):
    model = cf.CountRegressor("age + region").fit(policies.assign(note="private"), policies.y)
    content = pickle.dumps(model)
    assert b"private" not in content
    assert policies.age.to_numpy()[:4].tobytes() not in content
    assert repr(pickle.loads(content).fit_) == repr(model.fit_)
    assert len(model.fit_.residuals()) == len(policies)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda X, y: cf.CountRegressor().fit(X, y, exposure=X.age).predict(X), "needs exposure="),
        (lambda X, y: cf.CountRegressor().fit(X, y).predict(X, exposure=1), "not passed to fit"),
        (lambda X, y: cf.CountRegressor(exposure="age").fit(X, y, exposure=X.age), "both"),
        (lambda X, y: cf.CountRegressor(exposure="age").fit(X.to_numpy(), y), "Pass it to fit as an array"),
        (lambda X, y: cf.CountRegressor().fit(X.mask(X > 70), y), "'age' is missing"),
        (lambda X, y: cf.CountRegressor().fit(X, y).predict(X.mask(X > 70)), "'age' is missing"),
        (lambda X, y: cf.CountRegressor().fit(X, y).score(X, y.mask(y > 3)), "'y' is missing"),
        (lambda X, y: cf.CountRegressor("log(y) ~ age").fit(X, y), "only name it"),
        (lambda X, y: cf.CountRegressor().fit(sparse.eye(10**6, 4_000) / 2, np.ones(10**6)), "memory budget"),
    ],
)
def test_refusals(act, message, policies, monkeypatch):
    monkeypatch.setenv("COUNTFIT_MEMORY_MB", "500")
    with pytest.raises(cf.CountfitError, match=message):
        act(policies[NUMBERS], policies.y)


def test_the_package_works_without_scikit_learn():
    code = (
        "import inspect, sys; sys.modules['sklearn'] = None\n"
        "import countfit as cf; from countfit import *; inspect.getmembers(cf); print('fine'); cf.CountRegressor"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.stdout == "fine\n"
    assert "pip install 'countfit[sklearn]'" in done.stderr
