"""Any fault as a sentence and an exit code."""

import errno
from dataclasses import dataclass

from bidsclf.errors import BidsclfError, MissingInputError, OutputError

MEMORY_ADVICE = "Ask for more memory, or lower --nprocs or --mem so that less runs at once."

_INTERNAL_ERROR = 70
_WRITE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)


@dataclass(frozen=True)
class Failure:
    message: str
    exit_code: int = 1

    @classmethod
    def from_error(cls, error: Exception) -> "Failure":
        if isinstance(error, BidsclfError):
            return cls(str(error), error.exit_code)
        if isinstance(error, MemoryError):
            return cls(f"Out of memory. {MEMORY_ADVICE}")
        if isinstance(error, OSError) and error.errno in _WRITE_FAULTS:
            cause = f"{error.filename or 'A file'} cannot be written: {error.strerror}."
            return cls(f"{cause} Make room in the output and temporary folders.", OutputError.exit_code)
        if isinstance(error, OSError) and error.filename:
            cause = f"{error.filename}: {error.strerror}."
            return cls(f"{cause} Check the path and its permissions.", MissingInputError.exit_code)
        advice = "This is a fault in bidsclf. Please report it, with what --nprocs 1 --verbose prints."
        return cls(f"Unexpected {type(error).__name__}: {error}. {advice}", _INTERNAL_ERROR)
