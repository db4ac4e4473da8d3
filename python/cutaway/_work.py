"""Long native calls: progress, logging and Ctrl-C."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from cutaway import _core
from cutaway._errors import Diagnostic

ProgressCallback = Callable[[str, int, int], object]
Progress = ProgressCallback | bool | None
Result = TypeVar("Result")

logger = logging.getLogger("cutaway")


class _Cancelled(Exception):
    pass


class _Bar:
    """Appears on standard error once the work has lasted long enough to notice."""

    WIDTH = 30
    DELAY = 0.2

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._shown = False

    def __call__(self, phase: str, done: int, total: int) -> None:
        if time.monotonic() - self._start < self.DELAY:
            return
        filled = "=" * (self.WIDTH * done // total if total else 0)
        count = f"{done}/{total}" if total else ""
        print(f"\r{phase:>12} [{filled:{self.WIDTH}}] {count:12}", end="", file=sys.stderr, flush=True)
        self._shown = True

    def erase(self) -> None:
        if self._shown:
            print(f"\r{'':{self.WIDTH + 28}}\r", end="", file=sys.stderr, flush=True)


def interruptible(work: Callable[[ProgressCallback], Result], progress: Progress) -> Result:
    """Python handles signals only between its own instructions, so the work gets a thread and this one waits."""
    _core.set_logging(logger.isEnabledFor(logging.DEBUG))
    bar = _Bar()
    if progress is None:
        progress = sys.stderr is not None and sys.stderr.isatty()
    listener = bar if progress is True else progress
    cancelled, finished = threading.Event(), threading.Event()
    results: list[Result] = []
    errors: list[BaseException] = []

    def report(phase: str, done: int, total: int) -> None:
        if cancelled.is_set():
            raise _Cancelled
        if listener:
            listener(phase, done, total)

    def call() -> None:
        try:
            results.append(work(report))
        except BaseException as error:
            errors.append(error)
        finished.set()

    threading.Thread(target=call, name="cutaway").start()
    try:
        finished.wait()
    finally:
        cancelled.set()
        finished.wait()
        bar.erase()
    if errors:
        raise errors.pop()
    return results.pop()


def log_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    for diagnostic in diagnostics:
        logger.log(logging.INFO if diagnostic.severity == "note" else logging.WARNING, "%s", diagnostic)
