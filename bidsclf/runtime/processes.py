"""Worker processes that may die without taking the run along, and that never outlive it."""

import logging
import multiprocessing.resource_tracker
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor

from joblib.externals.loky import process_executor
from joblib.externals.loky.backend import resource_tracker

from bidsclf.runtime.resources import collect_garbage_rarely
from bidsclf.runtime.tasks import Outcome, Task, as_finished

logger = logging.getLogger(__name__)


def on_processes(tasks: Iterable[Task], width: int) -> Iterator[Outcome]:
    """Run `width` tasks at once. A dead worker breaks the pool, so what was under way runs again, half as wide."""
    waiting = deque(tasks)
    under_way: dict[int, Task] = {}

    def hand_out(count: int) -> Iterator[Task]:
        for _ in range(count):
            task = waiting.popleft()
            under_way[task.index] = task
            yield task

    while waiting:
        try:
            for index, result in _start(hand_out(len(waiting) if width > 1 else 1), width):
                del under_way[index]
                yield index, result
        except BrokenExecutor:
            suspects = [under_way.pop(index) for index in list(under_way)]
            if width == 1:
                yield from (task.lost() for task in suspects)
            else:
                logger.warning("A worker died, most likely for lack of memory. Trying again with fewer at once.")
                yield from on_processes(suspects, width // 2)


def _start(tasks: Iterable[Task], width: int) -> Iterator[Outcome]:
    """Workers are born with Ctrl-C blocked, so that only the parent answers it."""
    # These would lift the block if they started under it.
    multiprocessing.resource_tracker.ensure_running()
    resource_tracker.ensure_running()
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        # With one job, joblib would run the task in this process, and die with it.
        return as_finished(tasks, n_jobs=max(width, 2), initializer=_set_up_worker, initargs=(os.getpid(),))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


def _set_up_worker(parent: int) -> None:
    collect_garbage_rarely()
    # With psutil, loky takes a scan that is larger than the first for a leak, and restarts the worker with a warning.
    process_executor._USE_PSUTIL = False
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """An orphan would go on writing, and holding locks."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
