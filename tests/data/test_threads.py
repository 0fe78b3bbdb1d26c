"""Threads change no digit, and no setting of the process outlasts a call."""

import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import fit_refusal, refusal, simulated
from threadpoolctl import threadpool_info, threadpool_limits

import countfit as cf
from countfit.data.passes import numerical_work, total


@pytest.fixture(scope="module")
def large():
    """Three blocks, so that the order in which they are added matters."""
    data = simulated(101_000)
    return data.assign(site=data.index % 12)


@pytest.fixture
def unusual_settings():
    with threadpool_limits(3, user_api="blas"), np.errstate(all="raise"):
        yield


def settings():
    return threadpool_info(), np.geterr(), list(warnings.filters), threading.active_count()


@pytest.mark.parametrize("terms", ["x + z", "x * factor(site) + I(2 * x)"])
def test_the_number_of_threads_changes_no_digit(family, terms, large):
    one, *others = (cf.fit(f"y ~ {terms}", large, family=family, weights="w", threads=n) for n in (1, 2, 3))
    for other in others:
        assert_array_equal(other.coef, one.coef)
        assert_array_equal(other.vcov, one.vcov)
        assert_array_equal(other.residuals(), one.residuals())
        assert other.glance() == one.glance()


@pytest.mark.usefixtures("unusual_settings")
def test_settings_survive_a_fit_and_its_methods(family, large):
    table = large.assign(y=large.y * (large.g != "b"))
    before = settings()
    fit = cf.fit("y ~ x + g", table, family=family, threads=2)
    for method in (fit.tidy, fit.glance, fit.predict, fit.residuals, fit.augment, fit.summary):
        method()
        assert settings() == before


@pytest.mark.usefixtures("unusual_settings")
def test_settings_survive_an_error(large):
    before = settings()
    fit_refusal("y ~ log(x)", large, threads=2)
    assert settings() == before
    refusal(cf.fit("y ~ g", large, family="poisson").predict, {"g": "unseen"})
    assert settings() == before


@pytest.mark.usefixtures("unusual_settings")
def test_fits_may_overlap_in_the_users_own_threads(data):
    def coefficients(_):
        return cf.fit("y ~ x + g", data, family="negbin").coef

    before = settings()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(coefficients, range(12)))
    assert settings() == before
    assert_array_equal(results, [coefficients(0)] * 12)


@pytest.mark.usefixtures("unusual_settings")
def test_blas_is_held_and_freed_from_whichever_thread_comes_first_and_last():
    def blas_threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with numerical_work():
        pass
    with ThreadPoolExecutor(1) as other:
        work = numerical_work()
        other.submit(work.__enter__).result()
        assert blas_threads() == {1}
        with numerical_work():
            other.submit(work.__exit__, None, None, None).result()
    assert blas_threads() == {3}


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_total_keeps_its_order_and_passes_on_an_error(threads):
    def slowly(place):
        time.sleep(0.001 * (place % 3))
        return str(12 // (place - 20))

    assert total(slowly, range(12), threads) == "".join(str(12 // (place - 20)) for place in range(12))
    with pytest.raises(ZeroDivisionError):
        total(slowly, range(40), threads)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_total_stops_at_the_error_of_its_first_item(threads):
    started = []

    def failing(place):
        started.append(place)
        time.sleep(0.01 if place == 0 else 0.002)
        raise KeyError(place)

    with pytest.raises(KeyError, match=r"^0$"):
        total(failing, range(40), threads)
    assert len(started) <= threads
