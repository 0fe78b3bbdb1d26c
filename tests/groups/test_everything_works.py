"""Each method of a fit with effects of groups gives an answer, and the same answer after saving."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import assert_mentions, refusal, simulated

import countfit as cf
from countfit.cli import main

MODELS = {
    "absorbed": ("y ~ x + g", {"absorb": ["site", "h"], "exposure": "t"}),
    "absorbed negbin": ("y ~ x * g", {"absorb": "site:h", "family": "negbin", "cov": "deviance", "freq": "f"}),
    "absorbed alone": ("y ~ 1", {"absorb": "site"}),
    "absorbed, separated": ("I(y * (g != 'c')) ~ x + g + I(site > 3)", {"absorb": "site", "family": "quasipoisson"}),
    "random": ("y ~ ns(x, 2) + g + (1 | site)", {"exposure": "t"}),
    "slopes": ("y ~ x + (1 + x | site) + (1 | g:h) | h", {"family": "negbin", "zeros": "hurdle"}),
    "bounded": ("pmin(y, 6) ~ x + (1 | site)", {"trials": 6, "quadrature": 7}),
}


def table():
    data = simulated(400)
    site = np.arange(400) % 35
    return data.assign(
        site=site, y=np.random.default_rng(0).poisson(data.y * np.exp(np.sin(site) * (1 + data.x / 4))) * (site != 0)
    )


@pytest.fixture(scope="module", params=MODELS)
def fit(request):
    formula, options = MODELS[request.param]
    return cf.fit(formula, table(), **options)


def test_saved_and_pickled_fits_are_the_same(fit, tmp_path):
    data = table()
    path = fit.save(tmp_path / "model.json")
    for other in (cf.load(path), cf.load(path, data), pickle.loads(pickle.dumps(fit))):
        assert (repr(other.table()), other.explain()) == (repr(fit.table()), fit.explain())
        assert_allclose(other.predict_interval(data[data.f > 0]), fit.predict_interval(data[data.f > 0]), rtol=1e-12)
    assert_allclose(cf.load(path, data.iloc[::-1]).residuals("pearson")[::-1], fit.residuals("pearson"), atol=1e-9)


def test_margins_are_averages_of_predictions(fit):
    rows = fit.augment()
    weights = rows.f if "freq" in fit.code() else None
    assert fit.margins()["estimate"][0] == pytest.approx(np.average(fit.predict(rows), weights=weights))
    if "x" in fit.code().split("~")[1].split('"')[0]:
        slopes = (fit.predict(rows.assign(x=rows.x + 1e-6)) - fit.predict(rows.assign(x=rows.x - 1e-6))) / 2e-6
        assert fit.effects()["estimate"][0] == pytest.approx(np.average(slopes, weights=weights), rel=1e-5)
    if "I(site" not in fit.code():
        assert_mentions(refusal(fit.margins, "site"), "groups have effects")


def test_the_report_has_the_groups_and_every_remedy_runs(fit):
    assert_mentions(fit.report_html(), "site", "groups of")
    for finding in fit.check():
        assert not finding.remedy or fit.refit(**finding.remedy).glance()["converged"]
    assert len(fit.influence()) == len(fit.predict_interval(fit.augment(), "count"))


def test_the_command_line(tmp_path, capsys):
    table().to_csv(path := tmp_path / "data.csv", index=False)
    assert main(["fit", str(path), "y ~ x", "--absorb", "site,h", "--family", "poisson"]) == 0
    assert_mentions(capsys.readouterr().out, "site (34 groups), h (2 groups)")
    assert (
        main(["fit", str(path), "y ~ x + (1 | site)", "--quadrature", "5", "--save", str(model := tmp_path / "m.json")])
        == 0
    )
    assert_mentions(capsys.readouterr().out, "mixed regression", "site: Intercept")
    path.write_text("id,x\n007,0\n")
    assert main(["predict", str(model), str(path), "--no-random"]) == 0
    identifier, _, predicted = capsys.readouterr().out.splitlines()[1].split(",")
    assert (identifier, float(predicted)) == ("007", pytest.approx(np.exp(cf.load(model).coef["Intercept"])))
