"""Design matrices, their names and their replay on new rows, against R's. reference.R made the values."""

import json
from pathlib import Path

import numpy as np
import pytest

from locallogit.encoding.observing import observe
from locallogit.models.global_.encoding import GlobalEncoding
from tests.formula.support import ask, learn, table_of

REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
TRAINING = table_of(**{name: [row[name] for row in REFERENCE["training"]] for name in REFERENCE["training"][0]})


def with_offset(rows):
    return rows.matrix if rows.offset is None else np.column_stack([rows.matrix, rows.offset])


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["formula"])
def test_design_is_that_of_r(case):
    encoding, observations = learn(TRAINING, case["formula"])

    assert encoding.design.column_names == case["names"]
    assert [term.label for term in encoding.design.terms] == case["terms"]
    assert (observations.source_rows + 1).tolist() == case["rows"]
    np.testing.assert_allclose(with_offset(observations)[:6], case["training"], rtol=1e-8, atol=1e-10)
    np.testing.assert_allclose(
        with_offset(ask(encoding, *REFERENCE["queries"])), case["queries"], rtol=1e-8, atol=1e-10
    )
    np.testing.assert_array_equal(observe(encoding, TRAINING).matrix, observations.matrix)


@pytest.mark.parametrize("case", REFERENCE["cases"], ids=lambda case: case["formula"])
def test_so_is_a_design_with_every_term_in_slots(monkeypatch, case):
    monkeypatch.setattr("locallogit.models.global_.encoding.FEW_LEVELS", 0)
    encoding = GlobalEncoding(learn(TRAINING, case["formula"])[0].document)
    queries = ask(encoding, *REFERENCE["queries"])
    split = encoding.design.split(queries.matrix)
    assert len(split.dense) == encoding.design.has_intercept
    queries.matrix = np.transpose(list(split.each_column()))
    np.testing.assert_allclose(with_offset(queries), case["queries"], rtol=1e-8, atol=1e-10)
