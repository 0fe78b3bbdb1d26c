"""A model's results as words and cells. The library formats every number, and the page only lays them out."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd

import countfit as cf
from countfit.app import wording
from countfit.app.models import Model
from countfit.app.whatif import predictors, random_groups

MAX_COMPARED = 8


def results(model: Model) -> dict[str, Any]:
    ratios, coefficients = (model.fit.summary(exponentiate).display for exponentiate in (True, False))
    glance = model.fit.glance()
    return {
        "card": {
            "id": model.number,
            "name": model.name,
            "title": ratios.title,
            "source": model.dataset.source.number,
            "file": model.dataset.source.name,
            "formula": model.formula,
            "options": model.options,
            "settings": [
                [wording.LABELS.get(name, name), wording.shown(name, value)]
                for name, value in model.options.items()
                if name != "family"
            ],
            "warned": any(each.severity == "warning" for each in model.fit.findings),
            "rows": f"{glance['nobs']:,}",
            "aic": "" if glance["aic"] is None else f"{glance['aic']:,.1f}",
            **model.pieces,
        },
        "answer": [paragraph.split("\n- ") for paragraph in model.fit.explain().split("\n\n")],
        "findings": findings(model.fit.findings),
        "ratios": [vars(grid) for grid in ratios.grids if grid.rows],
        "coefficients": [vars(grid) for grid in coefficients.grids if grid.rows],
        "summary": ratios.summary,
        "predictors": predictors(model),
        "groupings": list(dict.fromkeys(model.fit.variance_components()["group"])) if random_groups(model) else [],
    }


def findings(found: Iterable[cf.Finding]) -> list[dict[str, Any]]:
    return [
        each.to_dict()
        | {"message": wording.for_the_page(each.message), "action": each.remedy and wording.remedy_label(each.remedy)}
        for each in sorted(found, key=lambda each: each.severity != "warning")
    ]


def side_by_side(models: Sequence[Model], *, exponentiate: bool) -> pd.DataFrame:
    if len(models) > MAX_COMPARED:
        raise cf.CountfitError(f"Up to {MAX_COMPARED} models fit side by side. Untick some.")
    return cf.compare({model.name: model.fit for model in models}, exponentiate=exponentiate)


def comparison(models: Sequence[Model], *, exponentiate: bool) -> dict[str, Any]:
    table = side_by_side(models, exponentiate=exponentiate)
    return {
        "grid": {"caption": "", "header": ["", *table.columns], "rows": list(table.itertuples(name=None))},
        "notes": table.notes,
        "tests": [_test(first, second) for first, second in pairwise(models)],
    }


def _test(first: Model, second: Model) -> list[str]:
    reasons = []
    for small, large in ((first, second), (second, first)):
        try:
            return [f"{large.name} against {small.name}", repr(cf.anova(small.fit, large.fit))]
        except cf.CountfitError as error:
            reasons.append(wording.for_the_page(str(error).partition(" Use cf.")[0]))
    if "robust errors" in reasons[0] and not all("family" in each.options for each in (first, second)):
        reasons[0] = "The automatic family has robust errors, which cannot test this. Choose a family for both models."
    return [f"{second.name} against {first.name}", f"No test. {reasons[0]}"]
