"""What each command does. Each returns the text to print."""

import json
import math
import textwrap
from argparse import Namespace
from dataclasses import asdict
from typing import Any

import countfit as cf
from countfit.cli.sources import read_data

# The flags that go to `cf.fit` as they are.
_PLAIN_OPTIONS = (
    "family",
    "zeros",
    "link",
    "exposure",
    "trials",
    "dispersion",
    "weights",
    "freq",
    "theta",
    "where",
    "threads",
)


def fit(arguments: Namespace) -> str:
    fitted = cf.fit(arguments.formula, read_data(arguments), **_options(arguments))
    if not arguments.json:
        shown: list[object] = [fitted.summary(exponentiate=not arguments.coefficients, level=arguments.level)]
        if arguments.zeros == "truncated":
            shown.append(fitted.population_size(arguments.level))
        return "\n\n".join(map(str, shown))
    document = {
        "glance": fitted.glance(),
        "tidy": fitted.tidy(level=arguments.level).to_dict("records"),
        "findings": [asdict(finding) for finding in fitted.findings],
    }
    return json.dumps(_strict(document), indent=2, allow_nan=False)


def datasets(arguments: Namespace) -> str:
    entries = []
    for name in cf.datasets.names():
        info = cf.datasets.info(name)
        prose = textwrap.fill(
            f"{info.description} Source: {info.credit}.", 88, initial_indent="  ", subsequent_indent="  "
        )
        entries.append(f'{name}\n{prose}\n  countfit fit {name} "{info.formula}" --family negbin')
    return "\n\n".join(entries)


def _options(arguments: Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in _PLAIN_OPTIONS}
    options["categorical"] = [name.strip() for names in arguments.categorical for name in names.split(",")]
    references = (text.partition("=") for text in arguments.reference)
    options["reference"] = {column: level if equals else cf.LARGEST for column, equals, level in references}
    if arguments.start is not None:
        try:
            options["start"] = json.loads(arguments.start)
        except (ValueError, RecursionError):
            raise cf.CountfitError("""--start takes JSON, as in --start '{"count": {"age": 0.1}}'.""") from None
    return options


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity. Both `float` in Python and `Number` in JavaScript read these spellings."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
