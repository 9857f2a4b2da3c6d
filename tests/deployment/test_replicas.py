"""The topology of docs/replicas/, as local processes behind the same nginx configuration."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import yaml

from locallogit.settings import Settings
from tests.deployment.traffic import Traffic
from tests.support.postgres import require_program
from tests.support.server import Server, free_port, refusal, wait_for

RECIPE = Path(__file__).parents[2] / "docs/replicas"
KEY = "key-of-this-test"


@contextmanager
def nginx(folder, replica_ports):
    port = free_port()
    site = (RECIPE / "nginx.conf").read_text().replace("listen 8080", f"listen 127.0.0.1:{port}")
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
