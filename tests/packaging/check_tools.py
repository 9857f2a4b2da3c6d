"""Other people's clients against the demo, each in its own environment. Only .ci/run runs these."""

import os
import re
import subprocess

import pytest

from tests.packaging.environments import ROOT, environment
from tests.support.server import Server

KEY = "a-key-for-this-test"


@pytest.fixture
def demo():
    with Server(demo=True, api_key=KEY) as server:
        yield server


def run_script(programs, name, demo, folder):
    variables = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{folder}", "NO_PROXY": "127.0.0.1"}
    subprocess.run([programs / "python", "-m", f"tests.packaging.{name}", demo.url, KEY], env=variables, check=True)


def test_kserves_client(demo, tmp_path):
    run_script(environment(tmp_path / "venv", "kserve==0.21.0"), "with_kserve", demo, tmp_path)


def test_a_client_from_openapi_python_client(demo, tmp_path):
    programs = environment(tmp_path / "venv", "openapi-python-client==0.29.1")
    (tmp_path / "openapi.json").write_bytes(demo.client.get("/openapi.json").content)
    command = [
        "openapi-python-client",
        "generate",
        "--path",
        "openapi.json",
        "--meta",
        "none",
        "--output-path",
        "generated",
    ]
    done = subprocess.run(
        command, cwd=tmp_path, env={"PATH": str(programs)}, capture_output=True, text=True, check=True
    )
    warned = re.findall(r"^(?:WARNING|ERROR).*\n\n(.*)", done.stdout + done.stderr, re.MULTILINE)
    assert [text for text in warned if "text/csv" not in text and "image/png" not in text] == []  # as api.md says
    run_script(programs, "with_generated_client", demo, tmp_path)
