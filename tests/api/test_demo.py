"""The demo shows what the product is for."""

from tests.support.server import answer


def test_the_pima_models_say_diabetes(client):
    for kind in ("global", "local", "additive"):
        labels = answer(client.get(f"/v1/models/pima-{kind}/schema"))["labels"]
        assert (labels["event"], labels["columns"]["age"]["unit"]) == ("diabetes", "years")


def test_the_wilms_curve_falls_and_then_rises(client):
    assert answer(client.get("/v1/models/wilms-local"))["selection"]["winner"] == "window"
    rows = [{"age": age, "histology": "favourable"} for age in (2, 22, 120)]
    infant, toddler, older = answer(client.post("/v1/models/wilms-local/predict", json={"rows": rows}))["predictions"]
    assert min(infant["probability"], older["probability"]) > max(1.5 * toddler["probability"], toddler["conf_high"])
