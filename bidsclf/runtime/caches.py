"""Where compiled kernels and the font list are kept, on machines with or without a home."""

import os
import shutil
import stat
from contextlib import suppress
from functools import cache
from pathlib import Path

# Filled when the container image is built. It lies inside the package, so it deserves the same trust as the code.
PRECOMPILED = Path(__file__).with_name("precompiled")


def temporary_folder() -> Path | None:
    """A writable folder for scratch files. Unlike `tempfile`, never the working directory, which may be the input."""
    candidates = (os.environ.get("TMPDIR", ""), "/tmp", "/var/tmp", "/dev/shm")
    return next((Path(folder) for folder in candidates if os.access(folder, os.W_OK | os.X_OK)), None)


@cache
def private_cache() -> Path | None:
    """A folder that only this user can write, since what it holds is executed. None if there can be none."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path raises with no home)
    has_home = Path(home).is_absolute() and os.access(Path(home).parent, os.X_OK)
    bases = (os.environ.get("NUMBA_CACHE_DIR", ""), home if has_home else "", str(temporary_folder() or ""))
    for base in filter(None, bases):
        folder = Path(base).resolve() / f"bidsclf-{os.geteuid()}"
        with suppress(OSError):
            if all(_is_safe_parent(parent) for parent in folder.parents if parent.exists()):
                for level in (*reversed(folder.parents), folder):
                    level.mkdir(mode=0o700, exist_ok=True)
                if _is_private(folder):
                    return folder
    return None


def _is_private(folder: Path) -> bool:
    status = folder.lstat()
    closed = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o022
    return closed and os.access(folder, os.W_OK) and all(map(_is_safe_parent, folder.parents))


def _is_safe_parent(folder: Path) -> bool:
    """Whether no other user can swap what lies in `folder`. In a user namespace, root is whoever owns `/`."""
    status = folder.lstat()
    trusted_owner = status.st_uid in (0, os.geteuid(), Path("/").stat().st_uid)
    return trusted_owner and (not status.st_mode & 0o022 or bool(status.st_mode & stat.S_ISVTX))


def keep_font_list() -> None:
    """Give Matplotlib a writable folder, so that it does not search for fonts in every job. Call before it loads."""
    folder = private_cache()
    if folder is None or os.access(os.environ.get("MPLCONFIGDIR", ""), os.W_OK):
        return
    os.environ["MPLCONFIGDIR"] = str(folder / "matplotlib")
    with suppress(OSError):
        shutil.copytree(PRECOMPILED / "matplotlib", folder / "matplotlib", copy_function=shutil.copyfile)
