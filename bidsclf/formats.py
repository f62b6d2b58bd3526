"""The format version that everything we store records."""

from pathlib import Path

from bidsclf import __version__
from bidsclf.errors import DataError

FORMAT_VERSION = 1


def check_format_version(found: object, source: Path) -> None:
    """Refuse what a newer bidsclf wrote, rather than misread it."""
    if type(found) is not int or found < 1:
        raise DataError(f"{source}: its format version is {found!r}, not a whole number from 1. Write the file again.")
    if found > FORMAT_VERSION:
        raise DataError(
            f"{source} has format version {found}, which is newer than the {FORMAT_VERSION} that bidsclf "
            f"{__version__} reads. Upgrade bidsclf."
        )
