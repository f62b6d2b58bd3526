"""One ordered map over scans or folds, on threads, processes or a Dask cluster."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from bidsclf.errors import BidsclfError, OutputError
from bidsclf.runtime.failures import Failure
from bidsclf.runtime.processes import on_processes
from bidsclf.runtime.progress import progress
from bidsclf.runtime.tasks import Outcome, Task, as_finished

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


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
        results = {}
        for index, result in self._run([Task(function, *entry) for entry in enumerate(items)], label, item_mb, threads):
            if isinstance(result, Failure):
                raise BidsclfError(f"{label or 'A step'} failed. {result.message}")
            results[index] = result
        return [results[index] for index in sorted(results)]

    def attempt(
        self, function: Callable[[Item], Result], items: Iterable[Item], label: str = "", *, item_mb: float = 0
    ) -> list[Result | Failure]:
        """Like `map` on processes, but an item that raises or loses its worker gives a `Failure`; the rest go on.

        Output that cannot be written is still raised.
        """
        if self.stop_on_failure:
            return list(self.map(function, items, label, item_mb=item_mb))
        tasks = [Task(partial(_guarded, function), *entry) for entry in enumerate(items)]
        results = dict(self._run(tasks, label, item_mb, threads=False))
        return [results[index] for index in sorted(results)]

    def _run(self, tasks: list[Task], label: str, item_mb: float, threads: bool) -> Iterator[Outcome]:
        width = min(self.count(item_mb), len(tasks))
        if not tasks:
            return
        if self.scheduler:
            from bidsclf.runtime.cluster import on_cluster

            outcomes = on_cluster(tasks, self.scheduler)
        elif threads or width == 1:
            outcomes = as_finished(tasks, n_jobs=width, backend="threading")
        else:
            outcomes = on_processes(tasks, width)
        with progress(label, len(tasks)) as advance:
            for outcome in outcomes:
                advance()
                yield outcome


def _guarded(function: Callable[[Item], Result], item: Item) -> Result | Failure:
    try:
        return function(item)
    except Exception as error:
        failure = Failure.from_error(error)
        if failure.exit_code == OutputError.exit_code:
            raise  # Every later item would be computed in vain.
        logger.debug("Where it arose:", exc_info=True)
        return failure
