"""Computation away from the event loop, in threads that can be stopped."""

import asyncio
import ctypes
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

_PATIENCE_SECONDS = 2


class Stopped(BaseException):
    """Like KeyboardInterrupt, it passes through every `except Exception`."""


class Job:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.future: Future[Any] = Future()
        # Held while the thread leaves, so that `stop` cannot hit another that has taken its number.
        self._leaving = threading.Lock()
        self.thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self.thread.start()

    def _run(self, work: Callable[[], Any]) -> None:
        with suppress(Stopped, InvalidStateError):
            try:
                answer = work()
            except Exception as error:
                with self._leaving:
                    self.future.set_exception(error)
            else:
                with self._leaving:
                    self.future.set_result(answer)

    def stop(self) -> None:
        """Interrupt it as Ctrl-C would, so that a fit which nobody wants gives up its cores."""
        with self._leaving:
            if not self.future.done():
                thread = ctypes.c_ulong(self.thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Stopped))
                self.future.set_exception(InterruptedError())

    async def answer(self) -> Any:
        return await asyncio.wrap_future(self.future)


class Jobs:
    def __init__(self) -> None:
        self._running: set[Job] = set()

    def start(self, work: Callable[[], Any]) -> Job:
        self._running.add(job := Job(work))
        job.future.add_done_callback(lambda _: self._running.discard(job))
        return job

    def stop_all(self) -> None:
        running = self._running.copy()
        for job in running:
            job.stop()
        # A thread that is still in compiled code when Python exits can crash it.
        for job in running:
            job.thread.join(_PATIENCE_SECONDS)
