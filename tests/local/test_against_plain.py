"""The engine, which fits queries in blocks, beside a loop over the queries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.benchmarks.coverage import hump
from tests.local.plain import KERNELS, plain_fits
from tests.local.support import draw, local, take
from tests.support.frames import ask

DATA = draw(5_000, lambda data: hump(data["x"]) + data["z"] - 0.6 * data["s"])
DATA |= {"skewed": np.exp(4 * DATA["x"]), "tied": np.round(36 * DATA["x"]), "time": 1.7e12 + 1e6 * DATA["x"]}
QUERIES = take(DATA, slice(200))
CHECKED = slice(None, None, 17)

DESIGNS = {
    **{kernel: (["x"], [], {"span": 0.3, "kernel": kernel}) for kernel in KERNELS},
    **{f"degree {degree}": (["x"], ["s"], {"span": 0.4, "degree": degree}) for degree in (0, 1, 2)},
    "two terms": (["x", "z"], ["s"], {"span": 0.2}),
    "two terms, quadratic": (["x", "z"], [], {"span": 0.5, "degree": 2, "kernel": "tricube"}),
    "three terms": (["x", "z", "w"], [], {"span": 0.5}),
    "stretched": (["x", "z"], [], {"span": 0.3, "scale": {"z": 2.5}}),
    "span 1": (["x"], [], {"span": 1}),
    "span above 1": (["x", "z"], [], {"span": 3}),
    "bandwidths": (["x", "z"], ["s"], {"bandwidth": {"x": 0.2, "z": 0.5}}),
    "gaussian bandwidth": (["x"], [], {"bandwidth": {"x": 0.04}, "kernel": "gaussian"}),
    "unsmoothed number": (["x"], ["z"], {"span": 0.3}),
    "skewed": (["skewed"], [], {"span": 0.15}),
    "tied": (["tied"], ["s"], {"span": 0.3}),
    "tied, uniform kernel": (["tied"], [], {"bandwidth": {"tied": 5}, "kernel": "uniform"}),
    "timestamps": (["time"], [], {"span": 0.3, "degree": 2}),
    "match": (["x", "z"], [], {"span": 0.4, "match": ["g"]}),
    "offset": (["x"], ["s"], {"span": 0.3, "offset": "o"}),
}


def both(smooth, others, options):
    ours = dict(options)
    offset = [f"offset({ours.pop('offset')})"] if "offset" in ours else []
    if "ridge" in ours:
        ours["penalty"] = {"ridge": ours.pop("ridge")}
    model = local(DATA, "y ~ " + " + ".join(smooth + others + offset), smooth=smooth, **ours)
    return model, plain_fits(DATA, take(QUERIES, CHECKED), smooth, others, **options)


@pytest.mark.parametrize("name", DESIGNS)
def test_every_number_follows_the_definition(name):
    model, expected = both(*DESIGNS[name])
    answer = ask(model, QUERIES)
    assert_allclose(answer.log_odds[CHECKED], expected["log_odds"], rtol=0, atol=1e-6)
    assert_allclose(answer.log_odds_std_error[CHECKED], expected["sandwich"], rtol=1e-5)
    assert_allclose(answer.numbers[1:3, CHECKED], [expected["low"], expected["high"]], rtol=0, atol=1e-5)
    assert_allclose(answer.estimates.effective_n[CHECKED], expected["effective_n"], rtol=1e-6)
    if model.fit.kernel != "gaussian":  # whose far rows, of no weight to speak of, are not counted
        assert answer.estimates.neighbors[CHECKED].tolist() == expected["neighbors"].tolist()
        assert_allclose(
            ask(model, QUERIES, interval="quasibinomial").log_odds_std_error[CHECKED], expected["quasibinomial"], 1e-5
        )
    for interval in ("sandwich", "information"):
        assert_allclose(ask(model, QUERIES, interval=interval).log_odds_std_error[CHECKED], expected[interval], 1e-5)


def test_ridge_shrinks_the_standardised_slopes():
    model, expected = both(["x"], ["s"], {"span": 0.3, "ridge": 40})
    answer = ask(model, QUERIES, interval="sandwich")
    assert_allclose(answer.log_odds[CHECKED], expected["log_odds"], rtol=0, atol=1e-6)
    assert_allclose(answer.log_odds_std_error[CHECKED], expected["sandwich"], rtol=1e-5)


@pytest.mark.parametrize("name", ["degree 2", "two terms", "stretched", "bandwidths", "skewed", "offset"])
def test_explanations_are_the_local_slopes_and_half_widths(name):
    smooth, others, _ = DESIGNS[name]
    model, expected = both(*DESIGNS[name])
    explanations = [row["explanation"] for row in ask(model, QUERIES, interval="sandwich", explain=True).records()]
    for one, slopes, errors, widths in zip(
        explanations[CHECKED], expected["slopes"], expected["slope_errors"], expected["half_widths"], strict=True
    ):
        if name == "offset":
            assert one["terms"].pop()["odds_ratio"] == pytest.approx(np.e)
        assert [term["term"] for term in one["terms"]] == smooth + others
        ratios = [[term[f"odds_ratio{end}"] for term in one["terms"]] for end in ("", "_low", "_high")]
        assert_allclose(np.log(ratios), slopes + 1.959964 * np.outer([0, -1, 1], errors), rtol=1e-4, atol=1e-5)
        assert one["half_widths"] == pytest.approx(dict(zip(smooth, widths, strict=True)))
