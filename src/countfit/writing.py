"""Files are written whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from countfit.errors import CountfitError


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise CountfitError(f"Give the path of a file, not a {type(path).__name__}.")
    return Path(path).expanduser()


def file_identity(path: Any) -> object:
    """Names do not tell files apart: on macOS, Data.csv is data.csv."""
    if os.path.isfile(path := as_path(path)) and (status := path.stat()).st_ino:
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))


def write_atomically(path: Any, content: str | bytes) -> Path:
    with atomically(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
    return as_path(path)


@contextmanager
def atomically(path: Any) -> Iterator[IO[bytes]]:
    """A file that was there keeps its permissions, and its content if anything goes wrong."""
    target = as_path(path)
    try:
        real = target.resolve()
        if real.exists() and not real.is_file():
            raise OSError(0, "it is a folder or a device")
        draft = real.with_name(f".countfit-{secrets.token_hex(8)}")
        try:
            with draft.open("xb") as file:
                if real.exists():
                    draft.chmod(real.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except CountfitError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CountfitError(
            f"Cannot write {str(path)!r}: {reason}. Choose a file in a folder that exists and can be written."
        ) from None
