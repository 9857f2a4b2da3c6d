import inspect
import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import typer
from pytest import approx

from locallogit.cli import app
from locallogit.cli.terminal import figure
from locallogit.client import Client
from locallogit.example import pima_csv
from locallogit.schemas.analyses import ANALYSES
from tests.support.server import Server, free_port, wait_for

COMMANDS = typer.main.get_command(app).commands
HOSTILE = "[red]a[/red]\x1b]0;title\x07\x9b2J\u202e:smile:"


@pytest.fixture
def pima(tmp_path):
    (tmp_path / "pima.csv").write_bytes(pima_csv())
    return "pima.csv"


def read_until(terminal, wanted=None):
    """What the terminal has been sent, up to `wanted` or to the end."""
    screen = b""
    with suppress(OSError):  # how Linux reports the end
        while wanted is None or wanted not in screen:
            assert select.select([terminal], [], [], 60)[0], screen
            if not (chunk := os.read(terminal, 65536)):
                break
            screen += chunk
    return screen.decode(errors="replace")


def test_from_a_file_to_a_risk_and_back_to_nothing(run, service):
    dataset = run("upload", "-", "-q", input=run("example").stdout_bytes).stdout.strip()
    assert re.search(r"type +category +0 +No, Yes", run("show", dataset).stdout)
    assert re.search(r"bp +0.04028 +0.01396", run("fit", dataset, "type ~ I(npreg > 0) + bp", "--alias", "bp").stdout)
    model = service.model("bp")
    (risk,) = service.predict(model, {"npreg": 1, "bp": 70}).predictions
    shown = f"{risk.probability:.4f}  {risk.conf_low:.4f} to {risk.conf_high:.4f}"
    assert shown in run("predict", "bp", "npreg=1", "bp=70").stdout
    assert re.search(r"0.6260 +0.2716 to 1.470", run("coefficients", "bp").stdout)
    assert re.search(r"(?s)brier +0.2136.*125 +60.*7 +8", run("evaluate", "bp", "--in-sample", "--by", "npreg").stdout)
    assert re.search(rf"{model.id} +global +200 +bp", run("list").stdout)
    assert "or --cascade to delete them too" in run("delete", dataset, exit_code=1).stderr
    run("delete", "bp")
    assert service.model(model.id) == model
    run("delete", model.id, dataset)
    assert dataset not in run("list", "datasets", "-q").stdout.split()


def test_the_alias_is_set_even_if_nobody_reads_the_output(server, client, pima_id):
    unread, output = os.pipe()
    os.close(unread)
    words = ["fit", pima_id, "type ~ age", "--alias", "unread", "--url", server.url]
    with os.fdopen(output, "wb") as stdout:
        result = subprocess.run([sys.executable, "-m", "locallogit", *words], stdout=stdout, stderr=subprocess.PIPE)
    assert result.stderr == b""
    assert client.delete("/v1/models/unread?force=true").status_code == 204


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported(run, pima, tmp_path):
    (tmp_path / "risks.csv").symlink_to("/dev/full")
    assert "No space left" in run("predict", "pima-global", pima, "-o", "risks.csv", exit_code=1).stderr


def test_json_is_the_services_answer(run, client):
    assert json.loads(run("show", "pima-local", "--json").stdout) == client.get("/v1/models/pima-local").json()
    assert json.loads(run("list", "aliases", "--json").stdout) == client.get("/v1/aliases").json()["items"]
    answer = client.post("/v1/models/pima-local/predict", json={"rows": [{"age": 45, "bmi": 27}], "conf_level": 0.8})
    assert (
        json.loads(run("predict", "pima-local", "age=45", "bmi=27", "--conf-level", "0.8", "--json").stdout)
        == answer.json()
    )


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--bandwidth age:20,bmi:1e1 --degree 0", {"kind": "local", "bandwidth": {"age": 20, "bmi": 10}, "degree": 0}),
        ("--span 0.8 --scale age:2 --kernel tricube", {"span": 0.8, "kernel": "tricube"}),
        ("--bandwidth 20 --smooth age", {"bandwidth": {"age": 20}, "smooth": ["age"]}),
        ("--penalty ridge:2 --event No", {"penalty": {"ridge": 2}, "event": "No"}),
        ("--weights glu:sampling --name n", {"weights": {"column": "glu", "type": "sampling"}, "name": "n"}),
    ],
)
def test_fit_options(run, pima_id, options, expected):
    model_id = run("fit", pima_id, "type ~ age + bmi", *options.split(), "-q").stdout.strip()
    assert json.loads(run("show", model_id, "--json").stdout).items() >= expected.items()
    assert re.search(r"age +number +21 to 64", run("show", model_id).stdout)


