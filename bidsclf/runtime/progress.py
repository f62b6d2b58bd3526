"""Progress: a bar on a terminal, and a few plain lines in a log file."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each of `total` steps. Silent with no label, or when logging is off."""
    if not (label and total and logger.isEnabledFor(logging.INFO)):
        yield lambda: None
    elif sys.stderr.isatty():
        with _bar(label, total) as advance:
            yield advance
    else:
        yield _lines(label, total)


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    title = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True))
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)


def _lines(label: str, total: int) -> Callable[[], None]:
    steps = count(1)
    started = shown = time.monotonic()

    def advance() -> None:
        nonlocal shown
        done, now = next(steps), time.monotonic()
        if done == total or now - shown >= _SECONDS_BETWEEN_LINES:
            logger.info("%s: %d/%d after %.0f s", label, done, total, now - started)
            shown = now

    return advance
