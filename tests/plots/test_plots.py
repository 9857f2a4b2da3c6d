import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

from locallogit.analyses import contrasts, effects
from locallogit.errors import Refusal
from locallogit.plots import OPTIONS_OF_PLOT, canvas, render
from locallogit.schemas.contrasts import ContrastsRequest
from locallogit.schemas.plots import PlotOptions
from locallogit.schemas.predictions import EffectsRequest
from tests.support.frames import table_of
from tests.support.scoring import evaluated, example, read, simulated, subject_of, trained
from tests.tables import uploads

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

FRAME = simulated(400, truth=lambda x: 1 - x**2).assign(day=pd.date_range("2020-01-01", periods=400, freq="3D"))
TABLE = read(FRAME)
GLOBAL, LOCAL = trained(TABLE, "y ~ x + z + g + day"), trained(TABLE, "y ~ x + z + g", kind="local")
BOTH = ["effect", "surface", "calibration", "roc", "residuals"]


def plot(name, pair, format="svg", **options):
    return render(name, format, subject_of(*pair), PlotOptions(**options))


def text_of(svg):
    return " ".join(element.text or "" for element in ElementTree.fromstring(svg).iterfind(".//{*}text"))


@pytest.fixture
def drawn(monkeypatch):
    """Draws a plot, and gives the axes of its figure."""

    def axes_of(*arguments, **options):
        figure = Figure()
        monkeypatch.setattr(canvas, "paint", lambda drawing, *_: drawing.draw(figure))
        plot(*arguments, **options)
        return figure.axes

    return axes_of


@pytest.mark.parametrize(
    ("name", "pair"),
    [
        *((name, pair) for name in BOTH for pair in (GLOBAL, LOCAL)),
        ("contrast", GLOBAL),
        ("coefficients", GLOBAL),
        ("selection", LOCAL),
    ],
)
def test_every_plot_fits_a_phone_with_nothing_cut_off(name, pair):
    image = imread(io.BytesIO(plot(name, pair, "png", width=320, dpi=96)))
    assert image.shape[1] == 320
    ink = image[..., :3].min(axis=2) < 0.9
    assert ink.mean() > 0.02
    assert not ink[[0, -1]].any()
    assert not ink[:, [0, -1]].any()


def test_size_follows_the_options():
    assert imread(io.BytesIO(plot("effect", GLOBAL, "png", width=500, height=300))).shape[:2] == (600, 1000)
    root = ElementTree.fromstring(plot("effect", GLOBAL, width=400, height=300))
    assert (root.get("width"), root.get("height")) == ("300pt", "225pt")


def test_effect_panels_draw_each_window_beside_the_global_fit(drawn):
    def curve(model, **window):
        request = EffectsRequest(vary=["x"], at={"g": "b", "z": 1}, **window)
        return np.array([point.probability for point in effects.analyse(subject_of(model), request).predictions], float)

    panels = drawn("effect", LOCAL, at=["g:b", "z:1"], bandwidth=["x:1,z:9"], span=[0.9])
    assert [axes.get_title() for axes in panels] == ["Bandwidth x 1, z 9", "Span 0.9"]
    for axes, window in zip(panels, [{"bandwidth": {"x": 1, "z": 9}}, {"span": 0.9}], strict=True):
        assert axes.lines[0].get_ydata() == pytest.approx(curve(LOCAL[0], **window), nan_ok=True)
        assert axes.lines[1].get_ydata() == pytest.approx(curve(trained(TABLE, "y ~ x + z + g")[0]))


def test_the_caption_says_when_the_varied_column_is_not_smoothed():
    pair = trained(TABLE, "y ~ x + z", kind="local", smooth=["x"], span=0.5)
    assert "z is not smoothed" in text_of(plot("effect", pair, vary=["z"]))
    assert "not smoothed" not in text_of(plot("effect", pair))


def test_calibration_roc_and_forest_draw_the_reported_numbers(drawn):
    result = evaluated(GLOBAL)
    (axes,) = drawn("calibration", GLOBAL)
    dots, bins = axes.collections[-1], result.calibration.bins
    assert np.asarray(dots.get_offsets()) == pytest.approx(np.array([(bin_.predicted, bin_.observed) for bin_ in bins]))
    assert np.corrcoef(dots.get_sizes(), [bin_.n for bin_ in bins])[0, 1] == pytest.approx(1)
    (axes,) = drawn("roc", GLOBAL, threshold=0.5)
    assert axes.lines[1].get_xdata() == pytest.approx([1 - point.specificity for point in result.roc])
    assert axes.lines[2].get_xydata()[0] == pytest.approx([1 - result.specificity, result.sensitivity])
    (axes,) = drawn("coefficients", GLOBAL)
    assert axes.lines[1].get_xdata() == pytest.approx([term.estimate for term in GLOBAL[0].fit.coefficients[1:]])
    assert np.exp(axes.get_xticks()) == pytest.approx([float(label.get_text()) for label in axes.get_xticklabels()])


def test_the_forest_gives_r_s_profile_interval():
    assert "0.63 (0.27, 1.47)" in text_of(
        plot("coefficients", trained(example("MASS", "Pima.tr"), "type ~ I(npreg > 0) + bp"))
    )


