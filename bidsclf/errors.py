"""Faults that a user can mend. Each message names the file, the cause and the remedy."""


class BidsclfError(Exception):
    """Shown without a traceback; the command ends with `exit_code`."""

    exit_code = 1


class UsageError(BidsclfError):
    """The options or settings are wrong."""

    exit_code = 64


class DataError(BidsclfError):
    """The input is there but cannot be used."""

    exit_code = 65


class MissingInputError(BidsclfError):
    """The input is absent or unreadable."""

    exit_code = 66


class OutputError(BidsclfError):
    """The output cannot be written."""

    exit_code = 73
