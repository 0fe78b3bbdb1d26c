"""The self-exciting process, against sums over all pairs and against simulated truth."""

import math

import numpy as np
import pandas as pd
import processes
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import countfit as cf


def codes(fit):
    return [finding.code for finding in fit.findings]


def loglik(point, table, end):
    """With an even background on the rectangle that holds the events."""
    background, branching, decay, *spread = point
    ages = table["time"].to_numpy()[:, None] - table["time"].to_numpy()
    kernel, due, area = (ages > 0) * decay * np.exp(-decay * np.abs(ages)), -np.expm1(-decay * (end - table["time"])), 1
    for values in (table[axis].to_numpy() for axis in "xy" * len(spread)):
        law = stats.norm(values, spread[0])
        kernel, area = kernel * law.pdf(values[:, None]), area * np.ptp(values)
        due = due * (law.cdf(values.max()) - law.cdf(values.min()))
    return np.log(background / area + branching * kernel.sum(axis=1)).sum() - background * end - branching * due.sum()


@pytest.mark.parametrize("kind", ["time", "tied", "space"])
def test_the_fit_is_the_maximum_of_the_sum_over_all_pairs(kind):
    table = processes.events(80, 0, spread=0.4)
    table["time"] = table["time"].round(1 if kind == "tied" else 12)
    options = {"coords": table[["x", "y"]], "bandwidth": math.inf} if kind == "space" else {"resolution": 0}
    fit = cf.fit_events(table["time"], 80, **options)
    point = fit.tidy()["estimate"].to_numpy()
    steps = 1e-3 * np.diag(point)

    def slope(at, step):
        return (loglik(at + step, table, 80) - loglik(at - step, table, 80)) / (2 * step.sum())

    hessian = [[(slope(point + b, a) - slope(point - b, a)) / (2 * b.sum()) for a in steps] for b in steps]
    assert fit.loglik == pytest.approx(loglik(point, table, 80), abs=5e-3)
    assert_allclose([slope(point, step) for step in steps] * point, 0, atol=0.05)
    assert_allclose(fit.tidy()["std_error"], np.sqrt(np.diag(-np.linalg.inv(hessian))), rtol=5e-3)


def covered(fits, truth):
    return np.mean([(tidy["conf_low"] < truth) & (truth < tidy["conf_high"]) for tidy in (fit.tidy() for fit in fits)])


def test_intervals_cover_the_truth_in_time():
    fits = [cf.fit_events(processes.events(300, seed)["time"], 300) for seed in range(150)]
    assert covered(fits, [1, 0.5, 2]) == pytest.approx(0.95, abs=0.03)


