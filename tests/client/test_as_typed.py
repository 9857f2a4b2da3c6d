"""Advice in the form that the command line takes."""

import pytest

from locallogit.cli.as_typed import as_typed


@pytest.mark.parametrize(
    ("advice", "typed"),
    [
        ('Give "penalty": {"ridge": "auto"}.', "Give --penalty ridge:auto."),
        ('give "invalid_rows": "mark".', "give --invalid-rows mark."),
        ('Leave `penalty` at "auto", or drop `age`.', "Leave --penalty auto, or drop `age`."),
        ("Score a held-out `dataset_id`.", "Score a held-out --on."),
        ("Add ?cascade=true.", "Add --cascade."),
        (
            "with missing=?&missing=<5; or types=my age:category.",
            "with --missing '?' --missing '<5'; or --types 'my age:category'.",
        ),
        ("with decimal=. for 1.2, or decimal=, for 12.", "with --decimal . for 1.2, or --decimal , for 12."),
        ("say header=false.", "say --no-header."),
    ],
)
def test_advice(advice, typed):
    assert as_typed(advice, {"penalty": "--penalty", "dataset_id": "--on"}) == typed
