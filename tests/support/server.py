"""A real server in a process of its own, and short ways to fill it."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx


def free_port():
    """A port stays free until its server has started, so each of pytest-xdist's workers takes a share of its own."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    while True:
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            port = listener.getsockname()[1]
        if port // 2 % workers == worker % workers:  # Linux offers only odd ones
            return port


def wait_for(condition, seconds=30):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


class Server:
    """`locallogit serve`, with any setting as a keyword. It is in memory unless given somewhere to store.

    `client` sends the API key, if there is one. `prelude` is Python to run in the process first, and
    `launcher` a command that runs the process.
    """

    def __init__(self, *, prelude="", launcher=(), **settings):
        if not {"data_dir", "database_url", "models"} & settings.keys():
            settings.setdefault("in_memory", True)
        self.port = settings.setdefault("port", free_port())
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = settings
        self.client = self.client_with(settings.get("api_key"))
        self.process = None
        self._command = [
            *launcher,
            sys.executable,
            "-c",
            f"{prelude}\nfrom locallogit.cli import main; main()",
            "serve",
        ]
        self._folder = tempfile.TemporaryDirectory(prefix="locallogit-test-")
        self.folder = Path(self._folder.name)  # its working and temporary folder

    def client_with(self, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    @property
    def pid(self):
        return self.process.pid

    def launch(self):
        """Start the process without waiting for it."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("LOCALLOGIT_")}
        environment |= {f"LOCALLOGIT_{name.upper()}": str(value) for name, value in self.settings.items()}
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                env=environment | {"TMPDIR": str(self.folder)},
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def start(self):
        self.launch()
        try:
            wait_for(self._answers, 60)
        except BaseException:
            self.kill()
            raise
        return self

    def _answers(self):
        assert self.process.poll() is None, f"the server stopped:\n{self.log()}"
        with suppress(httpx.TransportError):
            return self.client.get("/health").is_success
        return False

    def stop(self):
        """Ask it to stop, and give its exit code."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        except subprocess.TimeoutExpired:
            self.kill()
            raise

    def kill(self):
        """kill -9, of the workers too."""
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.client.close()
        if self.process.poll() is None:
            self.stop()
        self._folder.cleanup()


def cap_memory(server, most=4 * 2**30):
    """Where the system can cap another process."""
    if sys.platform == "linux":
        import resource

        resource.prlimit(server.pid, resource.RLIMIT_DATA, (most, most))


def answer(response, status=200):
    """The JSON of a response, which must have this status."""
    assert response.status_code == status, f"{response.status_code}: {response.text[:500]}"
    return response.json()


def refusal(response, status, code):
    """The problem in a response, which must have this status and code."""
    problem = answer(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (problem["code"], problem["status"]) == (code, status), problem
    assert problem["type"] and problem["title"] and problem["detail"]
    return problem


def upload(client, content, **options):
    return answer(client.post("/v1/datasets", content=content, params=options), 201)["id"]


def fit(client, dataset_id, formula, **options):
    return answer(client.post("/v1/models", json={"dataset_id": dataset_id, "formula": formula, **options}), 201)["id"]


def finished(client, job_id):
    """The job, once it has ended."""

    def ended():
        job = answer(client.get(f"/v1/jobs/{job_id}"))
        return job["status"] not in ("queued", "running") and job

    return wait_for(ended, 60)