def test_times_rounded_to_days_still_give_the_truth():
    days = [processes.events(1000, seed, decay=0.5)["time"] // 1 for seed in range(40)]
    fits = [cf.fit_events(pd.Timestamp("2020-01-01") + pd.to_timedelta(each, "D"), "2022-09-26") for each in days]
    assert covered(fits, [1, 0.5, 0.5]) > 0.89
    assert "steps of 1 day" in repr(fits[0])
    assert "to 2022-09-26" in repr(fits[0])


def test_a_hot_spot_is_not_taken_for_triggering():
    tables = [processes.events(500, seed, spread=0.2, hot=0.6, decay=0.5) for seed in range(12)]
    fits = [cf.fit_events(table["time"], 500, table[["x", "y"]]) for table in tables]
    assert_allclose(np.mean([fit.tidy()["estimate"] for fit in fits], axis=0), [1, 0.5, 0.5, 0.2], rtol=0.04)
    assert covered(fits, [1, 0.5, 0.5, 0.2]) > 0.85
    assert all(fit.glance()["converged"] for fit in fits)


def test_wide_faint_triggering_is_found_or_said_to_be_out_of_reach(monkeypatch):
    table = processes.events(400, 0, background=8, spread=0.5, decay=0.1, branching=0.45)
    tidy = cf.fit_events(table["time"], 400, table[["x", "y"]]).tidy(level=0.999)
    assert list(tidy["conf_low"] < [8, 0.45, 0.1, 0.5]) == list(tidy["conf_high"] > [8, 0.45, 0.1, 0.5]) == [True] * 4
    monkeypatch.setattr("countfit.events.search.MOST_PAIRS", 0)
    assert "not_converged" in codes(cf.fit_events(table["time"], 400, table[["x", "y"]]))


def test_degrees_across_the_date_line_are_kilometres():
    table = processes.events(300, 0, spread=0.2)
    east = 180 + (table["x"] - 5) / 111.195 / math.cos(math.radians(60))
    degrees = pd.DataFrame({"Longitude": (east + 180) % 360 - 180, "Latitude": 60 + (table["y"] - 5) / 111.195})
    fit, flat = (
        cf.fit_events(table["time"], 300, degrees),
        cf.fit_events(table["time"], 300, table[["x", "y"]].to_numpy()),
    )
    assert_allclose(fit.tidy()["estimate"], flat.tidy()["estimate"], rtol=0.01)
    again = fit.simulate()
    assert (again["Latitude"] - 60).abs().max() < 0.046
    assert again["Longitude"].abs().min() > 179.9


def test_events_at_the_same_address_keep_their_spread():
    table = processes.events(800, 0, spread=0.3)
    assert cf.fit_events(table["time"], 800, (table[["x", "y"]] * 5).round() / 5).spread == pytest.approx(0.3, rel=0.12)


def test_independent_events_are_seldom_taken_for_triggered_ones():
    rng = np.random.default_rng(0)
    found = [codes(cf.fit_events(rng.uniform(0, 50, 200), 50)) for _ in range(100)]
    assert sum(each == ["boundary"] for each in found) >= 93


def test_regular_events_have_no_triggering():
    fit = cf.fit_events(np.arange(0.5, 50), 50)
    assert (fit.branching, fit.background, codes(fit)) == (0, pytest.approx(1), ["boundary"])
    assert fit.loglik == pytest.approx(-50)
    assert_allclose(fit.intensity([3, 60]), 1)
    assert (fit.simulate()["generation"] == 0).all()
    assert "Branching" in repr(fit)


def test_years_need_a_start():
    years = 1900 + processes.events(100, 0)["time"]
    assert "start=" in cf.fit_events(years, 2000).findings[0].message
    assert cf.fit_events(years, 2000, start=1900).loglik == pytest.approx(cf.fit_events(years - 1900, 100).loglik)


def test_a_growing_process_is_explosive():
    assert "explosive" in codes(cf.fit_events(processes.events(25, 0, branching=1.3, decay=0.7)["time"], 25))


def test_results_follow_the_order_given_and_residuals_integrate_the_intensity():
    times = processes.events(40, 1)["time"].to_numpy()
    order = np.random.default_rng(0).permutation(len(times))
    fit = cf.fit_events(times[order], 40)
    ages = times[order][:, None] - times
    direct = fit.background + fit.branching * fit.decay * ((ages > 0) * np.exp(-fit.decay * np.abs(ages))).sum(axis=1)
    assert_allclose(fit.intensity(), direct)
    assert_allclose(fit.triggered(), 1 - fit.background / direct, atol=1e-12)
    starts = np.append(0, times)
    areas = [integrate.fixed_quad(fit.intensity, starts[k], times[k], n=40)[0] for k in order[:10]]
    assert_allclose(fit.residuals()[:10], areas)
    assert fit.glance()["ks_statistic"] == pytest.approx(stats.kstest(fit.residuals(), "expon").statistic)


@pytest.mark.parametrize("spread", [None, 0.3])
def test_a_simulated_history_gives_back_the_parameters(spread):
    def fit_to(table):
        return cf.fit_events(table["time"], 4000, table[["x", "y"]] if spread else None)

    fit = fit_to(processes.events(4000, 0, spread=spread))
    assert_allclose(fit_to(fit.simulate()).tidy()["estimate"], fit.tidy()["estimate"], rtol=0.1)


def test_the_intensity_on_the_map_adds_up_to_that_in_time():
    table = processes.events(100, 0, spread=0.5, hot=0.5)
    fit, moment = cf.fit_events(table["time"], 100, table[["x", "y"]]), table["time"][50] + 0.01
    low, high = table[["x", "y"]].min().to_numpy(), table[["x", "y"]].max().to_numpy()
    grid = low + (np.indices((128, 128)).reshape(2, -1).T + 0.5) / 128 * (high - low)
    assert fit.intensity(moment, grid).mean() * np.prod(high - low) == pytest.approx(fit.intensity(moment)[0], rel=0.01)
    assert all(fit.plot(kind).axes[0].has_data() for kind in ("intensity", "residuals", "map"))


@pytest.mark.parametrize("form", ["naive", "text", "zoned", "objects", "numpy"])
def test_dates_are_days(form):
    days = processes.events(200, 0, background=2)["time"]
    start = pd.Timestamp("2021-03-01", tz="Europe/London" if form == "zoned" else None)
    dates, end = (start + pd.to_timedelta(days, "D")).dt.round("us"), start + pd.Timedelta(days=200)
    given = {"text": dates.astype(str), "objects": list(dates.dt.to_pydatetime()), "numpy": dates.to_numpy()}
    fit = cf.fit_events(given.get(form, dates), end)
    assert_allclose(fit.tidy()["estimate"], cf.fit_events(days, 200).tidy()["estimate"], rtol=1e-6)
    assert fit.simulate()["time"].between(start, end).all()
    assert fit.plot()._repr_png_()


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 2, 9], 5), {}, "outside the watch.*row 2"),
        (([-1, 2, 3], 5), {}, "outside the watch"),
        (([1, np.nan, 3], 5), {}, "known time.*row 1"),
        (([1, 1, 1], 5), {}, "three different"),
        (([1, 2, 3], "2020-01-01"), {}, "end must be numbers"),
        (([1, 2, 3], None), {}, "end must"),
        ((["2020-01-01", "2020-01-02"], 5), {}, "end must be dates"),
        ((["1/2/20", "3/4/20"], 5), {}, "numbers or dates"),
        ((pd.Series([1, 2, 3]), 5, pd.DataFrame(np.eye(3)[:, :2])[::-1]), {}, "different indexes"),
        (([1, 2, 3], 5), {"resolution": -1}, "resolution"),
        (([1, 2, 3], 5), {"bandwidth": 1}, "need coords"),
        (([1, 2, 3], 5, [1, 2, 3]), {}, "two columns"),
        (([1, 2, 3], 5, np.eye(4)[:, :2]), {}, "4 rows for 3 events"),
        (([1, 2, 3], 5, np.ones((3, 2))), {}, "one place"),
        (([1, 2, 3], 5, {"lat": [1, 2, 100], "lon": [1, 2, 3]}), {}, "latitude must lie"),
    ],
)
def test_bad_events_are_refused(arguments, options, message):
    with pytest.raises(cf.CountfitError, match=message):
        cf.fit_events(*arguments, **options)
