"""A model that uses most of the format. `python tests/storage/sample_model.py FOLDER` writes it as a fixture."""

import json
import sys
from pathlib import Path

import countfit as cf

FORMULA = "days_absent ~ ns(tenure, df=2) + factor(is_manager) + cut(performance_rating, 2) + twin | poly(tenure, 2)"
NEW = {
    "tenure": [1, 10, 25],
    "is_manager": [0, 1, 0],
    "performance_rating": [1, 3, 5],
    "twin": [0, 2, 0],
    "t": [1, 2, 3],
}


def sample_fit():
    data = cf.datasets.load("absenteeism")
    data = data.assign(twin=2 * data.is_manager, t=1 + data.index % 3, team=data.index % 25)
    return cf.fit(FORMULA, data, family="negbin", zeros="inflated", exposure="t", cluster="team", where="tenure < 30")


def answers(fit):
    """What a later release must still make of the file."""
    return {
        "interval": fit.predict_interval(NEW).to_dict("list"),
        "tidy": fit.tidy().dropna().to_dict("list"),
        "aic": fit.glance()["aic"],
    }


if __name__ == "__main__":
    folder, fitted = Path(sys.argv[1]), sample_fit()
    fitted.save(folder / "format-1.json")
    (folder / "format-1-answers.json").write_text(json.dumps(answers(fitted), indent=1) + "\n")
