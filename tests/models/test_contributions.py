"""Each column's part of a row's log-odds."""

import io

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

from locallogit.errors import Refusal
from locallogit.example import pima_csv
from locallogit.limits import Limits
from locallogit.models.base import ModelState
from locallogit.models.kinds import fit_model, restore_model
from locallogit.models.prediction import predict
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.models import FitRequest
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.reading import read_table

PIMA = pd.read_csv(io.BytesIO(pima_csv()))


def table_of(frame):
    return read_table(frame.to_csv(index=False).encode(), ReadOptions(), Limits())


def fitted(formula, frame=PIMA, **options):
    request = TypeAdapter(FitRequest).validate_python({"dataset_id": "ds", "formula": formula, **options})
    return fit_model(table_of(frame), request, Limits())


def explained(model, frame=PIMA):
    return predict(model, model.encoding.queries(table_of(frame)), PredictOptions(explain=True))


def test_terms_of_the_same_columns_are_one_entry_centred_on_the_training_rows():
    model = fitted("type ~ glu + age + I(age^2) + glu:bmi + bmi", kind="global")
    slope = {each.term: each.estimate for each in model.fit.coefficients}
    parts = pd.DataFrame(
        {
            "glu": slope["glu"] * PIMA.glu,
            "age": slope["age"] * PIMA.age + slope["I(age^2)"] * PIMA.age**2,
            "bmi": slope["bmi"] * PIMA.bmi,
            "glu:bmi": slope["glu:bmi"] * PIMA.glu * PIMA.bmi,
        }
    )
    found = explained(model).contributions
    assert found.terms == list(parts)
    np.testing.assert_allclose(found.log_odds, parts - parts.mean(), atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("global", "type ~ ns(age, 3) * I(npreg > 2) + offset(bmi / 20)"),
        ("global", "type ~ 0 + glu + bmi"),
        ("global", "type ~ glu + I(2 * glu)"),
        ("global", "type ~ 1"),
        ("additive", "type ~ glu * age + log(age) + factor(npreg) + offset(bmi / 20)"),
    ],
)
def test_they_add_up_to_the_log_odds(kind, formula):
    answers = explained(fitted(formula, kind=kind))
    parts = answers.contributions
    np.testing.assert_allclose(parts.baseline + parts.log_odds.sum(axis=1), answers.log_odds, atol=1e-9)
    if "0 +" not in formula:
        centred = [term != "(offset)" for term in parts.terms]
        slack = 1e-3 if kind == "additive" else 1e-9  # its knots are rounded after the means are taken
        np.testing.assert_allclose(parts.log_odds.mean(axis=0)[centred], 0, atol=slack)


def test_frequency_weights_centre_as_repeated_rows_do():
    counted = PIMA.assign(n=1 + PIMA.npreg % 3)
    weighted = fitted("type ~ glu + age", counted, kind="global", weights={"column": "n", "type": "frequency"})
    repeated = fitted("type ~ glu + age", counted.loc[counted.index.repeat(counted.n)], kind="global")
    assert explained(weighted).contributions.baseline == pytest.approx(explained(repeated).contributions.baseline)


@pytest.mark.parametrize("kind", ["global", "additive"])
@pytest.mark.parametrize("gaps", [[0], [0, 1, 2]])
def test_a_row_without_an_answer_has_none(kind, gaps):
    rows = PIMA[:3].assign(glu=lambda frame: frame.glu.mask(frame.index.isin(gaps)))
    answers = explained(fitted("type ~ glu + age", kind=kind), rows)
    assert [row for row, each in enumerate(answers.records()) if each["explanation"] is None] == gaps
    columns = answers.to_arrow()
    assert columns["baseline"].null_count == columns["contribution[age]"].null_count == len(gaps)


def without_means(model):
    state = model.state()
    return ModelState(state.document, {name: array for name, array in state.arrays.items() if name != "column_means"})


def test_a_model_stored_without_means_finds_them_in_its_dataset():
    model = fitted("type ~ glu + ns(age, 2)", kind="global")
    restored = restore_model(without_means(model), lambda: table_of(PIMA))
    np.testing.assert_allclose(explained(restored).contributions.log_odds, explained(model).contributions.log_odds)


def test_without_its_dataset_it_says_why_it_has_none():
    def gone():
        raise Refusal("not_found", "There is no such dataset.")

    answers = explained(restore_model(without_means(fitted("type ~ glu", kind="global")), gone))
    assert answers.records()[0]["explanation"]["contributions"] is None
    assert [notice.code for notice in answers.warnings()] == ["no_contributions"]
