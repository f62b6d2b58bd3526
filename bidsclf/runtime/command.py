"""How a command starts and ends: its messages, its signals and its exit code."""

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from bidsclf.runtime.failures import Failure
from bidsclf.runtime.resources import collect_garbage_rarely, use_single_threaded_libraries

logger = logging.getLogger("bidsclf")


def run_command(command: Callable[[], int]) -> int:
    """The exit code of `command`, with every fault told in a sentence."""
    use_single_threaded_libraries()
    collect_garbage_rarely()
    with _messages(), _stop_signals() as received:
        try:
            return command()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        except (KeyboardInterrupt, Exception) as error:
            if received or isinstance(error, KeyboardInterrupt):
                logger.warning("Stopped. What was finished is kept; run the same command to go on.")
                return 128 + (received[0] if received else signal.SIGINT)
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
def _stop_signals() -> Iterator[list[int]]:
    """Treat Slurm's and Docker's SIGTERM as Ctrl-C, so that workers and half-written files are cleared away."""
    received: list[int] = []
    ended = threading.Event()

    def stop(number: int, _frame: FrameType | None) -> None:
        received.append(number)
        # The pool complains of its cancelled tasks, and its threads may trip as workers are killed under them.
        warnings.simplefilter("ignore")
        threading.excepthook = lambda _: None
        sys.unraisablehook = insist
        raise KeyboardInterrupt

    def insist(swallowed: "sys.UnraisableHookArgs") -> None:
        # An interrupt that lands in a destructor or in a callback of the compiler goes no further.
        if swallowed.exc_type is KeyboardInterrupt:
            threading.Thread(target=signal_again, daemon=True).start()

    def signal_again() -> None:
        if not ended.wait(0.2):
            os.kill(os.getpid(), received[0])

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    earlier = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield received
    finally:
        ended.set()
        for number, handler in earlier.items():
            signal.signal(number, handler)
