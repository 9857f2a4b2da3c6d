"""Categories of many levels: the numbers of the design in full, without its memory."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from locallogit.analyses.residuals import residuals
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.batches import predict_batch
from locallogit.models.global_ import encoding
from locallogit.models.global_.inference import coefficient_table, term_tests
from locallogit.models.kinds import fit_model, restore_model
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import BatchOptions, PredictOptions
from tests.support.global_fits import estimates, table_of, train, values, warnings_of
from tests.support.options import fit_options

SAMPLING = {"column": "weight", "type": "sampling"}
CASES = {
    "plain": ("y ~ age + zip", {}),
    "levels without events": ("rare ~ age + zip", {}),
    "two categories": ("rare ~ zip + age + ward", {}),
    "nested": ("rare ~ county + zip + age + income", {}),
    "slopes by level": ("y ~ ward * year", {}),
    "curves by level": ("y ~ 0 + ward + ns(age, 2):ward + offset(age / 50)", {}),
    "empty cells": ("y ~ factor(year > 2021) * county * factor(age > 70)", {"penalty": {"ridge": 1}}),
    "raw powers": ("y ~ year + I(year^2) + zip", {}),
    "firth": ("y ~ age + zip", {"penalty": "firth"}),
    "chosen ridge": ("rare ~ age + zip", {"penalty": {"ridge": "auto"}}),
    "frequencies": ("y ~ age + zip", {"weights": {"column": "count", "type": "frequency"}}),
    "sampling weights": ("y ~ age + zip", {"weights": SAMPLING}),
    "clusters in strata": ("rare ~ age + zip", {"weights": SAMPLING, "cluster": "family", "strata": "ward"}),
}


def people(rows, zips, seed=0):
    """The first zip, which is the reference, has no `rare` event, and nor has every ninth."""
    random = np.random.default_rng(seed)
    zip_, age = random.permutation(rows) % zips, random.normal(50, 12, rows).round()
    y = random.logistic(size=rows) < (age - 50) / 20 + np.sin(zip_) / 2
    return table_of(
        y=y,
        rare=y & (zip_ % 9 > 0),
        age=age,
        year=random.integers(2012, 2025, rows),
        income=np.cos(zip_),
        zip=np.char.mod("z%03d", zip_),
        county=np.char.mod("c%03d", zip_ // 3),
        ward=np.char.mod("w%02d", random.integers(12, size=rows)),
        family=random.integers(rows // 4, size=rows),
        weight=random.lognormal(size=rows),
        count=random.integers(1, 4, rows),
    )


SMALL, QUERIES, LARGE = people(1500, 30), people(90, 30, seed=1), people(60_000, 300)
FULL_DESIGN_BYTES = 8 * 60_000 * 300


def all_numbers(model):
    answers = predict(model, model.encoding.queries(QUERIES), PredictOptions(explain=True))
    return {
        "estimates": estimates(model),
        "statistics": values(model.fit.coefficients, "statistic"),
        "deviance": model.fit.summary.deviance,
        "tests": values(term_tests(model, SMALL, Limits()).tests, "statistic"),
        "leverage": residuals(model, SMALL, "pearson").leverage,
        "predictions": answers.numbers,
        "flags": answers.flags,
        "causes": np.zeros(1) if answers.causes is None else answers.causes,
        "odds ratios": answers.estimates.slopes,
        "contributions": answers.contributions.log_odds,
    }


@pytest.mark.parametrize(("formula", "options"), CASES.values(), ids=CASES)
def test_slots_give_the_numbers_of_the_design_in_full(monkeypatch, formula, options):
    split = train(SMALL, formula, **options)
    monkeypatch.setattr(encoding, "FEW_LEVELS", 1000)
    full = train(SMALL, formula, **options)
    assert split.encoding.design.width < full.encoding.design.width == len(full.fit.coefficients)
    assert warnings_of(split) == warnings_of(full)
    for (name, found), expected in zip(all_numbers(split).items(), all_numbers(full).values(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6, err_msg=name)


def test_a_stored_model_that_centred_its_commonest_level_answers_as_it_did(monkeypatch):
    """Release 0.1.0 held every column in full, and so centred that of a level with most of the rows."""
    ward = SMALL.columns["ward"]
    mostly_one = replace(ward, values=np.where(np.arange(1500) % 3, 5, ward.values).astype(np.int32))
    table = replace(SMALL, columns=SMALL.columns | {"ward": mostly_one})
    with monkeypatch.context() as patch:
        patch.setattr(encoding, "FEW_LEVELS", 1000)
        old = train(table, "y ~ age + ward")
    restored = restore_model(old.state(), lambda: table)
    assert restored.fitted.basis.centre[2:].any() and restored.encoding.design.width == 4

    def numbers(model):
        queries, intervals = model.encoding.queries(QUERIES), coefficient_table(model, table, 0.95, None, Limits())
        answers = predict(model, queries, PredictOptions())
        return [*model.log_odds(queries), *answers.conf_low, *values(intervals.coefficients, "conf_low")]

    np.testing.assert_allclose(numbers(restored), numbers(old), rtol=1e-6)


def test_slopes_by_level_on_a_far_origin_are_right_or_refused_by_name():
    far, near = (train(SMALL, f"y ~ ward * I(year + {origin})") for origin in ("1e9", "0"))
    answers = [predict(model, model.encoding.queries(QUERIES), PredictOptions()).numbers for model in (far, near)]
    np.testing.assert_allclose(*answers, atol=1e-5)
    limits = Limits(max_design_bytes=8 * 1500 * 6)
    fit_model(SMALL, fit_options(formula="y ~ ward * year"), limits)
    with pytest.raises(Refusal, match="all but repeat") as refusal:
        fit_model(SMALL, fit_options(formula="y ~ ward * I(year + 1e9)"), limits)
    assert refusal.value.column == "ward"


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "case", ["levels without events", "nested", "raw powers", "firth", "sampling weights", "clusters in strata"]
)
def test_a_fit_takes_far_less_memory_than_its_design_in_full(case):
    formula, options = CASES[case]
    assert peak_bytes(lambda: train(LARGE, formula, **options)) < FULL_DESIGN_BYTES / 2


def test_so_does_what_follows_it():
    model = train(LARGE, "rare ~ county + zip + log(age + 20)")

    def follow():
        assert sum(map(len, predict_batch(model, LARGE, BatchOptions(invalid_rows="mark")).parts)) == LARGE.rows
        assert np.isfinite(residuals(model, LARGE, "deviance").leverage).all()
        assert not term_tests(model, LARGE, Limits()).warnings

    assert peak_bytes(follow) < FULL_DESIGN_BYTES / 2


@pytest.mark.parametrize("kind", ["additive", "local"])
def test_so_do_the_other_kinds(kind):
    table = people(60_000, 190)  # few enough levels for a window
    assert peak_bytes(lambda: train(table, "y ~ age + zip", kind=kind)) < 8 * 60_000 * 190 / 2


@pytest.mark.parametrize(
    ("options", "limits"),
    [
        ({"formula": "y ~ zip"}, {"max_design_columns": 20}),
        ({"formula": "y ~ zip + ward + age"}, {"max_design_columns": 35}),
        ({"formula": "y ~ zip + ward + age", "kind": "additive"}, {"max_design_columns": 35}),
        ({"formula": "y ~ age + zip", "kind": "local", "span": 0.5}, {"max_local_columns": 20}),
        ({"formula": "y ~ ward + ns(age, 5):zip"}, {"max_design_bytes": 8 * 1500 * 10}),
    ],
)
def test_a_refusal_for_size_names_the_column(options, limits):
    with pytest.raises(Refusal, match="zip") as refusal:
        fit_model(SMALL, fit_options(**options), Limits(**limits))
    assert (refusal.value.code, refusal.value.column) == ("limit_exceeded", "zip")


def test_an_explanation_of_every_level_in_many_rows_is_refused_by_name():
    model = train(LARGE, "y ~ age + zip")
    with pytest.raises(Refusal, match="17,940,000 odds ratios") as refusal:
        predict_batch(model, LARGE, BatchOptions(explain=True))
    assert refusal.value.column == "zip" and "33,444 rows" in refusal.value.hint
