"""A real server on a small disk that something else has filled."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.store.support import QUERIES, sample_csv
from tests.support.server import Server, answer, fit, refusal, upload

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="mounts a disk in a namespace")


@pytest.fixture
def disk(tmp_path):
    """Settings that put a server's data on 48 MB of memory, and the file that is to fill them."""
    mount = 'mount -t tmpfs -o size=48m none "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("this user may not make a namespace")
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield {"launcher": enter, "data_dir": tmp_path / "data"}, Path(f"/proc/{holder.pid}/root{tmp_path}/filler")


def fill(filler):
    with suppress(OSError):
        filler.write_bytes(bytes(48 * 2**20))


@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_it_starts_and_predicts_and_stores_again_once_there_is_room(disk, end):
    settings, filler = disk
    with Server(**settings) as server:
        model = fit(server.client, upload(server.client, sample_csv()), "y ~ x + group")
        before = answer(server.client.post(f"/v1/models/{model}/predict", json={"rows": QUERIES}))
        end(server)
        fill(filler)
        server.start()
        assert answer(server.client.post(f"/v1/models/{model}/predict", json={"rows": QUERIES})) == before
        refusal(server.client.post("/v1/datasets", content=sample_csv()), 507, "storage_full")
        filler.unlink()
        upload(server.client, sample_csv())


def test_a_first_start_names_the_full_disk(disk):
    settings, filler = disk
    fill(filler)
    server = Server(**settings).launch()
    assert server.process.wait(60) == 1
    assert "its disk is full" in " ".join(server.log().split())
    assert "can write to" not in server.log()
