"""The plot of terms, and the other plots and analyses of an additive model."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from locallogit.errors import Refusal
from locallogit.plots import canvas, render
from locallogit.schemas.plots import PlotOptions
from tests.additive.support import answers, draw
from tests.support.scoring import read, subject_of, trained

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FRAME = draw(lambda rows: np.sin(2 * rows.a) + rows.b * rows.c, 3000)
FRAME = FRAME.assign(
    a=FRAME.a.mask(FRAME.index < 200),
    ward=[f"w{row % 30}" for row in range(3000)],
    sex=["f", "m", "<b>"] * 1000,
    day=pd.date_range("2020-01-01", periods=3000),
)
TABLE = read(FRAME)
PAIR = trained(TABLE, "y ~ . + sex:day + a:b:c", kind="additive")


def plot(name, pair=PAIR, **options):
    return render(name, "svg", subject_of(*pair), PlotOptions(**options))


@pytest.fixture
def figure(monkeypatch):
    figure = Figure()
    monkeypatch.setattr(canvas, "paint", lambda drawing, *_: drawing.draw(figure))
    return figure


def test_a_curve_is_the_models_own_less_its_mean(figure):
    model, _ = pair = trained(TABLE, "y ~ a + sex", kind="additive", interactions="none")
    plot("terms", pair, term=["a"])
    x, drawn = figure.axes[0].lines[1].get_data()
    along = answers(model, pd.DataFrame({"a": x, "sex": "f"})).log_odds
    np.testing.assert_allclose(drawn, along - answers(model, FRAME.assign(sex="f")).log_odds.mean(), atol=1e-3)


def test_terms_come_in_order_of_importance_with_pairs_as_surfaces(figure):
    plot("terms")
    titles = [axes.get_title("center") or axes.get_title("left") for axes in figure.axes]
    assert titles[:2] == ["b:c", "a"] and "sex:day" in titles and "a:b:c" not in titles
    surface = figure.axes[0].collections[0].get_array()
    assert surface[0, 0] > 2 > -2 > surface[0, -1]


def test_the_global_fit_beside_an_effect_is_the_real_one(figure):
    plot("effect", trained(TABLE, "y ~ a + sex", kind="additive"), at=["sex:m"])
    x, drawn = figure.axes[0].lines[1].get_data()
    expected = answers(trained(TABLE, "y ~ a + sex")[0], pd.DataFrame({"a": x, "sex": "m"})).probability
    np.testing.assert_allclose(drawn, expected)


@pytest.mark.parametrize(
    ("name", "options"), [("terms", {}), ("effect", {}), ("surface", {}), ("residuals", {}), ("roc", {"folds": 2})]
)
def test_plots_are_drawn_with_names_as_text(name, options):
    svg = plot(name, **options)
    assert svg.count(b"<path") > 10 and b"<b>" not in svg


def test_an_unknown_term_and_a_model_without_terms_are_refused():
    with pytest.raises(Refusal, match="no term 'c:b'"):
        plot("terms", term=["c:b"])
    with pytest.raises(Refusal, match="Only an additive model"):
        plot("terms", trained(TABLE, "y ~ a"))
