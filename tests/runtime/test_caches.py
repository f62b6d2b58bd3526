import os
import subprocess
import sys

import pytest

from bidsclf.runtime.caches import private_cache

HEADER = "from bidsclf.runtime.compiled import kernel\n"
OUTER = HEADER + "from inner import step\n@kernel\ndef twice(x):\n    return step(step(x))\n"
INNER = HEADER + "@kernel\ndef step(x):\n    return x + {}\n"


@pytest.fixture
def call(tmp_path):
    """Runs a kernel in a new process with no home, and gives its result and whether it had to be compiled."""
    (tmp_path / "outer.py").write_text(OUTER)
    (tmp_path / "inner.py").write_text(INNER.format(1))
    kept = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}

    def run(before=""):
        program = f"{before}\nfrom outer import twice\nprint(twice(0), len(twice.stats.cache_misses))"
        environment = kept | {"HOME": os.devnull, "TMPDIR": str(tmp_path)}
        output = subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path, env=environment)
        return tuple(map(int, output.split()))

    return run


def test_kernels_are_kept_without_a_home_until_a_kernel_that_they_call_changes(call, tmp_path):
    assert [call(), call()] == [(2, 1), (2, 0)]
    (tmp_path / "inner.py").write_text(INNER.format(5))
    assert call() == (10, 1)


def test_precompiled_kernels_are_read_though_nothing_can_be_written(call, tmp_path):
    (tmp_path / "shipped").mkdir()
    shipped = "import pathlib, bidsclf.runtime.caches as c; c.PRECOMPILED = pathlib.Path('shipped')"
    assert call(shipped) == (2, 1)
    (tmp_path / f"bidsclf-{os.geteuid()}").replace(tmp_path / "shipped")
    os.utime(tmp_path / "outer.py", (0, 0))
    assert call(f"{shipped}; c.private_cache = lambda: None") == (2, 0)


def test_a_full_disk_or_a_damaged_file_only_costs_a_compilation(call, tmp_path):
    assert call("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))") == (2, 1)
    assert call() == (2, 1)
    for path in (tmp_path / f"bidsclf-{os.geteuid()}").iterdir():
        path.write_bytes(path.read_bytes()[:500])
    assert call() == (2, 1)


@pytest.mark.parametrize("flaw", ["open parent", "open folder", "link", None])
def test_the_cache_is_never_where_another_user_can_write(tmp_path, monkeypatch, flaw):
    offered, home = (tmp_path / name / f"bidsclf-{os.geteuid()}" for name in ("offered", "home"))
    offered.parent.mkdir(mode=0o755)
    if flaw == "open parent":
        offered.parent.chmod(0o777)
    elif flaw == "open folder":
        offered.mkdir()
        offered.chmod(0o770)
    elif flaw == "link":
        offered.symlink_to(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(offered.parent))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home.parent))
    chosen = private_cache.__wrapped__()
    assert chosen == (home if flaw else offered)
    assert chosen.stat().st_mode & 0o777 == 0o700
