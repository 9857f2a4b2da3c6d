"""Each way to install, followed to a first answer. Slow and in need of a package index, so only .ci/run runs these."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.server import answer, free_port, wait_for

ROOT = Path(__file__).parents[2]
KEY = "a-key-for-this-test"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@contextmanager
def serving(command, folder, **variables):
    port = free_port()
    environment = os.environ | variables | {"LOCALLOGIT_PORT": str(port), "LOCALLOGIT_API_KEY": KEY}
    process = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True)
    headers = {"Authorization": f"Bearer {KEY}"}
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False) as client:

            def is_up():
                assert process.poll() is None
                with suppress(httpx.TransportError):
                    return client.get("/health").is_success

            wait_for(is_up, 900)
            yield client, environment
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


def assert_serves_everything(client):
    for model in ("pima-global", "pima-local"):
        found = answer(client.post(f"/v1/models/{model}/predict", json={"rows": [{"age": 45, "bmi": 27}]}))
        assert 0.3 < found["predictions"][0]["probability"] < 0.5
    for path in ("/", "/docs", "/v1/models/pima-local/plots/effect.png?vary=age"):
        assert client.get(path).status_code == 200


def assert_has_the_licences_of_its_data(folder):
    notice = (folder / "NOTICE.txt").read_text()
    assert {file.name for file in folder.iterdir() if file.suffix == ".csv"} == set(re.findall(r"\w+\.csv", notice))
    for name in ("GPL-2.txt", "LGPL-2.txt"):
        assert name in notice and "END OF TERMS AND CONDITIONS" in (folder / name).read_text()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_serves_from_outside_the_checkout(source, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, package = tmp_path / "venv/bin/pip", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
        assert_has_the_licences_of_its_data(zipfile.Path(package, "locallogit/example/"))
    run(pip, "install", "--quiet", "--constraint", ROOT / "constraints.txt", package)
    with serving([tmp_path / "venv/bin/locallogit", "serve", "--demo"], tmp_path) as (client, _):
        assert_serves_everything(client)


def test_make_run_serves_from_a_new_clone_and_leaves_it_clean(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path)
    with serving(["make", "run"], tmp_path) as (client, _):
        assert_serves_everything(client)
    assert run("git", "status", "--porcelain", cwd=tmp_path) == ""


def test_the_dockerfiles_commands_install_start_and_report_health(tmp_path):
    """Without a Docker engine: its own COPY, RUN, ENV and CMD lines, with its folders moved under a scratch one."""
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    text = re.sub(r"(/opt/locallogit|/data)\b", lambda folder: f"{tmp_path}{folder[0]}", text)
    build, final = (re.findall(r"^([A-Z]+) (.*)", stage, re.MULTILINE) for stage in text.split("FROM ")[1:])
    python, source = Path(os.environ.get("IMAGE_PYTHON", sys.executable)), tmp_path / "source"
    source.mkdir()
    for instruction, arguments in build:
        if instruction == "COPY":
            *names, target = arguments.split()
            for name in names:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / target)
        elif instruction == "RUN":
            run("sh", "-c", arguments, cwd=source, env=os.environ | {"PATH": f"{python.parent}:/usr/bin:/bin"})
    shutil.rmtree(source)

    image = dict(final)
    assert image["USER"] not in ("0", "root")
    variables = dict(pair.split("=") for pair in shlex.split(image["ENV"].replace("$PATH", "/usr/bin:/bin")))
    command = json.loads(image["ENTRYPOINT"]) + json.loads(image["CMD"])
    keyless = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert keyless.returncode and "LOCALLOGIT_API_KEY" in keyless.stderr

    health_check = json.loads(image["HEALTHCHECK"].split("CMD")[1])
    with serving(command, tmp_path, **variables, LOCALLOGIT_DEMO="true") as (client, environment):
        assert_serves_everything(client)
        run(*health_check, env=environment)
    assert subprocess.run(health_check, env=environment, capture_output=True).returncode
    assert any(Path(image["VOLUME"]).iterdir())


@pytest.mark.parametrize("path", [ROOT / "docker-compose.yml", ROOT / "docs/replicas/docker-compose.yml"], ids=str)
def test_a_compose_file_needs_its_secrets_and_publishes_only_on_loopback(path):
    command = ["docker-compose", "--file", path, "config", "--format", "json"]
    bare = {"PATH": os.environ["PATH"]}
    assert subprocess.run(command, env=bare, capture_output=True).returncode
    secrets = dict.fromkeys(re.findall(r"\$\{(\w+):\?", path.read_text()), KEY)
    assert "LOCALLOGIT_API_KEY" in secrets
    services = json.loads(run(*command, env=bare | secrets))["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
