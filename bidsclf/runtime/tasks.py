"""The unit of parallel work, and its one way through joblib."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed

from bidsclf.runtime.failures import MEMORY_ADVICE, Failure

Outcome = tuple[int, Any]


@dataclass(frozen=True, eq=False)
class Task:
    """Its outcome carries its index, since tasks finish in any order."""

    function: Callable[[Any], Any]
    index: int
    item: Any

    def __call__(self) -> Outcome:
        return self.index, self.function(self.item)

    def lost(self) -> Outcome:
        return self.index, Failure(f"Its worker died at every try, most likely for lack of memory. {MEMORY_ADVICE}")


def as_finished(tasks: Iterable[Task], **options: Any) -> Iterator[Outcome]:
    return Parallel(return_as="generator_unordered", batch_size=1, **options)(delayed(task)() for task in tasks)
