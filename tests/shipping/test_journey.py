"""A model leaves its rows, and gives the same answers wherever it goes."""

import gzip
import json
from pathlib import Path

import pytest
import yaml

import locallogit
from locallogit.client import Client, Conflict, Forbidden, InvalidInput, NotFound
from tests.shipping.support import FITS, KINDS, WITH_ROWS, WITHOUT_ROWS, cohort, fit_all
from tests.support.server import Server, answer, refusal

QUERIES = cohort(200, seed=2)
QUERIES.loc[0, "age"], QUERIES.loc[1, "age"], QUERIES.loc[2, "weight"] = None, 140, 41


def answers(predict):
    return predict(QUERIES, explain=True, conf_level=0.9).drop(columns="model_id").astype(str)


def test_four_ways_give_the_same_answers_to_the_last_digit(service, tmp_path):
    def served(client, model):
        return answers(lambda frame, **options: client.predict_frame(model, frame, **options))

    with Server() as analysts, Client(analysts.url, "") as first:
        models, datasets = fit_all(first, cohort(), cohort(seed=1))
        expected = {kind: served(first, model) for kind, model in models.items()}
        for kind, model in models.items():
            first.export_model(model, tmp_path / f"{kind}.json", include_rows=kind in WITH_ROWS)
        for dataset in reversed(datasets):
            first.delete_dataset(dataset, keep_models=True, cascade=True)
        assert first.datasets() == []
        assert {model.name for model in first.models()} == set(WITHOUT_ROWS)
        for kind in WITHOUT_ROWS:
            assert served(first, models[kind]).equals(expected[kind]), kind

    with Server(models=tmp_path, workers=2) as folder, Client(folder.url, "") as third:
        for kind in KINDS:
            path = tmp_path / f"{kind}.json"
            assert (expected[kind].status == "ok").mean() > 0.9
            assert served(service, service.import_model(path)).equals(expected[kind]), kind
            assert served(third, kind).equals(expected[kind]), kind
            assert answers(locallogit.load(path).predict).equals(expected[kind]), kind
            assert third.model(kind).id == models[kind].id
        assert [path.name for path in folder.folder.iterdir() if "metrics" not in path.name] == ["log"]


@pytest.mark.parametrize("kind", WITHOUT_ROWS)
def test_an_imported_model_does_all_that_needs_no_training_rows(service, fitted, files, kind):
    original, copy, new = fitted[kind], service.import_model(files[kind]), service.upload(cohort(seed=3))
    assert (copy.dataset_id, copy.imported_from, copy.name) == (None, original.id, kind)
    assert copy.dataset_sha256 == original.dataset_sha256
    for ask in (
        lambda model: service.schema(model),
        lambda model: service.effects(model, vary="age", by="smoker", simultaneous=True),
        lambda model: service.evaluate(model, dataset_id=new.id, progress=lambda _: None),
    ):
        assert ask(copy).model_dump(exclude={"model_id"}) == ask(original).model_dump(exclude={"model_id"})
    assert service.recalibrate(copy, new.id).recalibration == service.recalibrate(original, new.id).recalibration
    assert b"Marks count" not in service.plot(copy, "effect", vary="age")
    assert service.plot(copy, "calibration", dataset_id=new.id).startswith(b"<")
    for needs_rows in (
        service.evaluate,
        service.residuals,
        lambda model: service.plot(model, "surface", vary=["age", "weight"]),
    ):
        with pytest.raises(InvalidInput, match=r"was imported.*no_training_rows"):
            needs_rows(copy)
    again = json.loads(service.export_model(copy))
    assert all(again[part] == json.loads(files[kind])[part] for part in ("model", "arrays", "examples"))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("smoker ~ cut(age, c(0, 40, 100)) + rcs(weight, 3) + as.numeric(factor(stage))", {"penalty": {"ridge": 1}}),
        ('I(stage == "I") ~ 1', {"threshold": 0.2}),
        ("cbind(y, 2 - y) ~ 0 + factor(round(marker)) + offset(log(weight) / 9)", {"cluster": "clinic"}),
        ("stage ~ age + I(2 * age)", {"subset": 'stage != "I"', "event": "II"}),
    ],
)
def test_any_outcome_or_term_can_travel(service, fitted, formula, options):
    model, rows = service.fit(fitted["global"].dataset_id, formula, **options), cohort()[:20]
    assert (
        service.predict(service.import_model(service.export_model(model)), rows).predictions
        == service.predict(model, rows).predictions
    )


def test_without_rows_the_intervals_of_coefficients_are_walds(service, fitted, files):
    copy = service.import_model(files["global"])
    assert service.coefficients(copy) == service.coefficients(fitted["global"], method="wald")
    with pytest.raises(InvalidInput, match="no_training_rows"):
        service.coefficients(copy, method="profile")


def test_an_imported_model_knows_its_training_file_again(service, files):
    scores = service.evaluate(service.import_model(files["global"]), dataset_id=service.upload(cohort()).id)
    assert "not_held_out" in [warning.code for warning in scores.warnings]


