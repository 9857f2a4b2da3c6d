"""The additive model's part in the default local model."""

import json

import numpy as np
import pandas as pd
import pytest

from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import ModelState
from locallogit.models.kinds import restore_model
from locallogit.progress import Watcher, watched_by
from tests.additive.support import additive, answers, draw, with_outcome
from tests.support.scoring import evaluated, read, trained


def local(frame, formula="y ~ .", **options):
    return trained(read(frame), formula, kind="local", **options)[0]


def codes(model):
    return [warning.code for warning in model.fit.warnings]


def curves(rows):
    return np.sin(2 * rows.a) + 0.5 * rows.b**2 - 1


def twist(rows):
    """No sum of curves and pairs comes near this."""
    return 0.9 * rows.a * rows.b * rows.c + 0.5 * (rows.a + rows.b + rows.c)


WIDE = draw(curves, 2000, columns="abcdefgh")


def test_on_a_wide_table_the_answers_are_the_additive_models_and_the_answer_says_so():
    model, alone = local(WIDE), additive(WIDE)
    found = answers(model, WIDE[:50])
    np.testing.assert_array_equal(found.numbers, answers(alone, WIDE[:50]).numbers)
    assert (found.interval, found.records()[0]["neighbors"]) == ("bias_corrected", 2000)
    selection = model.fit.selection
    assert (selection.winner, codes(model), model.fit.terms) == ("additive", ["additive_model_chosen"], alone.fit.terms)
    assert selection.additive_score < selection.global_score and selection.not_searched in model.fit.warnings[0].detail


def test_the_additive_score_is_near_that_of_real_refits():
    pair = trained(read(WIDE), "y ~ .", kind="local")
    assert pair[0].fit.selection.additive_score == pytest.approx(evaluated(pair).log_loss, abs=0.006)


def test_a_window_wins_on_a_wide_table_where_three_numbers_act_together():
    frame = draw(twist, 5000, columns="abcde")
    model = local(frame)
    assert model.fit.selection.winner == "window" and {"a", "b", "c"} <= set(model.fit.smooth) and not codes(model)


def test_with_few_numbers_the_additive_models_interval_holds_the_rivals():
    frame = draw(curves, 3000, columns="ab")
    model, rows = local(frame), frame[:200]
    assert model.fit.selection.winner == "additive"
    own, held = answers(additive(frame), rows, explain=True), answers(model, rows, explain=True)
    np.testing.assert_array_equal(held.probability, own.probability)
    assert (held.conf_low <= own.conf_low).all() and (held.conf_high >= own.conf_high).all()
    assert (held.conf_high - held.conf_low).mean() > 1.1 * (own.conf_high - own.conf_low).mean()
    np.testing.assert_array_equal(answers(model, rows, interval="sandwich").numbers, own.numbers)
    quick = answers(local(frame, tolerance=0.02), rows)
    np.testing.assert_allclose(quick.numbers[:3], held.numbers[:3], atol=0.02, rtol=0)


@pytest.fixture(scope="module")
def gappy():
    frame = draw(twist, 4000).assign(ward=np.random.default_rng(0).choice(["north", "south"], 4000))
    return frame.assign(a=frame.a.mask(frame.index < 400))


def test_where_a_window_wins_it_answers_complete_rows_and_the_additive_model_the_rest(gappy):
    model, formula = local(gappy), "y ~ a + b + c + ward"
    assert (model.fit.selection.winner, model.fit.rows_used) == ("window", 4000)
    assert codes(model) == ["gaps_answered_apart"]
    window = local(gappy, formula, span=model.fit.span, scale=model.fit.scale, smooth=model.fit.smooth)
    rows, options = gappy[395:405], {"interval": "sandwich", "explain": True}
    found, by_window = answers(model, rows, **options), answers(window, rows, **options)
    np.testing.assert_array_equal(found.numbers[:, :5], answers(additive(gappy), rows).numbers[:, :5])
    np.testing.assert_allclose(found.numbers[:, 5:], by_window.numbers[:, 5:], atol=1e-7)
    np.testing.assert_allclose(found.estimates.slopes[5:], by_window.estimates.slopes[5:], atol=1e-6)
    assert found.records()[0]["flags"] == ("missing_value",) and found.records()[0]["causes"] == ("a",)
    assert answers(model, [{"a": 0, "b": None, "c": 0, "ward": "north"}]).records()[0]["status"] == "missing_input"


@pytest.mark.parametrize(
    "formula", ["y ~ a + poly(b, 2) + ward * c + offset(c)", "y ~ 0 + ward + a + cut(b, c(-3, 0, 3))"]
)
def test_a_preview_is_the_window_of_the_complete_rows(gappy, formula):
    frame, rows = gappy[300:1300], gappy[400:420].assign(b=0.1)
    preview = local(frame, formula).with_window({"a": 1.5}, None, Limits())
    expected = answers(local(frame, formula, bandwidth={"a": 1.5}), rows)
    np.testing.assert_allclose(answers(preview, rows).numbers, expected.numbers, atol=1e-7)


def test_a_design_too_wide_for_any_window_still_gives_a_model_that_can_be_stored():
    frame = WIDE.assign(zip=[f"z{row % 300}" for row in range(2000)])
    model = local(frame)
    assert "308 columns" in model.fit.selection.not_searched and codes(model) == ["additive_model_chosen"]
    with pytest.raises(Refusal, match="can have no window"):
        model.with_window(None, 0.5, Limits())
    state = model.state()
    restored = restore_model(ModelState(json.loads(json.dumps(state.document)), state.arrays), lambda: read(frame))
    assert answers(restored, frame[:9]).records() == answers(model, frame[:9]).records()


def test_with_no_complete_row_the_additive_model_answers():
    frame = WIDE.assign(c=WIDE.c.mask(WIDE.index % 2 == 0), d=WIDE.d.mask(WIDE.index % 2 == 1))
    model = local(frame)
    assert model.fit.selection.not_searched == "Too few rows are without a gap."
    assert np.isfinite(answers(model, frame).probability).all()


def test_a_window_that_scores_best_and_does_not_win_says_why():
    frame = pd.DataFrame({"a": np.linspace(-2, 2, 150)})
    selection = local(with_outcome(frame, 4 * np.sin(4 * frame.a))).fit.selection
    best = min(selection.candidates, key=lambda candidate: candidate.score)
    assert best.score < selection.global_score and not best.chosen and "under 15 of the rarer outcome" in best.barred


@pytest.mark.parametrize("options", [{}, {"cluster": "ward"}, {"tolerance": 0.02}], ids=str)
def test_progress_reaches_its_end_only_with_the_fit(options):
    class Recording(Watcher):
        def check(self):
            seen.append(self.fraction)

    seen, table = [], read(draw(curves, 1500, columns="ab").assign(ward=np.arange(1500) % 50))
    with watched_by(recording := Recording()):
        trained(table, "y ~ a + b", kind="local", **options)
    recording.check()
    assert seen[len(seen) // 2] < 0.9 and seen[-len(seen) // 20] < 0.999 and seen[-1] == pytest.approx(1)
