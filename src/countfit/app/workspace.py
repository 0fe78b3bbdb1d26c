"""All that the user has done so far. It lives in the server's memory, so a reload loses nothing."""

import asyncio
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import countfit as cf
from countfit.app.dataset import Dataset, Source
from countfit.app.exchange import Refusal
from countfit.app.jobs import Job, Jobs
from countfit.app.models import Model, without_defaults
from countfit.app.overview import overview
from countfit.app.results import results
from countfit.app.retyping import retyped
from countfit.app.wording import for_the_page

MAX_MODELS = 100
State = dict[str, Any]


@dataclass(frozen=True)
class _Change:
    label: str
    job: Job
    task: "asyncio.Task[State]"
    started: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Unread:
    """A file that was refused. It is kept, since a reading option may be all that it needs."""

    source: Source
    overrides: Mapping[str, Any]
    message: str


@dataclass(frozen=True)
class Entry:
    model: Model
    results: dict[str, Any]
    # What is computed only when the page asks, and then once.
    extras: dict[Hashable, Job] = field(default_factory=dict)


class Workspace:
    """Only the event loop changes it, and only with finished work, so a stopped job leaves no trace."""

    def __init__(self) -> None:
        self.jobs = Jobs()
        self._change: _Change | None = None
        self.clear()

    def clear(self) -> None:
        self.stop()
        self._opened: tuple[Dataset, dict[str, Any]] | None = None
        self.unread: Unread | None = None
        self.entries: dict[int, Entry] = {}
        self._last_number = 0
        # The page's controls, which only the page interprets.
        self.draft: dict[str, Any] = {}

    @property
    def dataset(self) -> Dataset:
        if self._opened is None:
            raise Refusal("Open a file or an example first.")
        return self._opened[0]

    def entry(self, number: int) -> Entry:
        if number not in self.entries:
            raise Refusal(f"There is no model {number}. Reload the page.", status=404)
        return self.entries[number]

    def state(self) -> State:
        change, unread = self._change, self.unread
        return {
            "data": self._opened and self._opened[1],
            "unread": unread and {"name": unread.source.name, "overrides": unread.overrides, "error": unread.message},
            "models": [entry.results["card"] for entry in self.entries.values()],
            "busy": change and {"label": change.label, "seconds": time.monotonic() - change.started},
        }

    def read(self, source: Source, overrides: Mapping[str, Any], kinds: Mapping[str, str] | None = None) -> None:
        def work() -> tuple[Dataset, dict[str, Any]] | Unread:
            try:
                dataset = Dataset.of(source, overrides)
                for name, kind in (kinds or {}).items():
                    # Read in another way, the column may be gone or hold something else.
                    with suppress(cf.CountfitError):
                        dataset = retyped(dataset, name, kind)
                return dataset, overview(dataset)
            except cf.CountfitError as error:
                return Unread(source, overrides, for_the_page(str(error)))

        self._begin(f"Reading {source.name}", work, self._open)

    def read_again(self, overrides: Mapping[str, Any]) -> None:
        source = self.unread.source if self.unread else self.dataset.source
        is_open = self._opened is not None and source is self.dataset.source
        kinds = {name: each.kind for name, each in self.dataset.conversions.items()} if is_open else {}
        self.read(source, overrides, kinds)

    def retype(self, name: str, kind: str) -> None:
        before = self.dataset
        self._begin(f"Converting {name}", lambda: (after := retyped(before, name, kind), overview(after)), self._open)

    def _open(self, outcome: tuple[Dataset, dict[str, Any]] | Unread) -> State:
        if isinstance(outcome, Unread):
            self.unread = outcome
        else:
            self._opened, self.unread = outcome, None
        return {}

    def run(self, dataset: Dataset, formula: str, given: Mapping[str, Any]) -> None:
        """A model that was run before is shown again, and not listed twice."""
        options, known = without_defaults(given), list(self.entries.values())
        number = self._last_number + 1

        def work() -> Entry:
            for entry in known:
                if (entry.model.dataset, entry.model.formula, entry.model.options) == (dataset, formula, options):
                    return entry
            if len(known) >= MAX_MODELS:
                raise Refusal(f"The app keeps up to {MAX_MODELS} models. Remove some under Compare.")
            model = Model.of(number, dataset, formula, options)
            return Entry(model, results(model))

        self._begin(f"Fitting {len(dataset.as_read):,} rows", work, self._add)

    def _add(self, entry: Entry) -> State:
        self.entries[entry.model.number] = entry
        self._last_number = max(self._last_number, entry.model.number)
        return {"made": entry.model.number}

    def _begin(self, label: str, work: Callable[[], Any], keep: Callable[[Any], State]) -> None:
        if self._change is not None:
            raise Refusal(f"Still busy: {self._change.label}. Wait for that, or stop it.", status=409)
        job = self.jobs.start(work)

        async def finish() -> State:
            try:
                return keep(await job.answer())
            finally:
                self._change = None

        self._change = _Change(label, job, asyncio.create_task(finish()))
        # Nobody may be waiting, and asyncio would then print a refusal as a fault.
        self._change.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def settled(self) -> State:
        """The state once the change under way is made. A page that was reloaded meanwhile waits here too."""
        outcome = {} if self._change is None else await asyncio.shield(self._change.task)
        return self.state() | outcome

    def stop(self) -> None:
        if self._change is not None:
            self._change.job.stop()

    async def compute(self, work: Callable[[], Any]) -> Any:
        return await self.jobs.start(work).answer()

    async def once(self, entry: Entry, key: Hashable, work: Callable[[], Any]) -> Any:
        if key not in entry.extras:
            entry.extras[key] = self.jobs.start(work)
        return await entry.extras[key].answer()