def test_a_local_model_takes_only_the_rows_it_needs_and_only_when_told(service, fitted, files):
    for kind in WITH_ROWS:
        with pytest.raises(InvalidInput, match="include_rows"):
            service.export_model(fitted[kind])
    copy = service.import_model(files["local"])
    assert [column.name for column in service.dataset(copy.dataset_id).columns] == ["y", "age", "stage", "smoker"]
    assert json.loads(files["global"])["rows"] is None  # though they were allowed

    part = service.fit(fitted["local"].dataset_id, **FITS["local"], subset="weight > 55", cluster="clinic")
    copy = service.import_model(service.export_model(part, include_rows=True))
    assert all((row["y"] is None) == (row["weight"] <= 55) for row in service.rows(copy.dataset_id))
    assert service.predict(copy, QUERIES).predictions == service.predict(part, QUERIES).predictions


def test_keeping_models_never_deletes_one_unasked(service):
    dataset = service.upload(cohort())
    kept, local = (service.fit(dataset, **FITS[kind]) for kind in ("global", "local"))
    service.set_alias("kept", kept)
    with pytest.raises(Conflict, match="1 local model"):
        service.delete_dataset(dataset, keep_models=True)
    assert service.model("kept").dataset_id == dataset.id
    service.delete_model(local)
    service.delete_dataset(dataset, keep_models=True)
    with pytest.raises(NotFound):
        service.dataset(dataset.id)
    assert service.model("kept").dataset_id is None
    assert service.predict("kept", QUERIES, progress=lambda _: None).model_id == kept.id
    with pytest.raises(InvalidInput, match="no_training_rows"):
        service.tests("kept")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: json.dumps(json.loads(text), indent=2, sort_keys=True).replace("\n", "\r\n").encode(),
        lambda text: text.replace(".0,", ",").replace(".0]", "]").encode(),  # as JavaScript writes whole numbers
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
    ids=["indented", "whole-numbers", "bom", "utf-16", "gzip"],
)
@pytest.mark.parametrize("kind", ["global", "recalibrated-additive", "local"])
def test_a_file_survives_the_tools_that_it_passes_through(service, client, fitted, files, kind, saved):
    copy = answer(client.post("/v1/models/import", content=saved(files[kind].decode())), 201)
    assert service.predict(copy["id"], QUERIES).predictions == service.predict(fitted[kind], QUERIES).predictions


def test_a_repeated_import_stores_one_model_and_is_audited(client, fitted, files):
    send = {"content": files["global"], "params": {"name": "once"}, "headers": {"Idempotency-Key": "import-once"}}
    first, second = (answer(client.post("/v1/models/import", **send), 201) for _ in range(2))
    assert first == second and first["name"] == "once"
    for action, id in (("import", first["id"]), ("export", fitted["global"].id)):
        assert answer(client.get("/v1/audit", params={"action": action, "subject": id}))["items"]


def test_a_folder_is_served_read_only(files, tmp_path):
    for name in ("risk.json", "same.json"):
        (tmp_path / name).write_bytes(files["global"])
    for name in ("README.md", "._risk.json"):
        (tmp_path / name).write_text("not a model")
    compose = yaml.safe_load((Path(__file__).parents[2] / "docs/folder/docker-compose.yml").read_text())
    settings = {"models": tmp_path, "api_key": "owner", "predict_key": "caller"}
    assert compose["services"]["locallogit"]["environment"].keys() == {
        f"LOCALLOGIT_{name.upper()}" for name in settings
    }
    with Server(**settings) as server:
        owner, caller = Client(server.url, "owner"), Client(server.url, "caller")
        assert caller.predict("risk", QUERIES).model_id == owner.predict("same", QUERIES, progress=print).model_id
        assert len(owner.effects("risk", vary="age", points=5).predictions) == 5
        for change in (
            lambda: owner.upload(QUERIES),
            lambda: owner.fit("ds_1", "y ~ age"),
            lambda: owner.import_model(files["global"]),
            lambda: owner.recalibrate("risk", "ds_1"),
            lambda: owner.set_alias("other", "risk"),
            lambda: owner.delete_model("risk", force=True),
        ):
            with pytest.raises(Forbidden, match="reads its models from a folder"):
                change()
        refusal(server.client.post("/v1/keys", json={"name": "new", "role": "admin"}), 403, "forbidden")
        with pytest.raises(Forbidden):
            caller.export_model("risk")


@pytest.mark.parametrize(
    ("name", "cut", "cause"),
    [
        ("risk.json", -40, "risk.json: The model file is not JSON"),
        ("my risk.json", None, "cannot be an alias"),
        ("risk.txt", None, "holds no .json file"),
    ],
)
def test_a_bad_folder_stops_the_start_and_says_why(files, tmp_path, name, cut, cause):
    (tmp_path / name).write_bytes(files["global"][:cut])
    server = Server(models=tmp_path).launch()
    assert server.process.wait(60) == 1
    assert cause in server.log() and "Traceback" not in server.log()
