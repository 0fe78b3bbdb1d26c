import pytest
from support import refusal

import countfit as cf

# Rows and total count, as published.
PUBLISHED = {"horsekicks": (280, 196), "insectsprays": (72, 684), "warpbreaks": (54, 1520)}


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_classic_tables_have_their_published_totals(name):
    data = cf.datasets.load(name)
    assert (len(data), data.iloc[:, 0].sum()) == PUBLISHED[name]


@pytest.mark.parametrize("name", cf.datasets.names())
def test_each_is_credited_and_fits_its_own_formula_whole(name):
    info, data = cf.datasets.info(name), cf.datasets.load(name)
    assert info.credit
    assert info.description
    fit = cf.fit(info.formula, data, family="negbin")
    assert fit.glance()["nobs"] == len(data)
    assert [finding for finding in fit.findings if finding.severity == "warning"] == []


def test_levels_come_in_their_own_order():
    assert list(cf.datasets.load("warpbreaks").tension.cat.categories) == ["L", "M", "H"]
    assert cf.datasets.load("horsekicks").corps.notna().all()


def test_each_load_is_a_fresh_copy():
    first = cf.datasets.load("warpbreaks")
    first.loc[0, "breaks"] = -1
    assert cf.datasets.load("warpbreaks").breaks[0] == 26


@pytest.mark.parametrize("name", ["warpbreak", "../datasets/warpbreaks"])
def test_an_unknown_name_is_refused_with_the_nearest(name):
    assert "Did you mean 'warpbreaks'?" in refusal(cf.datasets.load, name)
