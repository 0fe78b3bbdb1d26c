"""Where a file's bytes come from, how they are unpacked, and which format they are in."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from countfit.errors import CountfitError, listed

MAX_BYTES = 4_000_000_000
# Tables shrink some tenfold. A small file that swells far more is refused before it fills the memory.
MAX_SWELLING = 200
ALWAYS_UNPACKED = 500_000_000

_PACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_SIGNATURES = {
    "Excel": (b"PK\3\4", b"\xd0\xcf\x11\xe0"),
    "Parquet": (b"PAR1\x15",),
    "Arrow": (b"ARROW1\0", b"\xff\xff\xff\xff"),
    "Stata": (b"<stata_dta>", *(bytes([release, order, 1, 0]) for release in range(104, 116) for order in (1, 2))),
    "SPSS": (b"$FL2", b"$FL3"),
}
# A file called .xls is often text, so only its content makes a workbook.
_SUFFIXES = {
    **dict.fromkeys([".parquet", ".pq"], "Parquet"),
    **dict.fromkeys([".arrow", ".feather"], "Arrow"),
    **dict.fromkeys([".sav", ".zsav"], "SPSS"),
    ".dta": "Stata",
}
_UNREAD = (".json", ".jsonl", ".xml", ".html", ".pdf", ".rds", ".rdata", ".sas7bdat", ".pkl", ".zst", ".tar", ".7z")


class Source:
    """A file that can be opened again. What can be read only once, such as a pipe, is kept in memory."""

    def __init__(self, file: Any) -> None:
        self._path: Path | None = None
        self._content = b""
        if not isinstance(file, str | os.PathLike):
            if not hasattr(file, "read") or not isinstance(file.read(0), bytes):
                raise CountfitError(
                    f"A table is read from a path or from a file opened in binary mode, not a {type(file).__name__}."
                )
            name = getattr(file, "name", None)
            self.name = os.path.basename(name).replace("<stdin>", "standard input") if isinstance(name, str) else ""
            self.name = self.name or "the file"
            self._content = self._at_most(file, MAX_BYTES)
            return
        path = Path(os.path.expanduser(file)).absolute()
        self.name = path.name
        if not os.path.exists(path) or path.is_dir():
            raise CountfitError(f"There is no file {str(file)!r}. Check the path, which starts from {Path.cwd()}.")
        if path.is_file():
            self._path, self._stamp = path, stamp(path)
        else:
            with path.open("rb") as pipe:
                self._content = self._at_most(pipe, MAX_BYTES)

    @property
    def paths(self) -> list[Path]:
        return [] if self._path is None else [self._path]

    def check_unchanged(self) -> None:
        if self._path is not None and (now := stamp(self._path)) != self._stamp:
            raise CountfitError(
                f"{self._path} has {'changed' if now else 'gone'} since it was read, and more of its columns are "
                "needed now. Fit again; to keep every column from the start, give the fit cf.read(path)."
            )

    def open(self) -> IO[bytes]:
        """The content, unpacked."""
        self.check_unchanged()
        file: IO[bytes] = io.BytesIO(self._content) if self._path is None else self._path.open("rb")
        try:
            unpacked = self._unpacked(file)
        except BaseException:
            file.close()
            raise
        if unpacked is None:
            file.seek(0)
            return file
        file.close()
        return io.BytesIO(unpacked)

    def format_of(self, file: IO[bytes]) -> str:
        start = file.read(16)
        file.seek(0)
        suffix = Path(self.name).suffix.lower()
        for name, signatures in _SIGNATURES.items():
            if start.startswith(signatures):
                return name
        if suffix in _UNREAD:
            raise ValueError(f"{suffix} files are not read. Save it as CSV, Excel, Parquet, Arrow, Stata or SPSS")
        return _SUFFIXES.get(suffix, "text")

    def path_of(self, file: IO[bytes]) -> Path | None:
        """The path at which another reader finds the same bytes."""
        return None if isinstance(file, io.BytesIO) else self._path

    def whole(self, file: IO[bytes]) -> bytes:
        self._check_size(_size(file), MAX_BYTES)
        return file.read()

    def _unpacked(self, file: IO[bytes]) -> bytes | None:
        limit = min(MAX_BYTES, max(ALWAYS_UNPACKED, MAX_SWELLING * _size(file)))
        start = file.read(8)
        file.seek(0)
        for signature, unpack in _PACKERS.items():
            if start.startswith(signature):
                with unpack(file) as packed:
                    return self._at_most(packed, limit)
        if not start.startswith(b"PK\3\4"):
            return None
        with zipfile.ZipFile(file) as archive:
            self._check_size(sum(member.file_size for member in archive.infolist()), limit)
            names = archive.namelist()
            if "mimetype" in names or any(name.startswith("xl/") for name in names):
                return None
            # macOS adds hidden files to every archive.
            names = [name for name in names if not name.endswith("/") and not Path(name).name.startswith(".")]
            if len(names) != 1:
                raise ValueError(f"an archive must hold one file, and this holds {listed(names)}. Unpack it first")
            with archive.open(names[0]) as packed:
                return self._at_most(packed, limit)

    def _at_most(self, file: Any, limit: int) -> bytes:
        content = io.BytesIO()
        while piece := file.read(1 << 22):
            content.write(piece)
            self._check_size(content.tell(), limit)
        return content.getvalue()

    def _check_size(self, size: int, limit: int) -> None:
        if size > limit:
            raise CountfitError(
                f"The content of {self.name} is larger than the limit of {limit / 1e6:,.0f} MB. "
                "Give the path of a CSV or Parquet file that is not packed."
            )


def unpacking(file: IO[bytes]) -> Any:
    """The content as it is unpacked, for a file too large to unpack at once."""
    start = file.read(8)
    file.seek(0)
    return next((unpack(file) for signature, unpack in _PACKERS.items() if start.startswith(signature)), file)


def _size(file: IO[bytes]) -> int:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return size


def stamp(path: Path) -> tuple[int, int] | None:
    if not path.is_file():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns
