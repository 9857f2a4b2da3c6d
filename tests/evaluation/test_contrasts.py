"""Contrasts against statsmodels, against predictions, and against the truth."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from locallogit.analyses import recalibration
from locallogit.analyses.contrasts import analyse
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.model_files.reading import read_model
from locallogit.model_files.writing import write_model
from locallogit.models.kinds import restore_model
from locallogit.schemas.contrasts import ContrastsRequest
from locallogit.schemas.kinds.recalibrated import RecalibrateRequest
from locallogit.schemas.kinds.shared import ModelOrigin
from tests.benchmarks.contrasts import Study, coverage
from tests.support.frames import ask, table_of
from tests.support.scoring import assert_holds, read, simulated, subject_of, trained

KINDS = pytest.mark.parametrize("kind", ["global", "additive"])
NUMBERS = {"rows", "risks", "differences"}


def contrasted(pair, held_out=None, **options):
    return analyse(subject_of(*pair, held_out), ContrastsRequest(**options))


def numbers(answer):
    return answer.model_dump(include=NUMBERS)


def warnings_of(answer):
    return {notice.code: notice.detail for notice in answer.warnings}


def test_a_difference_is_the_marginal_effect_of_statsmodels():
    frame = simulated().assign(t=lambda frame: 1 * (frame.z + frame.x > 0))
    theirs = smf.logit("y ~ t + x", frame).fit(disp=0).get_margeff(dummy=True)
    answer = contrasted(trained(read(frame), "y ~ t + x"), set={"t": [0, 1]})
    low, high = theirs.conf_int()[0]
    expected = {"difference": theirs.margeff[0], "std_error": theirs.margeff_se[0], "conf_low": low, "conf_high": high}
    assert_holds(answer.differences, [expected])


def test_two_groups_get_the_textbook_intervals():
    table = read({"events": [15, 40], "n": [100, 120], "arm": ["control", "treated"]})
    answer = contrasted(trained(table, "events ~ arm", trials="n"), set={"arm": ["control", "treated"]}, conf_level=0.9)
    z, ratio = stats.norm.ppf(0.95), (40 / 120) / 0.15
    katz = np.exp(z * np.sqrt(1 / 15 - 1 / 100 + 1 / 40 - 1 / 120))
    error = np.sqrt(0.15 * 0.85 / 100 + 2 / 9 / 120)
    assert_holds(answer.differences, [{"std_error": error, "ratio_low": ratio / katz, "ratio_high": ratio * katz}])
    odds = 15 / 85 * np.exp(z * np.sqrt(1 / 15 + 1 / 85))
    assert answer.risks[0].conf_high == pytest.approx(odds / (1 + odds))


@KINDS
def test_each_risk_is_the_weighted_mean_prediction(kind):
    frame = simulated().assign(w=lambda frame: np.exp(frame.z))
    weights = {"column": "w", "type": "sampling"}
    model, table = trained(read(frame), "y ~ x * g + z", kind=kind, weights=weights)
    request = {"set": {"g": ["b", "a"], "x": [0, 1]}}
    answer = contrasted((model, table), **request)
    assert [tuple(risk.set.values()) for risk in answer.risks] == [("b", 0), ("a", 0), ("b", 1), ("a", 1)]
    for risk in answer.risks:
        predicted = ask(model, frame.assign(**risk.set)).probability
        assert risk.probability == pytest.approx(np.average(predicted, weights=frame.w))
        assert risk.conf_low < risk.probability < risk.conf_high
    change = answer.differences[0]
    assert change.conf_high - change.conf_low == pytest.approx(
        2 * change.std_error * stats.t.ppf(0.975, answer.degrees_of_freedom)
    )
    assert_holds(contrasted((restore_model(model.state(), None), table), **request), numbers(answer))
    assert_holds(contrasted((model, None), read(frame[["z", "w"]]), **request), numbers(answer))
    assert_holds(contrasted((model, None), rows=frame[["z", "w"]].to_dict("records"), **request), numbers(answer))
    assert "unweighted" in warnings_of(contrasted((model, None), read(frame[["z"]]), **request))


def test_counts_weigh_as_repeated_rows():
    tallies = pd.DataFrame({"s": [1, 5, 2, 30], "f": [9, 7, 4, 12], "x": [0, 1, 0, 1], "z": [0, 0, 1, 2]})
    each = [tallies.loc[tallies.index.repeat(tallies[side])].assign(y=int(side == "s")) for side in "sf"]
    expected = contrasted(trained(read(pd.concat(each)), "y ~ x + z"), set={"x": [0, 1]}).differences[0].model_dump()
    pair = trained(read(tallies), "cbind(s, f) ~ x + z")
    for held_out in (None, pair[1]):
        assert_holds(contrasted(pair, held_out, set={"x": [0, 1]}).differences[0], expected)


def test_one_row_is_its_own_prediction():
    pair = trained(read(simulated()), "y ~ ns(x, 2) + offset(z)")
    answer = contrasted(pair, set={"x": [0.5]}, rows=[{"z": 1}])
    expected = ask(pair[0], {"x": [0.5], "z": [1]}).records()[0]
    assert_holds(answer.risks, [{name: expected[name] for name in ("probability", "conf_low", "conf_high")}])
    assert answer.differences == []


def test_the_summed_error_of_one_additive_row_is_that_of_its_prediction():
    frame = simulated(600).assign(clinic=[f"c{row % 15}" for row in range(600)])
    model, _ = trained(read(frame), "y ~ .", kind="additive")
    row = {"x": [9.0], "z": [-8.0], "g": ["a"], "clinic": ["new"]}
    loadings = model.summed_loadings(model.encoding.queries(table_of(row)), np.array([2.0]))
    assert np.linalg.norm(loadings) == pytest.approx(2 * ask(model, row).log_odds_std_error[0])


@KINDS
def test_subgroups_are_subsets(kind):
    pair = trained(read(simulated()), "y ~ x + z", kind=kind, subset="z > -1")
    answer = contrasted(pair, set={"x": [0, 1]}, by="g")
    assert_holds(answer, numbers(contrasted(pair, set={"x": [0, 1]})))
    assert answer.rows == pair[0].fit.rows_used
    for group in answer.groups:
        assert_holds(group, numbers(contrasted(pair, set={"x": [0, 1]}, subset=f'g == "{group.value}"')))


@KINDS
def test_rows_without_an_answer_are_left_out_and_counted(kind):
    frame = simulated()
    pair = trained(read(frame), "y ~ x + z", kind=kind)
    frame.loc[:2, "z"], frame.loc[5:9, "x"] = None, None
    answer = contrasted(pair, read(frame), set={"x": [0, 1]})
    assert_holds(answer, numbers(contrasted(pair, read(frame[3:]), set={"x": [0, 1]})))
    assert warnings_of(answer) == {
        "incomplete_rows": "3 of 300 rows were left out of the average: 3 with a missing value (z in 3)."
    }


def test_values_that_the_data_do_not_support_are_warned_of():
    frame = simulated(1000).assign(z=lambda frame: frame.x + frame.z / 20)
    pair = trained(read(frame), "y ~ x + z")
    assert warnings_of(contrasted(pair, set={"x": [0, 50]})).keys() == {"extrapolated", "little_overlap"}


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"set": {"y": [0, 1]}}, "unknown_column", "no input 'y'"),
        ({"set": {"g": ["a", "d"]}}, "unknown_level", "in `set`"),
        ({"set": {"g": ["a", None]}}, "invalid_value", "missing value"),
        ({"set": {"z": [1, -9]}}, "invalid_value", "With z set to -9: log"),
        ({"set": {"twin": [0, 1]}}, "invalid_value", "no estimate for row 1"),
        ({"set": {"z": [0] * 40, "x": [0] * 40}}, "limit_exceeded", "1,600"),
        ({"set": {"z": [0, 1]}, "rows": [{"x": 1}]}, "missing_column", "Row 1 has no"),
        ({"set": {"z": [0, 1]}, "subset": "x > 1.5"}, "invalid_request", "None of the rows that the model"),
    ],
)
def test_refusals(options, code, words):
    pair = trained(read(simulated().eval("twin = 2 * x")), "y ~ x + twin + log(z + 5) + g", subset="x < 1.5")
    with pytest.raises(Refusal, match=words) as refused:
        contrasted(pair, **options)
    assert refused.value.code == code


@KINDS
def test_a_recalibrated_model_averages_over_its_new_population(kind):
    new = read(frame := simulated(seed=1, truth=lambda x: x + 1))
    subject = subject_of(*trained(read(simulated()), "y ~ x + z", kind=kind), new)
    model = recalibration.analyse(subject, RecalibrateRequest(dataset_id="d", subset='g != "a"')).model
    risk = contrasted((model, new), set={"x": [0, 1]}).risks[1]
    assert risk.probability == pytest.approx(ask(model, frame[frame.g != "a"].assign(x=1)).probability.mean())
    assert risk.conf_low < 1 / (1 + np.exp(-2)) < risk.conf_high


def test_a_local_model_is_refused_with_the_kinds_that_can():
    with pytest.raises(Refusal, match="Global and additive"):
        contrasted(trained(read(simulated()), "y ~ x", kind="local", span=0.5), set={"x": [0, 1]})


@KINDS
def test_intervals_cover_an_effect_among_idle_columns(kind):
    shares = coverage(Study(600, 0.5, idle=10), kind, draws=60, seed=0)
    assert 0.91 <= shares.mean() <= 0.985
    assert shares.min() >= 0.87


@KINDS
def test_a_model_file_gives_the_same_contrasts(kind):
    model, table = trained(read(simulated()), "y ~ x + z + g", kind=kind, subset="z > -1", cluster="z")
    origin = ModelOrigin(
        id="m_1", name=None, created_at=datetime.now(UTC), dataset_id=None, dataset_sha256="0" * 64, service_version="0"
    )
    opened = read_model(write_model(model, origin, lambda: table, include_rows=False), Limits()).model
    request = {"set": {"x": [0, 1]}, "rows": [{"z": 0, "g": "a"}]}
    assert numbers(contrasted((opened, None), **request)) == numbers(contrasted((model, table), **request))
    assert opened.encoding.inputs["x"].bulk == model.encoding.inputs["x"].bulk
