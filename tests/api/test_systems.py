"""What differs between machines: a container's CPU limit, and the ways of Windows, each played by a stand-in."""

import json
import subprocess
import sys

import pytest

from locallogit.api.metrics import SHARED_FOLDER_VARIABLE, Metrics
from tests.support.server import Server

IN_A_CONTAINER = """
import builtins, io, json, os, sys
files, opened, exists = json.loads(sys.argv[1]), open, os.path.exists
builtins.open = lambda path, *a, **k: io.StringIO(files[path]) if path in files else opened(path, *a, **k)
os.path.exists = lambda path: path in files if str(path).startswith("/sys/fs/cgroup") else exists(path)
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: set(range(48))

from locallogit.api.app import create_app
from locallogit.settings import Settings
from locallogit.threads import CORES
create_app(Settings(in_memory=True))
import pyarrow
print(CORES, pyarrow.cpu_count())
"""


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 48),
    ],
)
def test_our_threads_and_arrows_follow_a_containers_cpu_limit(files, threads, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    files = json.dumps({f"/sys/fs/cgroup/{name}": text for name, text in files.items()})
    printed = subprocess.check_output([sys.executable, "-c", IN_A_CONTAINER, files], text=True)
    assert printed.split() == [str(threads)] * 2


def test_the_metrics_signal_no_worker_on_windows(monkeypatch, tmp_path):
    """There, signal 0 is Ctrl-C, and psutil asks the system in another way."""
    monkeypatch.setattr("os.kill", lambda *_: pytest.fail("a worker was sent Ctrl-C"))
    monkeypatch.setattr("psutil.pid_exists", lambda pid: pid == 101)
    metrics = Metrics()
    monkeypatch.setenv(SHARED_FOLDER_VARIABLE, str(tmp_path))
    for pid in (101, 102):
        (tmp_path / f"gauge_livesum_{pid}.db").write_bytes(bytes(64))
    metrics.render({}, {})
    assert [path.name for path in tmp_path.iterdir()] == ["gauge_livesum_101.db"]


def test_the_pages_files_keep_their_types_whatever_the_registry_says():
    registry = "import mimetypes\nfor end in '.js .css .html .svg'.split(): mimetypes.add_type('text/plain', end)"
    types = {
        "/": "text/html",
        "/static/main.js": "text/javascript",
        "/static/icon.svg": "image/svg+xml",
        "/static-offline-docs/swagger-ui-bundle.js": "text/javascript",
        "/static-offline-docs/swagger-ui.css": "text/css",
    }
    with Server(prelude=registry) as server:
        assert {path: server.client.get(path).headers["content-type"].split(";")[0] for path in types} == types