def test_a_repeated_window_is_chosen_among(run, pima_id):
    shown = run(
        "fit", pima_id, "type ~ age", "--span", "0.5", "--span", "1", "--criterion", "brier", "--folds", "3"
    ).stdout
    assert re.search(r"Chose .* candidates.*\nCross-validated brier 0\.", shown) and "window  " not in shown
    shown = run("show", shown.split()[1].rstrip(":")).stdout
    assert re.search(r"window +brier\nspan 0.5 .*\nspan 1 .*\nglobal", shown) and shown.count("chosen") == 1


def test_a_ridge_that_chooses_itself_is_shown(run, pima_id):
    assert re.search(r"penalty ridge \d", run("fit", pima_id, "type ~ .", "--penalty", "ridge:auto").stdout)


def test_kept_columns_and_contributions_are_shown(run):
    shown = run("predict", "pima-global", "id=007", "age=45", "bmi=27", "--keep", "id", "--explain").stdout
    assert re.search(r"1 +007 +0\.", shown) and re.search(r"\(baseline\) +-0\.\d+\n +1 +age +\+0\.", shown)


@pytest.mark.parametrize("command", ["upload", "fit", "predict", "plot", *ANALYSES])
def test_every_option_of_the_client_has_its_flag(command):
    parameters = inspect.signature(getattr(Client, command)).parameters.values()
    keywords = {each.name for each in parameters if each.kind is each.KEYWORD_ONLY}
    assert keywords - {each.name for each in COMMANDS[command].params} <= {"dataset_id", "selection", "progress"}


def test_an_analysis_with_no_view_of_its_own_is_shown_as_a_table(run, service):
    shown = run("effects", "pima-global", "--vary", "age", "--at", "bmi:27", "--points", "2").stdout
    (risk,) = service.predict("pima-global", {"age": 62, "bmi": 27}).predictions
    assert "event: Yes" in shown and re.search(r"inputs.age +inputs.bmi +probability +conf_low", shown)
    assert re.search(rf"62 +27 +{risk.probability:.4f} +{risk.conf_low:.4f}", shown)
    assert re.search(
        r"(?s)method: likelihood_ratio.*term +df +statistic +p_value\nage +1", run("tests", "pima-global").stdout
    )
    assert len(run("residuals", "pima-global", "--type", "pearson").stdout.splitlines()) == 201


@pytest.mark.parametrize("window", ["age:20,bmi:10", '{"age": 20, "bmi": 10}'])
def test_an_object_is_given_as_pairs_or_as_json(run, service, window):
    shown = run("effects", "pima-local", "--vary", "age", "--points", "2", "--bandwidth", window, "--json").stdout
    expected = service.effects("pima-local", "age", points=2, bandwidth={"age": 20, "bmi": 10})
    assert json.loads(shown) == expected.model_dump(mode="json")


def test_the_manual_names_every_command():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"| `{name}" not in manual] == []


def test_files_out(run, pima, service):
    expected = [each.probability for each in service.predict("pima-global", pima).predictions]
    for name, read in (("risks.csv", pd.read_csv), ("risks.parquet", pd.read_parquet)):
        run("predict", "pima-global", pima, "-o", name)
        assert read(name).probability.tolist() == approx(expected)
    assert run("predict", "pima-global", "-", "--csv", input=pima_csv()).stdout_bytes == Path("risks.csv").read_bytes()
    assert len(run("predict", "pima-global", pima).stdout.splitlines()) == 201
    run("plot", "pima-global", "roc", "--on", pima, "-o", "roc.png")
    run("plot", "pima-global", "--no-rug")
    assert Path("roc.png").read_bytes().startswith(b"\x89PNG")
    assert Path("effect.svg").read_bytes() == service.plot("pima-global", rug=False)


def test_a_file_uploaded_on_the_way_is_not_left_behind(run, pima, service):
    before = service.datasets()
    assert "Held-out" in run("evaluate", "pima-global", "--on", pima).stdout
    assert "pima-local minus pima-global" in run("compare", "pima-global", "pima-local", "--on", pima).stdout
    run("fit", pima, "type ~ nothing", exit_code=1)
    assert service.datasets() == before


