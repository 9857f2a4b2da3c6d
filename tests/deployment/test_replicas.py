"""The topology of docs/replicas/, as local processes behind the same nginx configuration."""

import os
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml

from locallogit.client import Client, ServiceError
from locallogit.settings import Settings
from locallogit.store.backup import backup
from locallogit.store.opening import open_database
from tests.deployment.traffic import Traffic
from tests.store.support import sample_csv
from tests.support.postgres import require_program
from tests.support.server import Server, free_port, refusal, upload, wait_for

RECIPE = Path(__file__).parents[2] / "docs/replicas"
KEY = "key-of-this-test"


@contextmanager
def nginx(folder, replica_ports, read_timeout="10m"):
    port = free_port()
    site = (RECIPE / "nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
    site = site.replace("read_timeout 10m", f"read_timeout {read_timeout}")
    for number, replica_port in enumerate(replica_ports, 1):
        site = site.replace(f"replica{number}:8000", f"127.0.0.1:{replica_port}")
    buffers = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    user = "user root;" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(f"{user} daemon off; pid pid; events {{}} http {{ {buffers}\n{site} }}")
    command = [require_program("nginx", "/usr/sbin"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    headers = {"Authorization": f"Bearer {KEY}"}

    def listening():
        with suppress(httpx.TransportError):
            return client.get("/health")

    with (
        subprocess.Popen(command) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False) as client,
    ):
        try:
            wait_for(listening)
            yield client
        finally:
            process.terminate()


def test_killing_a_replica_and_restarting_postgres_lose_nothing(postgres, tmp_path):
    settings = {"database_url": postgres.new_database(), "api_key": KEY, "job_lease_seconds": 2}
    with Server(**settings) as first, Server(**settings) as second, nginx(tmp_path, [first.port, second.port]) as proxy:
        traffic = Traffic(proxy)
        with traffic.running(traffic.grow):
            traffic.wait_for_more()
            wait_for(lambda: "/v1/" in first.log() and "/v1/" in second.log())
            first.kill()
            traffic.wait_for_more()
            first.start()
            postgres.stop()
            try:
                wait_for(lambda: first.client.get("/ready").status_code == 503)
                assert first.client.get("/health").status_code == 200
            finally:
                postgres.start()
            traffic.wait_for_more()
            second.kill()
            traffic.wait_for_more()
        traffic.audit()
        assert traffic.statuses[503] and not traffic.statuses[0]


def test_with_no_replica_nginx_answers_as_the_service_would(tmp_path):
    with nginx(tmp_path, [free_port(), free_port()]) as proxy:
        response = proxy.get("/v1/models/risk/plots/effect.png")
    refusal(response, 503, "unavailable")
    assert response.headers["retry-after"]


def test_the_client_starts_a_fit_once_though_it_outlasts_the_proxy(tmp_path):
    slow_fits = """
import time, locallogit.jobs.tasks as tasks
tasks.FitTask.run = lambda *_, **__: print("fit started", flush=True) or time.sleep(1.5)
"""
    with Server(api_key=KEY, prelude=slow_fits) as replica, nginx(tmp_path, [replica.port] * 2, "1s") as proxy:
        dataset = upload(proxy, sample_csv())
        with Client(str(proxy.base_url), KEY) as client, pytest.raises(ServiceError) as caught:
            client.fit(dataset, "y ~ x")
        assert replica.log().count("fit started") == 1
    assert caught.value.code == "timed_out" and "respond-async" in caught.value.hint


def test_a_replica_that_accepts_no_connection_is_worth_retrying(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as deaf,
        socket.create_connection(deaf.getsockname()),  # takes its one place, so that others time out
        nginx(tmp_path, [deaf.getsockname()[1]] * 2) as proxy,
    ):
        time.sleep(3)  # until nginx tries it again
        response = proxy.post("/v1/models")
    refusal(response, 503, "unavailable")
    assert response.headers["retry-after"] and response.elapsed.total_seconds() >= 2


def test_replicas_behind_pgbouncer_in_transaction_mode(postgres, tmp_path):
    with postgres.pooled() as url:
        settings = {"database_url": url, "api_key": KEY}
        with Server(**settings) as first, Server(**settings) as last, nginx(tmp_path, [first.port, last.port]) as proxy:
            traffic = Traffic(proxy)
            with traffic.running(traffic.grow):
                traffic.wait_for_more()
                traffic.wait_for_more()
            traffic.audit()
            assert max(traffic.statuses) < 500, traffic.statuses
            assert backup(Settings(database_url=url), tmp_path / "copy.db")["datasets"] == len(traffic.studies)


def test_settings_hold_in_each_pooled_transaction_and_leave_nothing_to_the_next_user(postgres):
    shown = "SELECT current_setting('synchronous_commit'), current_setting('idle_in_transaction_session_timeout')"
    left = "SELECT name FROM pg_prepared_statements UNION SELECT mode FROM pg_locks WHERE locktype = 'advisory'"
    with postgres.pooled() as url, closing(open_database(Settings(database_url=url))) as database:
        for _ in range(12):
            with database.writing() as ours:
                assert ours.exec_driver_sql(shown).one() == ("on", "1min")
            with psycopg.connect(url, prepare_threshold=None) as other:
                assert other.execute(shown).fetchone() == ("off", "0")
                assert not other.execute(left).fetchall()


def test_the_compose_file_has_no_default_secret_and_publishes_only_nginx_on_loopback():
    services = yaml.safe_load((RECIPE / "docker-compose.yml").read_text())["services"]
    assert {name: service["ports"] for name, service in services.items() if "ports" in service} == {
        "nginx": ["127.0.0.1:8000:8080"]
    }
    assert services["replica1"] == services["replica2"]
    environment = services["replica1"]["environment"]
    assert environment["LOCALLOGIT_API_KEY"].startswith("${LOCALLOGIT_API_KEY:?")
    assert environment["PGPASSWORD"].startswith("${POSTGRES_PASSWORD:?")
    assert environment["PGPASSWORD"] == services["postgres"]["environment"]["POSTGRES_PASSWORD"]
    assert environment.keys() - {"PGPASSWORD"} <= Settings().environment().keys()
