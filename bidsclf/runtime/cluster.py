"""A Dask cluster as a joblib backend.

joblib's own Dask backend waits for ever on a task that keeps killing its worker, and scatters arguments, which are
then lost with the worker that held them. This one sends each task whole, so the scheduler can run it again elsewhere.
"""

import logging
from collections.abc import Callable, Iterator
from typing import Any

from joblib import ParallelBackendBase
from threadpoolctl import threadpool_limits

from bidsclf import __version__
from bidsclf.errors import UsageError
from bidsclf.runtime.tasks import Outcome, Task, as_finished

try:
    import distributed
except ImportError:
    raise UsageError('--scheduler needs Dask. Install bidsclf with its extra: pip install ".[dask]"') from None

logger = logging.getLogger(__name__)


def on_cluster(tasks: list[Task], address: str) -> Iterator[Outcome]:
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(
            f"--scheduler {address}: no Dask scheduler answers there ({error}). "
            "Start one with `dask scheduler` and give the address that it prints."
        ) from None
    with client:
        if not client.nthreads():
            logger.warning("The scheduler at %s has no workers yet. Waiting for one.", address)
        yield from as_finished(tasks, n_jobs=-1, backend=_Backend(client), pre_dispatch="all")


class _Backend(ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, client: distributed.Client) -> None:
        super().__init__(nesting_level=0)
        self.client = client
        self.batches: dict[distributed.Future, Any] = {}

    def effective_n_jobs(self, n_jobs: int) -> int:
        # With 1, joblib would run the tasks here instead.
        return max(2, sum(self.client.nthreads().values()))

    def submit(self, func: Callable[[], Any], callback: Callable[[Any], None]) -> distributed.Future:
        future = self.client.submit(_on_worker, func, __version__, pure=False)
        self.batches[future] = func
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: distributed.Future) -> Any:
        batch = self.batches.pop(future)
        try:
            return future.result()
        except distributed.KilledWorker:
            return [task.lost() for task, _, _ in batch.items]

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self.client.cancel(list(self.batches))


def _on_worker(batch: Callable[[], Any], version: str) -> Any:
    if version != __version__:
        raise UsageError(
            f"A Dask worker has bidsclf {__version__} and this command {version}. Install the same on both."
        )
    threadpool_limits(1)
    return batch()
