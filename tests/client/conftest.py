import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from locallogit.cli import app


@pytest.fixture(autouse=True)
def no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("LOCALLOGIT_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def patients():
    random, rows = np.random.default_rng(7), 400
    frame = pd.DataFrame(
        {
            "age": random.integers(20, 80, rows),
            "sex": random.choice(["female", "male"], rows),
            "smoker": random.random(rows) < 0.3,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
        }
    )
    return frame.assign(ill=random.random(rows) < frame.age / 100)


@pytest.fixture(scope="session")
def model(service, patients):
    return service.fit(service.upload(patients), "ill ~ age + sex + smoker + seen")


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    """The command, in this process and in an empty folder. It must end with `exit_code`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCALLOGIT_URL", server.url)

    def invoke(*words, exit_code=0, input=None):
        result = CliRunner().invoke(app, list(map(str, words)), input=input, catch_exceptions=False)
        assert result.exit_code == exit_code, result.output
        return result

    return invoke


@pytest.fixture
def spawn(server):
    """The command, as a process of its own."""
    children = []

    def start(*words, **streams):
        environment = os.environ | {"LOCALLOGIT_URL": server.url, "TERM": "xterm"}
        children.append(subprocess.Popen([sys.executable, "-m", "locallogit", *words], env=environment, **streams))
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()
