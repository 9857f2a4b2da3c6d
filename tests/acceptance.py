"""Run the black-box cases in ../shared/acceptance against a new server. Arguments pick groups or cases by name."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.server import Server

SUITES = ["cases", "faults", "additive", "decisions"]
FOLDER = Path(__file__).parents[2] / "shared" / "acceptance"


def holds_any(suite: Path, wanted: list[str]) -> bool:
    cases = json.loads(suite.read_text(encoding="utf-8"))
    return not wanted or any({case["group"], case["name"]} & set(wanted) for case in cases)


def passes(suite: Path, url: str, wanted: list[str]) -> bool:
    print(suite.name, flush=True)
    return subprocess.run([sys.executable, FOLDER / "check.py", url, *wanted, "--cases", suite]).returncode == 0


if __name__ == "__main__":
    if not FOLDER.exists():
        sys.exit(f"The acceptance cases are not at {FOLDER}.")
    wanted = sys.argv[1:]
    suites = [suite for name in SUITES if holds_any(suite := FOLDER / f"{name}.json", wanted)]
    if not suites:
        sys.exit(f"No group or case is named {' or '.join(wanted)}.")
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
        results = [passes(suite, server.url, wanted) for suite in suites]
    sys.exit(0 if all(results) else 1)
