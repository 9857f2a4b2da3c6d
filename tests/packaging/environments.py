"""Environments of a check's own, for versions that clash with our pins."""

import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]
EXTRAS = PROJECT["optional-dependencies"]


def lower_bounds(*extras):
    """By name, of the service's dependencies and those of the extras. None where there is no bound."""
    texts = PROJECT["dependencies"] + [text for extra in extras for text in EXTRAS[extra]]
    return {
        needed.name: next((Version(limit.version) for limit in needed.specifier if limit.operator == ">="), None)
        for needed in map(Requirement, texts)
    }


def uv(*arguments):
    return subprocess.check_output([sys.executable, "-m", "uv", "--quiet", *arguments], text=True, cwd=ROOT)


def environment(folder, *requirements):
    """Its folder of programs."""
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *requirements)
    return folder / "bin"
