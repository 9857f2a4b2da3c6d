import re
from pathlib import Path

import pytest

from locallogit.errors import Refusal
from locallogit.settings import Settings, load_settings

URL = "postgresql://user:hunter2@127.0.0.1/risk"


def test_every_setting_is_documented_with_its_default():
    page = (Path(__file__).parents[2] / "docs/settings.md").read_text()
    documented = dict(re.findall(r"^\| `LOCALLOGIT_(\w+)` \| (.*?) \|", page, re.MULTILINE))
    assert documented.keys() == {name.upper() for name in Settings.model_fields}
    for name, field in Settings.model_fields.items():
        written = documented[name.upper()]
        if field.default is None:
            assert written == "none"
        else:
            assert getattr(Settings(**{name: written.split("`")[1]}), name) == field.default


def test_arguments_win_over_the_environment(monkeypatch):
    monkeypatch.setenv("LOCALLOGIT_PORT", "9001")
    monkeypatch.setenv("LOCALLOGIT_MAX_COLUMNS", "7")
    monkeypatch.setenv("LOCALLOGIT_LOG_LEVEL", "DEBUG")
    settings = load_settings(port=9002)
    assert (settings.port, settings.max_columns, settings.log_level) == (9002, 7, "debug")


def test_sizes_may_have_a_unit(monkeypatch):
    monkeypatch.setenv("LOCALLOGIT_CACHE_BYTES", "512MiB")
    assert load_settings(max_upload_bytes="2 GB").model_dump(include={"cache_bytes", "max_upload_bytes"}) == {
        "cache_bytes": 2**29,
        "max_upload_bytes": 2 * 10**9,
    }


def test_a_worker_process_gets_the_same_settings(monkeypatch):
    settings = Settings(workers=3, api_key="secret", database_url=URL, demo=True, job_lease_seconds=2.5)
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    assert Settings().model_dump() == settings.model_dump()


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1", "localhost"])
def test_loopback_needs_no_key(host):
    assert load_settings(host=host).api_key is None


@pytest.mark.parametrize(
    ("given", "named"),
    [
        *(({"host": host}, "API_KEY") for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example")),
        ({"host": "0.0.0.0", "api_key": ""}, "API_KEY"),
        ({"host": "0.0.0.0", "api_key": " \n"}, "API_KEY"),
        ({"predict_key": "hunter2"}, "API_KEY"),
        ({"predict_key": "hunter2", "api_key": "hunter2"}, "differ"),
        ({"api_key": "hunter2é"}, "ASCII"),
        ({"in_memory": True, "workers": 2}, "only one"),
        ({"in_memory": True, "database_url": URL}, "DATABASE_URL"),
        ({"max_storage_bytes": 10**9, "database_url": URL}, "MAX_STORAGE_BYTES"),
        ({"database_url": "mysql://user:hunter2@127.0.0.1/risk"}, "postgresql://"),
        ({"port": "eighty"}, "LOCALLOGIT_PORT"),
        ({"cache_bytes": "plenty"}, "LOCALLOGIT_CACHE_BYTES"),
    ],
)
def test_bad_settings_are_named_and_secrets_are_not(given, named):
    with pytest.raises(Refusal) as caught:
        load_settings(**given)
    assert named in caught.value.detail
    assert "hunter2" not in caught.value.detail


def test_a_misspelt_variable_is_not_ignored(monkeypatch):
    monkeypatch.setenv("LOCALLOGIT_APIKEY", "hunter2")
    with pytest.raises(Refusal, match=r"LOCALLOGIT_APIKEY.*LOCALLOGIT_API_KEY"):
        load_settings()


def test_variables_of_other_programs_are_left_alone(monkeypatch):
    for name in ("URL", "SERVICE_HOST", "SERVICE_PORT", "PORT_8000_TCP", "PORT_8000_TCP_PORT"):
        monkeypatch.setenv(f"LOCALLOGIT_{name}", "1")
    assert load_settings().port == 8000


def test_secrets_stay_out_of_a_printed_settings():
    assert "hunter2" not in repr(Settings(api_key="hunter2", predict_key="hunter22", database_url=URL))