def test_a_global_surface_is_blank_away_from_the_rows():
    pair = trained(read(FRAME.assign(z=FRAME.x + FRAME.z / 5)), "y ~ x + z")
    image = imread(io.BytesIO(plot("surface", pair, "png", width=400, height=400, dpi=96, rug=False)))
    assert image[170:180, 180:190, :3].min(axis=2).max() < 0.9  # the middle
    assert image[30:80, 70:120].min() == image[260:310, 250:300].min() == 1  # the corners off the diagonal


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["effect", "roc", "coefficients"])
def test_names_stay_text(name):
    levels = {"a": "$\\frac{$", "b": "<script>&", "c": "日本\x07語"}
    frame = FRAME[["y", "x"]].assign(_g=FRAME.g.map(levels)).rename(columns={"x": "$cost$ " + "long " * 60})
    options = {} if name == "coefficients" else {"by": "_g"}
    pair = trained(table_of(frame), "y ~ .")
    text = text_of(plot(name, pair, title="$a\x00b$", width=900, **options))
    assert all(part in text for part in ("$a b$", "<script>&", "日本", "_g"))
    assert name == "coefficients" or "_g = $\\frac{$" in text
    assert plot(name, pair, "png", **options).startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "options", "shown"),
    [
        ("effect", {"vary": ["day"], "by": "g", "simultaneous": True}, "2022"),
        ("effect", {"vary": ["g"], "by": "z", "at": ["day:2021-03-04T05:06"]}, "2021-03-04T05:06"),
        ("surface", {"vary": ["day", "x"], "by": "g"}, "g = c"),
        ("residuals", {"vary": ["day"], "type": "pearson"}, "Pearson residual"),
        ("calibration", {"by": "g", "repeats": 2, "bins": [0.5]}, "2 times"),
        ("roc", {"by": "y", "in_sample": True, "threshold": 0.3}, "only one outcome"),
    ],
)
def test_options(name, options, shown):
    assert shown in text_of(plot(name, GLOBAL, **options))


@pytest.mark.parametrize("name", ["effect", "surface", "residuals"])
def test_the_last_day_of_the_calendar_can_be_drawn(name):
    frame = FRAME.assign(day=["2020-01-01", "2021-06-01", "2022-01-01", "9999-12-31"] * 100)
    table = uploads.read(frame.to_csv(index=False), types=["day:date"])  # the day is real, and no code
    assert re.search(r"\b800\d\b", text_of(plot(name, trained(table, "y ~ day + x"), vary=["day"])))


@pytest.mark.parametrize("name", BOTH)
def test_files_stay_small_on_large_data(name):
    assert len(plot(name, trained(table_of(simulated(60_000)), "y ~ x + z"))) < 600_000


def test_threads_get_the_same_bytes_and_leave_matplotlib_as_it_was():
    widths = [400, 500, 600] * 2
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda width: plot("effect", GLOBAL, width=width, title="$x$"), widths))
    assert together == [plot("effect", GLOBAL, width=width, title="$x$") for width in widths[:3]] * 2
    assert matplotlib.rcParams["text.parse_math"]


def test_matplotlib_waits_for_the_first_plot():
    code = "import sys, locallogit.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_every_option_belongs_to_a_plot():
    assert set().union(*OPTIONS_OF_PLOT.values(), {"width", "height", "dpi", "title"}) == set(PlotOptions.model_fields)


@pytest.mark.parametrize(
    ("name", "pair", "options", "named"),
    [
        ("roc", GLOBAL, {"vary": ["x"]}, "`vary` does not apply"),
        ("effect", GLOBAL, {"vary": ["x", "z"]}, "one `vary`"),
        ("effect", GLOBAL, {"at": ["z"]}, "`at`"),
        ("effect", GLOBAL, {"span": [0.5]}, "local"),
        ("effect", LOCAL, {"bandwidth": ["wide"]}, "positive number"),
        ("effect", LOCAL, {"bandwidth": ["x:nan"]}, "positive number"),
        ("effect", LOCAL, {"bandwidth": ["x:1,9"]}, "positive number"),
        ("surface", LOCAL, {"span": [0.5] * 5, "by": "g"}, "15 panels"),
        ("surface", GLOBAL, {"vary": ["x", "g"]}, "numeric"),
        ("surface", trained(TABLE, "y ~ x"), {}, "too few"),
        ("residuals", GLOBAL, {"vary": ["g"]}, "number or date"),
        ("coefficients", LOCAL, {}, "local"),
        ("coefficients", trained(TABLE, "y ~ 1"), {}, "only an intercept"),
        ("selection", GLOBAL, {}, "No window"),
        ("effect", GLOBAL, {"format": "png", "width": 2000, "dpi": 600}, "dots"),
    ],
)
def test_refusals(name, pair, options, named):
    with pytest.raises(Refusal, match=named):
        plot(name, pair, **options)


@pytest.mark.parametrize("measure", ["difference", "ratio"])
def test_the_contrast_plot_draws_each_subgroup_against_the_reference(drawn, measure):
    (axes,) = drawn("contrast", GLOBAL, vary=["x"], range=["x:-1,1"], points=3, reference="1", by="g", measure=measure)
    answer = contrasts.analyse(subject_of(*GLOBAL), ContrastsRequest(set={"x": [1, -1, 0, 1]}, by="g"))
    for line, group in zip(axes.lines[1:], answer.groups, strict=True):
        assert list(line.get_xdata()) == [-1, 0, 1]
        assert line.get_ydata() == pytest.approx([getattr(one, measure) for one in group.differences])


@pytest.mark.parametrize(("name", "reference"), [("g", "g = a"), ("day", "day = 2021-")])
def test_the_contrast_plot_names_its_reference(name, reference):
    assert f"Against {reference}" in text_of(plot("contrast", GLOBAL, vary=[name]))
