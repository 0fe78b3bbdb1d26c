"""What commands share in writing their results."""

import json
import math
import os
from typing import Any

import countfit as cf


def check_outputs(inputs: list[str], *outputs: str | None) -> None:
    taken = {os.path.realpath(path) for path in map(os.path.expanduser, inputs) if os.path.isfile(path)}
    for path in filter(None, outputs):
        if (real := os.path.realpath(os.path.expanduser(path))) in taken:
            raise cf.CountfitError(f"Writing {path!r} would replace another file of this command. Choose another name.")
        taken.add(real)


def as_json(document: dict[str, Any]) -> str:
    return json.dumps(_strict(document), indent=2, allow_nan=False)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity. Both `float` in Python and `Number` in JavaScript read these spellings."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
