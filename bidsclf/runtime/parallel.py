"""One ordered map over scans or folds, on threads, processes or a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from joblib import Parallel, delayed

from bidsclf.errors import BidsclfError
from bidsclf.runtime.progress import progress
from bidsclf.runtime.resources import OUT_OF_MEMORY

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = Callable[[], tuple[int, Any]]


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of an item that raised, or whose worker died."""

    message: str
    exit_code: int = 1


@dataclass(frozen=True)
class Workers:
    """The resources of a run. The default works through the items one by one in this process."""

    nprocs: int = 1
    mem_mb: int | None = None
    scheduler: str | None = None
    stop_on_failure: bool = False

    def count(self, item_mb: float = 0) -> int:
        """How many items that need `item_mb` each run at once on this machine."""
        fitting = int(self.mem_mb // item_mb) if self.mem_mb and item_mb else self.nprocs
        return max(1, min(self.nprocs, fitting))

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        label: str = "",
        *,
        item_mb: float = 0,
        threads: bool = False,
    ) -> list[Result]:
        """`function` of each item, in order; the first error is raised. `threads` suits work that frees the GIL."""
        tasks = {index: partial(_call, function, index, item) for index, item in enumerate(items)}
        results = {}
        for index, result in self._run(tasks, label, item_mb, threads):
            if isinstance(result, Failure):
                raise BidsclfError(f"{label or 'A step'} failed: {result.message}")
            results[index] = result
        return [results[index] for index in tasks]

    def attempt(
        self, function: Callable[[Item], Result], items: Iterable[Item], label: str = "", *, item_mb: float = 0
    ) -> list[Result | Failure]:
        """Like `map` on processes, but an item that raises or loses its worker gives a `Failure`; the rest go on."""
        if self.stop_on_failure:
            return list(self.map(function, items, label, item_mb=item_mb))
        tasks = {index: partial(_call_guarded, function, index, item) for index, item in enumerate(items)}
        results = dict(self._run(tasks, label, item_mb, threads=False))
        return [results[index] for index in tasks]

    def _run(self, tasks: Mapping[int, Task], label: str, item_mb: float, threads: bool) -> Iterator[tuple[int, Any]]:
        with progress(label, len(tasks)) as advance, self._pool(len(tasks), item_mb, threads) as pool:
            for outcome in _outlive_workers(pool, tasks):
                advance()
                yield outcome

    @contextmanager
    def _pool(self, n_tasks: int, item_mb: float, threads: bool) -> Iterator[Callable[[], Parallel]]:
        pool = partial(Parallel, return_as="generator_unordered", batch_size=1)
        if self.scheduler and n_tasks:
            from bidsclf.runtime.cluster import cluster_backend

            with cluster_backend(self.scheduler) as backend:
                yield partial(pool, n_jobs=-1, backend=backend, pre_dispatch="all")
        elif threads or n_tasks < 2 or self.count(item_mb) == 1:
            yield partial(pool, n_jobs=max(1, min(self.count(item_mb), n_tasks)), backend="threading")
        else:
            yield partial(pool, n_jobs=self.count(item_mb), initializer=_follow_parent, initargs=(os.getpid(),))


def _call(function: Callable[[Any], Any], index: int, item: Any) -> tuple[int, Any]:
    return index, function(item)


def _call_guarded(function: Callable[[Any], Any], index: int, item: Any) -> tuple[int, Any]:
    try:
        return index, function(item)
    except BidsclfError as error:
        return index, Failure(str(error), error.exit_code)
    except MemoryError:
        return index, Failure(f"Out of memory. {OUT_OF_MEMORY}")
    except Exception as error:
        logger.debug("An unexpected error", exc_info=True)
        return index, Failure(f"Unexpected {type(error).__name__}: {error}. --nprocs 1 --verbose shows where.")


def _outlive_workers(pool: Callable[[], Parallel], tasks: Mapping[int, Task]) -> Iterator[tuple[int, Any]]:
    """A dead worker takes the whole pool along. Give each task that was under way one more try, alone."""
    waiting = dict(tasks)
    under_way: dict[int, Task] = {}

    def hand_out() -> Iterator[Any]:
        for index in list(waiting):
            under_way[index] = waiting.pop(index)
            yield delayed(under_way[index])()

    while waiting:
        try:
            for index, result in pool()(hand_out()):
                del under_way[index]
                yield index, result
        except BrokenExecutor:
            logger.warning("A worker died, most likely for lack of memory. Its work is tried again, alone.")
            for index in sorted(under_way):
                yield _alone(pool, index, under_way.pop(index))


def _alone(pool: Callable[[], Parallel], index: int, task: Task) -> tuple[int, Any]:
    try:
        (outcome,) = pool()([delayed(task)()])
    except BrokenExecutor:
        return index, Failure(f"Its worker was killed twice, most likely for lack of memory. {OUT_OF_MEMORY}")
    return outcome


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it: an orphan would go on writing and holding locks."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
