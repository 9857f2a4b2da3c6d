"""Each coefficient says what it compares, and the model's own predictions bear it out."""

import numpy as np
import pytest

from locallogit.example import WILMS
from tests.support.server import answer, fit, upload

HISTOLOGY = "histology: unfavourable against favourable"


@pytest.fixture(scope="module")
def wilms(client):
    return upload(client, WILMS.csv())


def table_of(client, model):
    return answer(client.get(f"/v1/models/{model}/coefficients?method=wald"))["coefficients"]


@pytest.mark.parametrize(
    ("predictors", "expected"),
    [
        ("age + histology", [("age", "odds_ratio", None), (HISTOLOGY, "odds_ratio", None)]),
        (
            "age * histology",
            [
                ("age", "odds_ratio", "histology is favourable"),
                (HISTOLOGY, "odds_ratio", "age is 0"),
                (f"age × {HISTOLOGY}", "ratio_of_odds_ratios", None),
            ],
        ),
        (
            "age:histology",
            [(f"age × histology: {level}", "odds_ratio", None) for level in ("favourable", "unfavourable")],
        ),
        ("0 + histology", [(f"histology: {level}", "odds", None) for level in ("favourable", "unfavourable")]),
        ("age + I(age^2)", [("age", "part_of_curve", None), ("I(age^2)", "part_of_curve", None)]),
        ("ns(age, 2)", [(f"ns(age, 2) {piece}", "part_of_curve", None) for piece in (1, 2)]),
        ("I(age > 24)", [("I(age > 24): TRUE against FALSE", "odds_ratio", None)]),
    ],
)
def test_the_words(client, wilms, predictors, expected):
    rows = table_of(client, fit(client, wilms, f"relapse ~ {predictors}"))
    assert [(row["label"], row["measure"], row["where"]) for row in rows if row["term"] != "(Intercept)"] == expected


def test_an_interaction_is_the_ratio_of_the_odds_ratios_that_it_names(client, wilms):
    labels = {"columns": {"stage": {"label": "Stage"}}}
    model = fit(client, wilms, "relapse ~ stage * histology", labels=labels)
    rows = [{"stage": stage, "histology": kind} for stage in ("I", "III") for kind in ("favourable", "unfavourable")]
    risks = answer(client.post(f"/v1/models/{model}/predict", json={"rows": rows}))["predictions"]
    a, b, c, d = np.exp([risk["log_odds"] for risk in risks])
    ratios = {row["label"]: row["odds_ratio"] for row in table_of(client, model)}
    assert ratios[f"Stage: III against I × {HISTOLOGY}"] == pytest.approx((d / c) / (b / a))
    assert ratios[HISTOLOGY] == pytest.approx(b / a)
    assert "ratio of odds ratios" in client.get(f"/v1/models/{model}/plots/coefficients.svg?width=2000").text
