"""Requests that would run for far longer than their sender can have meant, on a server with 4 GB."""

import numpy as np
import pandas as pd
import pytest

from tests.support.server import Server, answer, cap_memory, finished, fit, refusal, upload

ROWS = 10_000
LEVELS = {"patient": ROWS, "family": ROWS // 12, "a": 5, "b": 7, "c": 5, "d": 5}
PRODUCT = "y ~ a*b*c*d"


@pytest.fixture(scope="module")
def capped():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(ROWS, 300)).round(2)).add_prefix("x")
    more = {name: [f"v{code}" for code in random.permutation(ROWS) % count] for name, count in LEVELS.items()}
    frame = pd.concat([frame, pd.DataFrame(more | {"y": random.random(ROWS) < 0.05})], axis=1)
    with Server(max_fit_seconds=4) as server:
        cap_memory(server)
        server.dataset = upload(server.client, frame.to_parquet())
        yield server


@pytest.mark.parametrize(
    ("options", "column", "remedy"),
    [
        ({"formula": "y ~ x0", "kind": "local", "match": ["a", "patient"]}, "patient", "`cluster`"),
        ({"formula": "y ~ x0", "kind": "local", "match": ["patient"], "span": 0.5}, "patient", "`cluster`"),
        ({"formula": "y ~ x0", "kind": "local", "match": ["family"]}, "family", "`span`"),
        ({"formula": PRODUCT}, "b", "pairs"),
        ({"formula": "y ~ x0 + a*b*c", "kind": "local", "smooth": ["x0"]}, "b", "`match`"),
    ],
    ids=["id", "id with a span", "small groups", "product of categories", "wide window"],
)
def test_a_fit_is_refused_with_the_column_and_a_remedy_even_as_a_job(capped, options, column, remedy):
    client, body = capped.client, {"dataset_id": capped.dataset, **options}
    problem = refusal(client.post("/v1/models", json=body), 422, "limit_exceeded")
    assert problem["column"] == column and remedy in problem["hint"]
    job = answer(client.post("/v1/models", json=body, headers={"Prefer": "respond-async"}), 202)
    assert finished(client, job["id"])["error"]["detail"] == problem["detail"]


def test_a_search_in_many_terms_is_refused(capped):
    terms = [f"x{number}" for number in range(8)]
    body = {"dataset_id": capped.dataset, "formula": f"y ~ {' + '.join(terms)}", "kind": "local", "smooth": terms}
    assert "in 8 terms" in refusal(capped.client.post("/v1/models", json=body), 422, "limit_exceeded")["detail"]
    answer(capped.client.post("/v1/models", json=body | {"span": 0.5}), 201)


def test_the_remedies_work(capped):
    fit(capped.client, capped.dataset, "y ~ (a + b + c + d)^2")
    fit(capped.client, capped.dataset, PRODUCT, kind="additive")
    fit(capped.client, capped.dataset, "y ~ x0", kind="local", match=["family"], span=1)


def test_profile_intervals_of_300_columns_are_refused_and_wald_intervals_are_not(capped):
    model = fit(capped.client, capped.dataset, "y ~ " + " + ".join(f"x{number}" for number in range(300)))
    problem = refusal(capped.client.get(f"/v1/models/{model}/coefficients"), 422, "limit_exceeded")
    assert "301 coefficients" in problem["detail"] and "limit is 4 s" in problem["detail"] and "wald" in problem["hint"]
    assert len(answer(capped.client.get(f"/v1/models/{model}/coefficients?method=wald"))["coefficients"]) == 301