def test_flags_and_missing_values_are_explained(run):
    result = run("predict", "pima-global", "-", "--explain", input="age,bmi\n45,400\n45,\n")
    assert re.search(r">0.9999 .* extrapolated.*\n +2 +- +- +- +missing_input", result.stdout)
    assert "odds_ratio" in result.stdout and "outside the range" in result.stderr


def test_users_text_stays_text(run, service):
    dataset = service.upload(pd.DataFrame({HOSTILE: [HOSTILE, "b"] * 4, "y": [0, 0, 1, 1] * 2}), name=HOSTILE)
    model = service.fit(dataset, "y ~ .", name=HOSTILE)
    commands = [["show", dataset.id], ["show", model.id], ["list", "datasets"], ["coefficients", model.id]]
    results = [run(*words) for words in [*commands, ["show", dataset.id, "--json"]]]
    for result in [*results, run("predict", model.id, "x=1", exit_code=1)]:
        assert "[red]a[/red]" in result.output and ":smile:" in result.output
        assert not re.search("[\x07\x1b\x9b\u202e]", result.output)


@pytest.mark.parametrize(
    "words, exit_code, message",
    [
        ("fit pima.csv type~agee", 1, "Hint: Did you mean 'age'?"),
        ("fit pima.csv type~age --bandwidth 5 --span 1", 1, "not both"),
        ("fit pima.csv type~age --kind global --span 1", 1, "only to a local model"),
        ("fit pima.csv type~age --bandwidth wide", 2, "not a number"),
        ("fit pima.csv type~age --bandwidth age:5,bmi", 2, "NAME:NUMBER"),
        ("fit pima.csv type~age --weights glu", 2, "COLUMN:frequency"),
        ("effects pima-global", 2, "--vary"),
        ("effects pima-global --vary age --at bmi", 2, "NAME:VALUE"),
        ("effects pima-global --vary age --at bmi:1 --at bmi:2", 2, "each name once"),
        ("effects pima-local --vary age --bandwidth {", 2, "not valid JSON"),
        ("upload absent.csv", 1, "Cannot open absent.csv"),
        ("upload .", 1, "Cannot open ."),
        ("show nothing", 1, "nothing"),
        ("predict pima-global age=4 age=5", 2, "repeats"),
        ("predict pima-global age=4 bmi", 2, "COLUMN=VALUE"),
        ("predict pima-global pima.csv -o pima.csv", 2, "that is the input"),
        ("predict pima-global pima.csv -o out.xlsx", 2, "must end in"),
        ("predict pima-global pima.csv --csv --json", 2, "only one"),
        ("plot pima-global -o absent/plot.svg", 2, "no folder"),
        ("serve --in-memory --workers 2", 1, "only one"),
    ],
)
def test_failures(run, pima, words, exit_code, message):
    result = run(*words.split(), exit_code=exit_code)
    assert message in result.stderr and not result.stdout


def test_a_failure_is_json_for_scripts(run):
    problem = json.loads(run("predict", "pima-global", "age=old", "bmi=27", "--json", exit_code=1).stderr)
    assert (problem["code"], problem["column"], problem["row"]) == ("invalid_value", "age", 1)


def test_a_service_that_is_not_running(run):
    url = f"http://127.0.0.1:{free_port()}"
    message = run("list", "--url", url, exit_code=3).stderr
    assert url in message and "locallogit serve" in message


