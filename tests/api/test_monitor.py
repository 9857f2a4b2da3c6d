"""Drift, from counts alone."""

import numpy as np
import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx

from locallogit.analyses.drift import stability
from tests.support.server import answer, fit, refusal, upload


def people(rows, seed, age=50, sites=("a", "b", "c")):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.normal(age, 10, rows).round(3),
            "site": random.choice(sites, rows),
            "smoker": random.random(rows) < 0.3,
            "dose": random.choice([5, 10, 20], rows),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D"),
        }
    )
    return frame.assign(ill=random.random(rows) < frame.age / 200)


FORMULA = "ill ~ age + site + smoker + factor(dose) + seen"
TRAINING = people(2000, 0)


def score(client, model, frame, **headers):
    return client.post(
        f"/v1/models/{model}/predict", content=frame.to_csv(index=False), headers=headers
    ).raise_for_status()


def monitored(client, model):
    found = answer(client.get(f"/v1/models/{model}/monitor"))
    return found, {column["name"]: column for column in found["columns"]}


def test_the_training_rows_show_no_drift_even_with_the_gaps_that_the_fit_dropped(client):
    gappy = TRAINING.assign(age=TRAINING.age.mask(TRAINING.index < 300))
    model = fit(client, upload(client, gappy.to_csv(index=False)), FORMULA)
    before, columns = monitored(client, model)
    assert (before["predictions"], before["mean_probability"], columns["age"]["psi"]) == (0, None, None)
    score(client, model, gappy, Accept="text/csv")
    found, columns = monitored(client, model)
    assert (found["predictions"], found["statuses"]["ok"], found["statuses"]["missing_input"]) == (2000, 1700, 300)
    assert found["mean_probability"] == approx(found["training_mean_probability"]) == approx(gappy.ill[300:].mean())
    assert [column["psi"] for column in columns.values()] == approx([0] * 5, abs=1e-8)
    assert [each["label"] for each in columns["dose"]["bins"]] == ["5", "10", "20"]
    assert [each["share"] for each in columns["age"]["bins"]] == approx([0.1] * 10, abs=0.03)


def test_a_shift_is_counted_exactly_by_every_route_and_found_in_its_column_alone(client):
    model = fit(client, upload(client, TRAINING.to_csv(index=False)), FORMULA)
    answer(client.put("/v1/aliases/watched", json={"model_id": model}))
    older = people(500, 1, age=58)
    rows = older.assign(seen=older.seen.astype(str)).to_dict("records")
    given = [
        answer(client.post("/v1/models/watched/predict", json={"rows": [row]}))["predictions"][0] for row in rows[:9]
    ]
    assert not any(column["drifted"] for column in monitored(client, model)[1].values())
    given += score(client, "watched", older[9:]).json()["predictions"]
    answer(client.post(f"/v1/models/{model}/effects", json={"vary": ["age"]}))  # which scores nobody

    found, columns = monitored(client, "watched")
    assert found["mean_probability"] == approx(np.mean([row["probability"] for row in given]))
    assert found["flags"]["extrapolated"] == sum("extrapolated" in row["flags"] for row in given) > 0
    assert [name for name, column in columns.items() if column["drifted"]] == ["age"]
    edges = [-np.inf, *(each["high"] for each in columns["age"]["bins"][:-1]), np.inf]
    now, then = (pd.cut(frame.age, edges).value_counts(sort=False).to_numpy() for frame in (older, TRAINING))
    assert [each["count"] for each in columns["age"]["bins"]] == now.tolist()
    assert {each["label"]: each["count"] for each in columns["site"]["bins"]} == older.site.value_counts().to_dict()
    psi = (now / 500 - then / 2000) @ np.log(4 * now / then)
    assert columns["age"]["psi"] == approx(psi)

    series = {
        (sample.name, sample.labels.get("column")): sample.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for sample in family.samples
        if sample.labels.get("alias") == "watched"
    }
    assert series["locallogit_model_psi", "age"] == approx(psi)
    assert (series["locallogit_model_drifted", "age"], series["locallogit_model_drifted", "site"]) == (1, 0)
    assert f"PSI {psi:.2f}, drifted" in client.get("/v1/models/watched/plots/drift.svg?days=30").text
    refusal(client.get("/v1/models/watched/monitor?days=0"), 422, "invalid_request")


def test_rows_that_are_marked_in_place_of_a_refusal_count_by_their_status(client):
    model = fit(client, upload(client, TRAINING.to_csv(index=False)), "ill ~ age + site")
    rows = [{"age": 50, "site": "a"}, {"age": "old", "site": "a"}, {"age": 50, "site": "z"}]
    answer(client.post(f"/v1/models/{model}/predict", json={"rows": rows, "invalid_rows": "mark"}))
    found, columns = monitored(client, model)
    assert [found["statuses"][status] for status in ("ok", "invalid_value", "unknown_level")] == [1, 1, 1]
    assert [each["count"] for each in columns["site"]["bins"]] == [1, 0, 0]


def test_gaps_and_new_levels_have_bins_where_the_model_answers_them(client):
    sites = [f"site {number}" for number in range(30)]  # a category of few levels refuses a new one
    old = people(2000, 0, sites=sites)
    old = old.assign(age=old.age.mask(old.index < 40), site=old.site.mask(old.index > 1950))
    dataset = upload(client, old.to_csv(index=False))
    model, closed = (fit(client, dataset, "ill ~ age + site", kind=kind) for kind in ("additive", "global"))
    answer(client.put("/v1/aliases/open", json={"model_id": model}))
    assert (
        "new level"
        in refusal(client.put("/v1/aliases/open", json={"model_id": closed}), 409, "alias_conflict")["detail"]
    )
    new = people(300, 2, sites=[*sites, *"d" * 10])
    score(client, model, new.assign(age=new.age.mask(new.index < 60), site=new.site.mask(new.index < 7)))
    _, columns = monitored(client, model)
    counts = {(name, each["label"]): each["count"] for name, column in columns.items() for each in column["bins"]}
    assert (counts["age", "(missing)"], counts["site", "(missing)"]) == (60, 7)
    assert counts["site", "(new level)"] == (new.site[7:] == "d").sum()
    assert columns["age"]["drifted"] and columns["site"]["drifted"]


@pytest.mark.parametrize("training_rows", [200, 10_000])
@pytest.mark.parametrize("rows", [5, 50, 200, 5000])
@pytest.mark.parametrize("weights", [np.ones(10), np.array([97, 3]), 1 / np.arange(1, 201) ** 1.5], ids=len)
def test_chance_alone_seldom_raises_an_alarm(weights, rows, training_rows):
    random, truth = np.random.default_rng(rows), weights / weights.sum()
    now, then = random.multinomial(rows, truth, 1000), random.multinomial(training_rows, truth, 1000) / training_rows
    assert sum(stability(*pair, training_rows)[1] for pair in zip(now, then, strict=True)) <= 10


def test_what_ifs_are_not_counted(client):
    model = fit(client, upload(client, TRAINING.to_csv(index=False)), "ill ~ age")
    for options in ({}, {"hypothetical": True}, {"hypothetical": True, "invalid_rows": "mark"}):
        answer(client.post(f"/v1/models/{model}/predict", json={"rows": [{"age": 50}], **options}))
    assert monitored(client, model)[0]["predictions"] == 1
