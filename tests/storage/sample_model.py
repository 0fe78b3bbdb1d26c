"""Models that use most of the format. `python tests/storage/sample_model.py` keeps them, with their answers, in the
folder of the current format's version. A folder is never rewritten once it is released."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import countfit as cf

FORMULA = "days_absent ~ ns(tenure, df=2) + factor(is_manager) + cut(performance_rating, 2) + twin | poly(tenure, 2)"
NEW = {
    "tenure": [1, 10, 25],
    "is_manager": [0, 1, 0],
    "performance_rating": [1, 3, 5],
    "twin": [0, 2, 0],
    "t": [1, 2, 3],
    "team": [0, 3, 7],
}


def staff():
    data = cf.datasets.load("absenteeism")
    return data.assign(twin=2 * data.is_manager, t=1 + data.index % 3, team=data.index % 25)


def sample_fit():
    options = {"family": "negbin", "zeros": "inflated", "exposure": "t", "cluster": "team", "where": "tenure < 30"}
    return cf.fit(FORMULA, staff(), **options)


def series():
    months = staff()[:120].assign(month=pd.date_range("2001-01-01", periods=120, freq="MS"))
    return cf.fit_series("days_absent ~ tenure", months, [1], [1], time="month", season=12, harmonics=1)


def events():
    generator = np.random.default_rng(0)
    first = generator.uniform(0, [90, 10, 10], (80, 3))
    time, x, y = np.vstack([first, first[:40] + generator.exponential([1, 0.1, 0.1], (40, 3))]).T
    return cf.fit_events(time, 100, {"x": x, "y": y})


def for_rows(fit):
    return fit.predict_interval(NEW).to_numpy()


# How each is made, and what is asked of it once it is loaded.
MODELS = {
    "inflated": (sample_fit, for_rows),
    "absorbed": (
        lambda: cf.fit("days_absent ~ tenure", staff(), absorb="team", exposure="t"),
        lambda fit: fit.predict(NEW),
    ),
    "mixed": (lambda: cf.fit("days_absent ~ tenure + (1 + is_manager | team)", staff(), family="poisson"), for_rows),
    "series": (series, lambda fit: fit.forecast(1, {"tenure": 5})["estimate"].to_numpy()),
    "events": (events, lambda fit: fit.intensity([100, 101])),
}


def answers(name, fit):
    """What a later release must still make of the file."""
    tidy = fit.tidy().dropna()
    return {
        "terms": tidy["term"].tolist(),
        "table": tidy[["estimate", "std_error", "conf_low", "conf_high"]].to_numpy().tolist(),
        "asked": np.asarray(MODELS[name][1](fit)).tolist(),
        "loglik": fit.glance()["loglik"],
    }


if __name__ == "__main__":
    fits = {name: make() for name, (make, _) in MODELS.items()}
    folder = Path(__file__).with_name(f"format-{json.loads(fits['inflated'].to_json())['version']}")
    folder.mkdir()
    for name, fit in fits.items():
        fit.save(folder / f"{name}.json")
        (folder / f"{name}.answers").write_text(json.dumps(answers(name, fit)) + "\n")
