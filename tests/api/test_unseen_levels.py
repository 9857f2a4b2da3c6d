"""An analysis has no flags for its rows, so a warning says when new levels were taken for average ones."""

import pytest

from locallogit.client import Client
from tests.support.scoring import simulated

pytestmark = pytest.mark.filterwarnings("ignore::locallogit.client.ServiceWarning")


def told(answer):
    return [notice.detail.partition(".")[0] for notice in answer.warnings if notice.code == "unseen_level"]


def test_every_analysis_of_new_rows_counts_them(server):
    old, new = simulated(240), simulated(120, seed=1)
    with Client(server.url, "") as client:
        training = client.upload(old.assign(clinic=[f"c{row % 12}" for row in old.index]))
        model = client.fit(training, "y ~ x + clinic", kind="additive")
        later = client.upload(new.assign(clinic=["Clinic 1"] * 30 + [None] * 5 + ["c1"] * 85))
        counted = ["30 of 120 rows have a level that training never saw: clinic in 30"]
        assert told(client.evaluate(model, dataset_id=later)) == counted
        assert told(client.contrasts(model, set={"x": [0, 1]}, dataset_id=later)) == counted
        assert told(client.recalibrate(model, later)) == [counted[0].replace("120", "115")]
        assert told(client.contrasts(model, set={"x": [0, 1]}, rows=[{"clinic": "c 1"}]))
        assert not told(client.contrasts(model, set={"clinic": ["c1", "c2"]}, dataset_id=later))
        assert not told(client.evaluate(model, dataset_id=later, subset='clinic == "c1"'))


def test_levels_may_be_numbers(server):
    old, new = simulated(240), simulated(120, seed=1)
    with Client(server.url, "") as client:
        training = client.upload(old.assign(clinic=old.index % 12 - 2, grade=old.index % 2))
        model = client.fit(training, "y ~ x + factor(clinic) + factor(grade)", kind="additive")
        later = client.upload(new.assign(clinic=[99] * 7 + [-2] * 113, grade=[0] * 117 + [2] * 3))
        evaluation = client.evaluate(model, dataset_id=later)
    assert told(evaluation) == ["7 of 120 rows have a level that training never saw: factor(clinic) in 7"]
    assert "(factor(grade) in 3)" in evaluation.warnings[0].detail
