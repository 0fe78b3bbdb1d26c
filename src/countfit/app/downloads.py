"""The files that a user takes away. They are made in memory."""

from collections.abc import Callable

from countfit.app.models import Model
from countfit.present.formats import rows_as_csv

EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def code(model: Model) -> str:
    return model.fit.code(model.dataset.code)


def _predictions(model: Model) -> str:
    limits = model.fit.predict_interval()
    added = {"predicted": limits["estimate"], "predicted_low": limits["low"], "predicted_high": limits["high"]}
    return rows_as_csv(model.dataset.cells.loc[limits.index], added)


def _for_excel(csv: str) -> bytes:
    """Without the byte-order mark, Excel garbles every letter beyond ASCII."""
    return csv.encode("utf-8-sig")


# Each takes the model, and whether its table is to hold ratios.
FILES: dict[str, tuple[str, Callable[[Model, bool], str | bytes]]] = {
    "report.html": ("text/html", lambda model, _: model.fit.report_html(data=model.dataset.code)),
    "table.xlsx": (EXCEL, lambda model, ratios: model.fit.table(ratios).to_excel()),
    "table.csv": ("text/csv", lambda model, ratios: _for_excel(model.fit.table(ratios).to_csv())),
    "table.md": ("text/markdown", lambda model, ratios: model.fit.table(ratios).to_markdown()),
    "table.tex": ("text/x-tex", lambda model, ratios: model.fit.table(ratios).to_latex()),
    "predictions.csv": ("text/csv", lambda model, _: _for_excel(_predictions(model))),
    "model.json": ("application/json", lambda model, _: model.fit.to_json()),
    "code.py": ("text/x-python", lambda model, _: code(model)),
}
