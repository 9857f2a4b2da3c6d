"""A real server on SQLite, killed, run as several workers, and out of disk."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.deployment.traffic import GLOBAL, ROWS, Traffic, check, truth_of
from tests.store.support import sample_csv
from tests.support.server import Server, answer, finished, fit, refusal, upload, wait_for

DIE = "import os, signal; die = lambda *_: os.kill(os.getpid(), signal.SIGKILL)\n"
DIE_WHILE_FITTING = DIE + "import locallogit.jobs.tasks as tasks; tasks.fit_model = die"
DIE_WHILE_STORING = f"""{DIE}
from locallogit.store import blobs
write = blobs.write
blobs.write = lambda *arguments: die(write(*arguments))
"""
# Give the server a 64 MB disk of its own, which no other process sees.
ON_A_SMALL_DISK = """
import os, sys
if not os.path.ismount("disk"):
    os.mkdir("disk")
    script = 'mount -t tmpfs -o size=64m none disk && exec "$@"'
    os.execvp("unshare", ["unshare", "-rm", "sh", "-c", script, "sh", *sys.orig_argv])
"""
# Where mounting is not allowed: the folder counts as such a disk, and SQLite finds it full while `filler` is on it.
ON_A_PRETEND_DISK = """
import pathlib, shutil, types
from locallogit.store.sqlite import SQLite
disk = pathlib.Path("disk")
shutil.disk_usage = lambda _: types.SimpleNamespace(free=2**26 - sum(file.stat().st_size for file in disk.iterdir()))

def begin(self, connection, *, write, begin=SQLite.begin):
    connection.exec_driver_sql(f"PRAGMA max_page_count = {1 if (disk / 'filler').exists() else 2**20}")
    begin(self, connection, write=write)

SQLite.begin = begin
"""


def test_after_kill_9_all_that_was_acknowledged_answers_the_same(tmp_path):
    with Server(data_dir=tmp_path, job_lease_seconds=1) as server:
        traffic = Traffic(server.client)
        with traffic.running(traffic.grow, pause=0):
            for _ in range(2):
                traffic.wait_for_more()
                server.kill()
                server.start()
        traffic.audit()
        assert traffic.statuses[0]


def test_a_kill_before_the_commit_leaves_nothing_and_the_retry_works(tmp_path):
    request = {"content": sample_csv(rows=300_000), "headers": {"Idempotency-Key": "upload"}}
    with Server(data_dir=tmp_path, prelude=DIE_WHILE_STORING) as server, pytest.raises(httpx.TransportError):
        server.client.post("/v1/datasets", **request)
    with Server(data_dir=tmp_path) as server:
        assert answer(server.client.get("/v1/datasets"))["items"] == []
        assert answer(server.client.post("/v1/datasets", **request), 201)["rows"] == 300_000


def test_a_job_that_kills_its_worker_three_times_fails_and_the_service_lives(tmp_path):
    with Server(data_dir=tmp_path, job_threads=0) as server:
        request = {"dataset_id": upload(server.client, sample_csv()), **GLOBAL}
        job = answer(server.client.post("/v1/models", json=request, headers={"Prefer": "respond-async"}), 202)
    server = Server(data_dir=tmp_path, job_lease_seconds=1, prelude=DIE_WHILE_FITTING)
    for _ in range(3):
        assert server.launch().process.wait(60) == -9
    with server:
        job = finished(server.client, job["id"])
    assert (job["status"], job["attempts"]) == ("failed", 3)
    assert "worker died" in job["error"]["detail"]


def test_two_workers_share_one_sqlite_file(tmp_path):
    with Server(data_dir=tmp_path, workers=2) as server:
        wait_for(lambda: server.log().count("startup complete") == 2)
        # A new connection for each request, so that both workers get some.
        server.client.headers["Connection"] = "close"
        traffic = Traffic(server.client)
        with traffic.running(traffic.grow):
            traffic.wait_for_more(6)
        traffic.audit()
        assert traffic.statuses.keys() == {200, 201, 202}

        def answers(name):
            with ThreadPoolExecutor(4) as pool:
                asked = pool.map(
                    lambda _: server.client.post(f"/v1/models/{name}/predict", json={"rows": ROWS}), range(20)
                )
            return {response.json().get("model_id") for response in asked}

        old, new, *_ = traffic.studies[0].models
        traffic.send("PUT", "/v1/aliases/risk", json={"model_id": old})
        assert answers("risk") == {old}
        traffic.send("PUT", "/v1/aliases/risk?force=true", json={"model_id": new})
        traffic.send("DELETE", f"/v1/models/{old}", 204)
        time.sleep(2)
        assert (answers("risk"), answers(old)) == ({new}, {None})


def can_mount():
    with suppress(FileNotFoundError):
        command = ["unshare", "-rm", "mount", "-t", "tmpfs", "none", "/mnt"]
        return subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.parametrize("foreseen", [True, False], ids=["filled-by-uploads", "filled-by-another-program"])
def test_a_full_disk_gives_507_loses_nothing_and_recovers(foreseen):
    disk = ON_A_SMALL_DISK if can_mount() else ON_A_PRETEND_DISK
    blind = "from locallogit.store.sqlite import SQLiteFolder; del SQLiteFolder.require_room"
    with Server(data_dir="disk", cache_bytes=0, prelude=disk + ("" if foreseen else blind)) as server:
        client, content = server.client, sample_csv(rows=200_000)
        datasets = [upload(client, content)]
        model = fit(client, datasets[0], **GLOBAL)
        filler = Path(f"/proc/{server.pid}/cwd" if disk == ON_A_SMALL_DISK else server.folder, "disk/filler")
        if not foreseen:
            with suppress(OSError):  # once the disk is full
                filler.write_bytes(bytes(2**26))
        while (response := client.post("/v1/datasets", content=content)).is_success and len(datasets) < 20:
            datasets.append(response.json()["id"])
        refusal(response, 507, "storage_full")
        assert {item["id"] for item in answer(client.get("/v1/datasets"))["items"]} == set(datasets)
        check(answer(client.post(f"/v1/models/{model}/predict", json={"rows": ROWS})), truth_of(content)["global"])

        if foreseen:
            assert [client.delete(f"/v1/datasets/{id}").status_code for id in datasets[-2:]] == [204, 204]
        else:
            filler.unlink()
        upload(client, content)
