"""Write requirements.txt: the newest versions that satisfy pyproject.toml. Run it on Linux with the image's Python."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RESOLVE = ["install", "--quiet", "--dry-run", "--ignore-installed", "--report", "-", f"{ROOT}[dask]"]

if __name__ == "__main__":
    report = json.loads(subprocess.check_output([sys.executable, "-m", "pip", *RESOLVE]))
    versions = {item["metadata"]["name"].lower(): item["metadata"]["version"] for item in report["install"]}
    pins = [f"{name}=={version}\n" for name, version in sorted(versions.items()) if name != "bidsclf"]
    (ROOT / "requirements.txt").write_text(
        "".join(["# The container image's packages. `make pins` writes this.\n", *pins])
    )
