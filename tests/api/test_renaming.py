"""A name for people can change, and nothing else with it."""

from locallogit.client import Client
from locallogit.example import pima_csv
from tests.support.server import answer, fit, refusal, upload


def test_a_dataset_is_renamed(client, server):
    path = f"/v1/datasets/{upload(client, pima_csv(), name='first')}"
    before = answer(client.get(path))
    with Client(server.url, "") as service:
        assert service.rename_dataset(before["id"], None).name is None
        assert service.rename_dataset(before["id"], "Ålborg").name == "Ålborg"
    assert answer(client.get(path)) == before | {"name": "Ålborg"}
    assert answer(client.patch(path, json={"name": None}))["name"] is None
    for body in ({}, {"name": "x" * 201}, {"name": "x", "rows": 1}):
        refusal(client.patch(path, json=body), 422, "invalid_request")
    refusal(client.patch("/v1/datasets/ds_0", json={"name": "x"}), 404, "not_found")


def test_a_models_new_name_reaches_its_file_and_its_report(client, server):
    path = f"/v1/models/{fit(client, upload(client, pima_csv()), 'type ~ age', name='old name')}"
    before = answer(client.get(path))
    with Client(server.url, "") as service:
        assert service.rename_model(before["id"], "new name").name == "new name"
    assert answer(client.get(path)) == before | {"name": "new name"}
    assert (
        answer(client.post("/v1/models/import", content=client.get(f"{path}/export").content), 201)["name"]
        == "new name"
    )
    report = client.get(f"{path}/report").text
    assert "new name" in report and "old name" not in report
    assert len(answer(client.get("/v1/audit", params={"action": "rename", "subject": before["id"]}))["items"]) == 1
