"""Each release opens the files of every earlier one, and exports the models that they stored."""

import json
import tarfile

import pytest

from locallogit.client import Client
from locallogit.model_files.layout import FORMAT_VERSION
from tests.shipping.make_fixture import FOLDER
from tests.shipping.support import leaves
from tests.store.test_formats import stored_file
from tests.support.scoring import assert_holds
from tests.support.server import Server


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_files_of_every_format_give_their_answers(service, version):
    with tarfile.open(FOLDER / f"{version}.tar.xz") as archive:
        contents = {entry.name: archive.extractfile(entry).read() for entry in archive}
    expected = json.loads(contents.pop("expected"))
    assert len(contents) >= 8
    for name, content in contents.items():
        assert json.loads(content)["format_version"] == version
        answers = service.predict(service.import_model(content), expected["rows"]).predictions
        assert_holds([answer.model_dump() for answer in answers], expected["answers"][name])


@pytest.mark.parametrize("alias", ["global", "global-spline", "local-span", "local-matched", "local-surface"])
def test_a_model_that_the_first_release_stored_leaves_without_its_training_values(service, first_release, alias):
    model = first_release.model(alias)
    content = first_release.export_model(model, include_rows=True)
    rows = [{"x": x, "group": group} for x in (-1.3, 0.2, 1.7) for group in "ab"]
    expected = first_release.predict(model, rows, explain=True).model_dump()["predictions"]
    found = service.predict(service.import_model(content), rows, explain=True).predictions
    assert_holds(found, expected)  # a slope is taken over a step that the quartiles set, and those are now rounded
    assert [one.log_odds for one in found] == pytest.approx([one["log_odds"] for one in expected], abs=1e-12)

    training = {row["x"] for row in first_release.rows(model.dataset_id) if round(row["x"], 2) != row["x"]}
    exact = {path for path, value in leaves(json.loads(content)) if value in training}
    assert len(training) > 50 and bool({path for path in exact if "learned" not in path}) == (model.kind == "local")


def test_such_a_model_can_outlive_its_dataset(tmp_path):
    with Server(data_dir=stored_file(1, tmp_path).parent) as server, Client(server.url, "") as client:
        row = {"x": 0.2, "group": "a"}
        before = client.predict("global", row, explain=True).model_dump()
        client.delete_dataset(client.model("global").dataset_id, keep_models=True, cascade=True, force=True)
        assert before["predictions"][0]["explanation"]["contributions"]
        assert_holds(client.predict("global", row, explain=True), before, 1e-9)
        assert client.schema("global").columns[0].max == round(client.schema("global").columns[0].max, 1)


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    folder = stored_file(1, tmp_path_factory.mktemp("first")).parent
    with Server(data_dir=folder) as server, Client(server.url, "") as client:
        yield client
