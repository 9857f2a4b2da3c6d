"""What holds for every kind of model, so that a new one is checked as soon as it is listed."""

import json
from typing import get_args

import numpy as np
import pytest
from pydantic import ValidationError

from locallogit.api.problems import invalid_options
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import STATE_VERSION, ModelState
from locallogit.models.kinds import KINDS, kind_of, restore_model
from locallogit.models.prediction import predict
from locallogit.schemas.models import REQUESTS, FittedModel
from locallogit.schemas.predictions import PredictOptions
from tests.support.options import fit_options
from tests.support.scoring import read, simulated, trained

TABLE = read(simulated(truth=lambda x: 2 * np.cos(2 * x)))


@pytest.fixture(scope="module", params=REQUESTS)
def model(request):
    return trained(TABLE, "y ~ x + g", kind=request.param)[0]


def answers(model):
    return predict(model, model.encoding.queries(TABLE), PredictOptions()).records()


def test_every_kind_has_its_options_and_its_answer():
    assert (
        set(KINDS)
        == {*REQUESTS, "recalibrated"}
        == {shape.model_fields["kind"].default for shape in get_args(FittedModel)}
    )


def test_a_state_is_plain_data_and_gives_the_same_answers(model):
    state = model.state()
    assert not any(array.dtype.hasobject for array in state.arrays.values())
    stored = ModelState(json.loads(json.dumps(state.document, allow_nan=False)), state.arrays)
    restored = restore_model(stored, lambda: TABLE)
    assert restored.fit == model.fit and answers(restored) == answers(model)


def test_a_state_of_a_newer_release_is_refused(model):
    state = model.state()
    with pytest.raises(Refusal, match="newer release"):
        restore_model(ModelState(state.document | {"version": STATE_VERSION + 1}, state.arrays), lambda: TABLE)


def test_a_model_can_do_just_what_its_answer_says(model):
    can = model.fit.model_dump()["capabilities"]
    assert ("neighbors" in answers(model)[0]) == ("windows" in can)
    assert bool(model.smoothed_terms) == ("curves" in can)
    assert np.isfinite(model.likelihood_variances(model.encoding.queries(TABLE))).all() == ("coefficients" in can)
    if "coefficients" in can:
        assert len(kind_of(model).term_tests(model, TABLE, Limits()).tests) == 2
    else:
        with pytest.raises(Refusal, match="has no coefficients"):
            kind_of(model).coefficient_table(model, TABLE, 0.95, None, Limits())


def test_the_default_kind_is_global_and_a_null_is_no_option():
    assert fit_options(formula="y ~ x", span=None, match=None) == fit_options(formula="y ~ x", kind="global")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"span": 0.5}, 'span applies only to a local model: add "kind": "local"'),
        ({"kind": "lokal"}, "`kind` must be 'global' or 'local' or 'additive'"),
        ({"kind": ["local"]}, "`kind` must be"),
        ({"kind": "local", "span": -1}, ": `span`: input should be greater than 0"),
        ({"kind": "local", "span": 1, "bandwidth": 1}, ": give bandwidth or span, not both"),
        ({"spam": None}, "`spam`: there is no such option"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ValidationError) as error:
        fit_options(formula="y ~ x", **options)
    assert message in invalid_options(error.value.errors()).detail
