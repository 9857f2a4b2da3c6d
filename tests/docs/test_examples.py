import pytest
from pytest import approx

from locallogit.client import Client
from tests.docs.pages import PAGES, ROOT, blocks_of, run_page

PIMA, SEATED = ROOT / "docs" / "pima.md", ROOT / "docs" / "seated-minutes.md"
DATA = ROOT.parent / "shared" / "data"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in (PIMA, SEATED) and blocks_of(page)], ids=lambda page: page.name
)
def test_the_examples_run_and_answer_as_shown(page, demo, folder):
    run_page(page, demo, folder)


def test_the_pima_example_gives_the_figures_of_r(demo, folder):
    run_page(PIMA, demo, folder)
    with Client(demo.url, "") as client:
        model, scores = client.model("pima-bp"), client.evaluate("pima-bp", in_sample=True)
    assert model.formula == "type ~ I(npreg > 0) + bp"
    assert [f"{row.estimate:.3g}" for row in model.coefficients] == ["-3.16", "-0.468", "0.0403"]
    assert round(model.summary.deviance, 1) == 246.4
    assert scores.confusion.model_dump() == {"tn": 125, "fn": 60, "fp": 7, "tp": 8}
    assert round(scores.brier, 4) == 0.2136


@pytest.mark.skipif(not DATA.is_dir(), reason=f"nhanes.dat is not distributed: put it in {DATA}")
def test_the_seated_minutes_analysis(demo, folder):
    (folder / "nhanes.dat").symlink_to(DATA / "nhanes.dat")
    run_page(SEATED, demo, folder)
    with Client(demo.url, "") as client:
        model = client.model("seated-global")
        local = client.predict("seated-local", [{"V20": minutes} for minutes in (120, 480, 840)]).predictions
        assert client.model("seated-auc").bandwidth["V20"] in (200, 300)
    # From R's glm: on all rows, and under Epanechnikov weights around each of the three values.
    assert model.rows_used == 6367
    assert [row.estimate for row in model.coefficients] == approx([-2.061921, 0.001019796], rel=1e-5)
    assert [row.probability for row in local] == approx([0.1162118, 0.1772749, 0.1089314], rel=1e-5)
    pictures = {path.name for path in (ROOT / "docs" / "images").glob("seated-*")}
    assert pictures == {path.name for path in folder.glob("seated-*")} != set()
