"""What commands share in writing their results."""

import json
import math
import os
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import countfit as cf
from countfit.writing import file_identity, write_atomically


def check_outputs(inputs: list[str], *outputs: str | None) -> None:
    taken = {file_identity(path) for path in map(os.path.expanduser, inputs) if os.path.isfile(path)}
    for path in filter(None, outputs):
        if (identity := file_identity(path)) in taken:
            raise cf.CountfitError(f"Writing {path!r} would replace another file of this command. Choose another name.")
        taken.add(identity)


def save_picture(path: str | None, draw: Callable[[], Any]) -> None:
    if path:
        if (kind := Path(path).suffix.lower()[1:]) not in ("png", "svg", "pdf"):
            raise cf.CountfitError(f"--plot must end in .png, .svg or .pdf, and {path!r} does not.")
        draw().savefig(picture := BytesIO(), format=kind, dpi=150)
        write_atomically(path, picture.getvalue())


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
