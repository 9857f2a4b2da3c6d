"""Run the black-box cases in ../shared/acceptance against a new server."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.server import Server

CHECK = Path(__file__).parents[2] / "shared" / "acceptance" / "check.py"

if __name__ == "__main__":
    if not CHECK.exists():
        sys.exit(f"The acceptance cases are not at {CHECK.parent}.")
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
        sys.exit(subprocess.run([sys.executable, CHECK, server.url, *sys.argv[1:]]).returncode)
