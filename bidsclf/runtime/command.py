"""How a command starts and ends: its messages, its signals and its exit code."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from bidsclf.runtime.failures import Failure
from bidsclf.runtime.resources import collect_garbage_rarely, use_single_threaded_libraries

logger = logging.getLogger("bidsclf")


class _Stopped(KeyboardInterrupt):
    """Raised with the signal's number."""


def run_command(command: Callable[[], int]) -> int:
    """The exit code of `command`, with every fault told in a sentence."""
    use_single_threaded_libraries()
    collect_garbage_rarely()
    with _messages(), _stop_signals():
        try:
            return command()
        except _Stopped as stop:
            logger.warning("Stopped. What was finished is kept; run the same command to go on.")
            return 128 + stop.args[0]
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        except Exception as error:
            failure = Failure.from_error(error)
            logger.debug("Where it arose:", exc_info=True)
            logger.error("%s", failure.message)
            return failure.exit_code


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        try:
            # Looked up now, because a progress bar swaps stderr to keep messages above itself.
            print(prefix + self.format(record), file=sys.stderr, flush=True)
        except OSError:
            self.handleError(record)


@contextmanager
def _messages() -> Iterator[None]:
    handler, level = _Messages(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def _stop_signals() -> Iterator[None]:
    """Treat Slurm's and Docker's SIGTERM as Ctrl-C, so that workers and half-written files are cleared away."""

    def stop(number: int, _frame: FrameType | None) -> None:
        # The pool's own threads may trip as their workers are killed under them.
        threading.excepthook = lambda _: None
        raise _Stopped(number)

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
