"""What the page may ask. No request names a path: a file is either sent, or was named on the command line."""

import re
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

import countfit as cf
from countfit.app import downloads, formulas, overview, plots, results, whatif, wording
from countfit.app.dataset import Source
from countfit.app.exchange import MAX_UPLOAD_BYTES, Refusal, body_of, json_of, route
from countfit.app.models import Model
from countfit.app.workspace import Entry, Workspace

Answer = dict[str, Any]
_READING_OPTIONS = {"sheet", "sep", "decimal", "encoding", "header", "missing", "dates", "totals"}


def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


def _entry(request: Request) -> Entry:
    return _workspace(request).entry(request.path_params["number"])


def _wants_ratios(request: Request) -> bool:
    return request.query_params.get("scale") != "coefficients"


def _attachment(name: str, kind: str, content: str | bytes) -> Response:
    return Response(content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})


async def state(request: Request) -> Answer:
    examples = [{"name": name, **vars(cf.datasets.info(name))} for name in cf.datasets.names()]
    fixed = {"examples": examples, "labels": wording.LABELS, "choices": wording.CHOICES, "limit": MAX_UPLOAD_BYTES}
    return _workspace(request).state() | {"draft": _workspace(request).draft, "fixed": fixed}


async def clear(request: Request) -> Answer:
    _workspace(request).clear()
    return _workspace(request).state()


async def keep_draft(request: Request) -> Answer:
    draft, workspace = await json_of(request, saved=int), _workspace(request)
    # Requests on different connections may overtake each other.
    if draft["saved"] > workspace.draft.get("saved", 0):
        workspace.draft = draft
    return {}


async def settled(request: Request) -> Answer:
    return await _workspace(request).settled()


async def stop(request: Request) -> Answer:
    _workspace(request).stop()
    return {}


async def upload(request: Request) -> Answer:
    name = re.split(r"[/\\]", request.query_params.get("name", ""))[-1][-255:] or "data.csv"
    _workspace(request).read(Source(name, await body_of(request, MAX_UPLOAD_BYTES)), {})
    return await settled(request)


async def example(request: Request) -> Answer:
    name = (await json_of(request, name=str))["name"]
    cf.datasets.info(name)
    _workspace(request).read(Source(name), {})
    return await settled(request)


async def read_again(request: Request) -> Answer:
    overrides = await json_of(request)
    if not overrides.keys() <= _READING_OPTIONS or not isinstance(overrides.get("missing", []), list):
        raise Refusal(f"The reading options are {', '.join(sorted(_READING_OPTIONS))}; missing is a list.")
    _workspace(request).read_again(overrides)
    return await settled(request)


async def give_up_reading(request: Request) -> Answer:
    _workspace(request).unread = None
    return _workspace(request).state()


async def retype(request: Request) -> Answer:
    given = await json_of(request, column=str, kind=str)
    _workspace(request).retype(given["column"], given["kind"])
    return await settled(request)


async def spread(request: Request) -> Answer:
    outcome, workspace = (await json_of(request, outcome=str))["outcome"], _workspace(request)
    return await workspace.compute(lambda: overview.spread(workspace.dataset, outcome))


async def take_apart(request: Request) -> Answer:
    formula, workspace = (await json_of(request, formula=str))["formula"], _workspace(request)
    return await workspace.compute(lambda: formulas.pieces(formula, workspace.dataset.table))


async def run(request: Request) -> Answer:
    given, workspace = await json_of(request, formula=str, options=dict), _workspace(request)
    if given.get("source", workspace.dataset.source.number) != workspace.dataset.source.number:
        raise Refusal("Another tab has opened other data. Reload this page.", status=409)
    workspace.run(workspace.dataset, given["formula"].strip(), given["options"])
    return await settled(request)


async def refit(request: Request) -> Answer:
    changes, model = await json_of(request), _entry(request).model
    formula = str(changes.pop("formula", None) or model.formula)
    _workspace(request).run(model.dataset, formula, {**model.options, **changes})
    return await settled(request)


async def shown(request: Request) -> Answer:
    return _entry(request).results


async def remove(request: Request) -> Answer:
    del _workspace(request).entries[_entry(request).model.number]
    return _workspace(request).state()


async def check(request: Request) -> Answer:
    entry = _entry(request)
    return {"findings": results.findings(await _workspace(request).once(entry, "check", entry.model.fit.check))}


async def plot(request: Request) -> Answer:
    entry, kind, query = _entry(request), request.path_params["kind"], request.query_params
    return await _workspace(request).once(
        entry, (kind, str(query)), lambda: plots.drawn(entry.model.fit, kind, query, is_narrow="narrow" in query)
    )


async def inputs(request: Request) -> Answer:
    entry = _entry(request)
    return {"inputs": await _workspace(request).once(entry, "inputs", lambda: whatif.inputs(entry.model))}


async def expected(request: Request) -> Answer:
    values, model, controls = await json_of(request), _entry(request).model, (await inputs(request))["inputs"]
    return await _workspace(request).compute(lambda: whatif.expected(model, controls, values))


async def code(request: Request) -> Answer:
    return {"code": downloads.code(_entry(request).model)}


async def download(request: Request) -> Response:
    model, name = _entry(request).model, request.path_params["name"]
    if name not in downloads.FILES:
        raise Refusal("There is no such download.", status=404)
    kind, make = downloads.FILES[name]
    content = await _workspace(request).compute(lambda: make(model, _wants_ratios(request)))
    return _attachment(f"model{model.number}" + ("_" + name).replace("_model", ""), kind, content)


async def _compared(request: Request) -> list[Model]:
    numbers = (await json_of(request, models=list))["models"]
    return [_workspace(request).entry(number if isinstance(number, int) else 0).model for number in numbers]


async def compare(request: Request) -> Answer:
    models, ratios = await _compared(request), _wants_ratios(request)
    return await _workspace(request).compute(lambda: results.comparison(models, exponentiate=ratios))


async def download_comparison(request: Request) -> Response:
    models, ratios = await _compared(request), _wants_ratios(request)
    table = await _workspace(request).compute(lambda: results.side_by_side(models, exponentiate=ratios).to_excel())
    return _attachment("comparison.xlsx", downloads.EXCEL, table)


_MODEL = "/models/{number:int}"
ROUTES = [
    route("GET", "/state", state),
    route("DELETE", "/state", clear),
    route("PUT", "/draft", keep_draft),
    route("GET", "/change", settled),
    route("DELETE", "/change", stop),
    route("POST", "/file", upload),
    route("POST", "/example", example),
    route("PUT", "/reading", read_again),
    route("DELETE", "/reading", give_up_reading),
    route("PUT", "/type", retype),
    route("POST", "/spread", spread),
    route("POST", "/formula", take_apart),
    route("POST", "/models", run),
    route("GET", _MODEL, shown),
    route("DELETE", _MODEL, remove),
    route("POST", f"{_MODEL}/refit", refit),
    route("GET", f"{_MODEL}/check", check),
    route("GET", f"{_MODEL}/plots/{{kind}}", plot),
    route("GET", f"{_MODEL}/inputs", inputs),
    route("POST", f"{_MODEL}/expected", expected),
    route("GET", f"{_MODEL}/code", code),
    route("GET", f"{_MODEL}/files/{{name}}", download),
    route("POST", "/comparison", compare),
    route("POST", "/comparison.xlsx", download_comparison),
]