def test_a_backup_is_restored_and_served_under_a_key(run, server, model, monkeypatch):
    counts = json.loads(run("backup", "copy.db", "--data-dir", server.settings["data_dir"], "--json").stdout)
    assert "--overwrite" in run("backup", "copy.db", "--data-dir", server.settings["data_dir"], exit_code=1).stderr
    assert f"models: {counts['models']}" in run("restore", "copy.db", "--data-dir", "new").stdout
    assert "--replace" in run("restore", "copy.db", "--data-dir", "new", exit_code=1).stderr
    with Server(data_dir=Path("new").resolve(), api_key="key") as restored:
        assert "LOCALLOGIT_API_KEY" in run("list", "--url", restored.url, exit_code=1).stderr
        assert model.id in run("list", "--url", restored.url, "--api-key", "key").stdout
    monkeypatch.setenv("LOCALLOGIT_DATABASE_URL", f"postgresql://127.0.0.1:{free_port()}/other")
    assert "Leave one" in run("restore", "copy.db", "--data-dir", "new", "--replace", exit_code=1).stderr


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_cancels(spawn, service):
    terminal, end = pty.openpty()
    child = spawn("evaluate", "pima-local", "--folds", "100", "--repeats", "50", stderr=end)
    os.close(end)
    assert "Evaluating" in read_until(terminal, b"Evaluating")
    job = wait_for(lambda: next((job for job in service.jobs() if job.status == "running"), None))
    child.send_signal(signal.SIGINT)
    assert "Traceback" not in read_until(terminal)
    assert (child.wait(30), service.job(job.id).status) == (130, "cancelled")


def test_a_terminal_gets_coefficients_without_waiting_for_a_job(spawn, service):
    before = {job.id for job in service.jobs()}
    terminal, end = pty.openpty()
    child = spawn("coefficients", "pima-global", stdout=end, stderr=end)
    os.close(end)
    assert "odds_ratio" in read_until(terminal) and child.wait(30) == 0
    assert {job.id for job in service.jobs()} <= before


def test_a_job_is_shown_with_its_result(run, service):
    service.evaluate("pima-global", in_sample=True, progress=lambda share: None)
    assert "kind: evaluate\nstatus: succeeded" in run("show", service.jobs()[0].id).stdout


def test_a_terminal_gets_the_first_rows_of_many(spawn, tmp_path):
    (tmp_path / "many.csv").write_text("age,bmi\n" + "45,27\n" * 20_000)
    terminal, end = pty.openpty()
    child = spawn("predict", "pima-global", tmp_path / "many.csv", stdout=end, stderr=end)
    os.close(end)
    screen = read_until(terminal)
    assert child.wait(30) == 0 and "first 50 of 20,000 rows" in screen and screen.count(" to 0.") == 50


@pytest.mark.parametrize(
    "words, unwanted",
    [("--help", "httpx|rich|numpy"), ("predict pima-global age=45 bmi=27", "numpy|pyarrow|sqlalchemy")],
)
def test_a_command_imports_only_what_it_needs(server, words, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "locallogit", *words.split()]
    result = subprocess.run(command, env={"LOCALLOGIT_URL": server.url}, capture_output=True, text=True, check=True)
    assert "| typer" in re.sub(" +", " ", result.stderr)
    assert not re.findall(rf"\| +({unwanted})$", result.stderr, re.MULTILINE)


@pytest.mark.parametrize(
    "value, written",
    [
        (0.5, "0.5000"),
        (999.96, "1000"),
        (12345.6, "12,346"),
        (197.0, "197"),
        (2.5e-9, "2.500e-09"),
        (1e100, "1.000e+100"),
    ],
)
def test_figures(value, written):
    assert figure(value) == written


def test_contrasts_take_lists_of_values_and_rows(run, service):
    row = {"age": 50, "bmi": 30}
    expected = service.contrasts("pima-global", {"bmi": [25, 35]}, rows=row)
    assert service.contrasts("pima-global", {"bmi": [25, 35]}, rows=pd.DataFrame([row])) == expected
    shown = run("contrasts", "pima-global", "--set", "bmi:25,35", "--rows", json.dumps([row]), "--json").stdout
    assert json.loads(shown) == expected.model_dump(mode="json")
    shown = run("contrasts", "pima-global", "--set", "bmi:25,35", "--by", "type", "--subset", "age > 30").stdout
    answer = service.contrasts("pima-global", {"bmi": [25, 35]}, by="type", subset="age > 30")
    assert "type = Yes" in shown and f"{answer.groups[1].differences[0].difference:.4f}" in shown


def test_recalibrating_on_a_file_keeps_it_with_the_new_model(run, service, model, patients):
    patients[:300].to_csv("later.csv", index=False)
    assert "slope × the parent's" in run("recalibrate", model.id, "--on", "later.csv", "--method", "slope").stdout
    (made,) = (one for one in service.models() if getattr(one, "parent_id", None) == model.id)
    assert service.dataset(made.dataset_id).rows == 300
    assert "net_benefit" in run("evaluate", made.id, "--thresholds", 0.4).stdout
    run("recalibrate", model.id, exit_code=2)
