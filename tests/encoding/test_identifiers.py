"""`.` leaves out the columns that label rows, and no measurement."""

import numpy as np
import pytest

from tests.formula.support import training_set
from tests.support.global_fits import table_of

RANDOM, ROWS = np.random.default_rng(5), 240
IN_ORDER = np.arange(ROWS)
SCATTERED = RANDOM.choice(90_000, ROWS, replace=False)


def learned(name, values, formula="y ~ .", **options):
    table = table_of(y=IN_ORDER % 2, x=RANDOM.normal(size=ROWS), n=np.full(ROWS, 5), **{name: values})
    training = training_set(table, formula, **options)
    return name in training.encoding.inputs, [(notice.code, name in notice.detail) for notice in training.warnings]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("V1", 1000 + IN_ORDER),
        ("V1", 5000 - 10 * IN_ORDER),
        ("V1", RANDOM.permutation(ROWS)),
        ("V1", np.sort(SCATTERED)),
        ("V1", 1000 * (IN_ORDER // 60) + IN_ORDER % 60),
        ("V1", np.where(IN_ORDER % 50, IN_ORDER, np.nan)),
        ("note", [f"P{number}" for number in [*SCATTERED[5:], *SCATTERED[-5:]]]),
        *((name, SCATTERED) for name in ("patient_id", "PatientID", "subjid", "MRN", "Case No.", "record_number")),
        *((name, SCATTERED) for name in ("nhs_number", "USUBJID", "loannumber", "hospno", "eid", "claim_no")),
    ],
)
def test_an_identifier_is_left_out_with_a_warning(name, values):
    assert learned(name, values) == (False, [("identifier_left_out", True)])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, SCATTERED) for name in ("income", "paid", "lipid", "number_of_cells", "patient_days", "V1")),
        *((name, SCATTERED) for name in ("claim", "loan", "invoice", "copy_number")),
        ("income", np.sort(SCATTERED)),
        ("V1", np.sort(RANDOM.normal(1e6, 1e5, ROWS)).round()),
        ("V1", IN_ORDER**2),
        ("V1", IN_ORDER / 7),
        ("year", 1780 + IN_ORDER),
        ("site_id", IN_ORDER % 5),
        ("town", [f"T{number % 40}" for number in IN_ORDER]),
    ],
)
def test_a_measurement_or_a_grouping_stays(name, values):
    assert learned(name, values) == (True, [])


def test_naming_an_identifier_settles_it():
    assert learned("id", IN_ORDER, "y ~ . + id") == (True, [])
    assert learned("id", IN_ORDER, "y ~ id") == (True, [])
    assert learned("id", IN_ORDER, "y ~ . - id") == (False, [])


def test_an_identifier_that_repeats_is_pointed_out():
    assert learned("patient_id", IN_ORDER // 3) == (True, [("possible_identifier", True)])


def test_in_a_table_of_counts_only_the_name_tells():
    assert learned("V1", IN_ORDER, trials="n") == (True, [])
    assert learned("id", IN_ORDER, trials="n") == (False, [("identifier_left_out", True)])
