"""The report: what it says, what it keeps back, and that users' text stays text."""

import base64
import hashlib
import html
import re
from html.parser import HTMLParser

import numpy as np
import pytest

from locallogit.client import InvalidInput
from tests.support.scoring import simulated

pytestmark = pytest.mark.filterwarnings("ignore::locallogit.client.ServiceWarning")

MARKUP = '<script>alert("x")</script>'
LABELS = {
    "title": "A title",
    "event": "relapse",
    "columns": {"x": {"label": "Dose", "unit": "mg"}, "g": {"label": "Arm"}},
}


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, set(), set(), ""
        self.feed(source)
        self.text = " ".join(self.text.split())
        self.pictures = [base64.b64decode(data).decode() for data in re.findall(r';base64,([^"]+)"', source)]

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def frame():
    rows = simulated(400).assign(patient=[f"P-{row:05}" for row in range(400)])
    return rows.assign(site=np.where(rows.index < 3, "tiny", "large"), z=rows.z.mask(rows.index > 394))


@pytest.fixture(scope="module")
def dataset(service, frame):
    return service.upload(frame, name="The trial")


@pytest.mark.parametrize(
    "options", [{}, {"kind": "additive"}, {"kind": "local"}, {"kind": "local", "span": 0.9}], ids=str
)
def test_every_kind_and_its_recalibration_has_a_report_with_no_row(service, dataset, frame, options):
    model = service.fit(dataset, "y ~ x + z + g", labels=LABELS, threshold=0.33, **options)
    moved = service.recalibrate(model, service.upload(simulated(300, seed=1)), method="slope")
    page = Page(service.report(model, by="site", folds=3))
    assert f"{service.evaluate(model, folds=3).auc:.3f}" in page.text
    assert all(words in page.text for words in ("A title", "The trial, 400 rows", "Dose (mg)", "33%", "1 subgroup"))
    assert all(notice.detail in page.text for notice in model.warnings)
    assert "Dose (mg)" in page.pictures[0]
    everything = page.text + "".join(page.pictures)
    assert "tiny" not in everything
    assert not any(name in everything for name in frame.patient)
    assert not any(f"{value:.6f}"[:-1] in page.text for value in frame.x)
    assert f"b = {moved.recalibration.slope:.2f}" in Page(service.report(moved)).text


def test_a_warning_that_quotes_a_row_loses_its_value(service, frame):
    model = service.fit(service.upload(frame.assign(x=frame.x.mask(frame.index == frame.y.idxmax(), -4321.5))), "y ~ x")
    assert "4321" in model.warnings[0].detail.replace(",", "")
    text = Page(service.report(model, in_sample=True)).text
    assert model.warnings[0].code in text
    assert "4321" not in text.replace(",", "")


def test_the_equation_gives_the_models_risks(service, dataset):
    model = service.fit(dataset, "y ~ rcs(x, 3) + scale(z)")
    moved = service.recalibrate(model, service.upload(simulated(300, seed=1)), method="slope")
    source = service.report(moved, in_sample=True)
    coefficients = [float(value) for value in re.findall(r"</code></th><td>(-?\d[^<]*)</td><td>", source)]
    first, middle, last = map(float, re.search(r"knots ([^<]+)<", source)[1].split(","))
    centre, divisor = map(float, re.search(r"centre (\S+); divisor ([^<]+)<", source).groups())
    a, b = map(float, re.search(r"log-odds += (\S+) \+ (\S+) ×", source).groups())
    x, z = 0.9, -1.2
    cubes = [max(x - knot, 0) ** 3 for knot in (first, middle, last)]
    bend = cubes[0] - (cubes[1] * (last - first) - cubes[2] * (middle - first)) / (last - middle)
    score = np.dot(coefficients, [1, x, bend / (last - first) ** 2, (z - centre) / divisor])
    assert a + b * score == pytest.approx(service.predict(moved, {"x": x, "z": z}).predictions[0].log_odds, abs=1e-7)


def test_its_calls_make_the_same_model_again(service, server, dataset):
    model = service.fit(dataset, "y ~ x + g", subset='g != "c"', penalty={"ridge": 2}, labels=LABELS)
    calls = html.unescape(re.findall(r"<pre>(.*?)</pre>", service.report(model, folds=4), re.DOTALL)[-1])
    made = {}
    exec(calls.replace("Client()", f"Client({server.url!r}, '')"), made)
    assert (made["model"].coefficients, made["model"].labels) == (model.coefficients, model.labels)
    assert "4-fold" in made["html"]


def test_users_text_stays_text_under_a_strict_policy(service, server, frame):
    odd = frame.assign(g=frame.g.replace("a", MARKUP)).rename(columns={"x": MARKUP})
    labels = {"title": MARKUP, "event": MARKUP, "columns": {"g": {"label": MARKUP, "unit": '" onload="x'}}}
    model = service.fit(service.upload(odd, name=MARKUP), f"y ~ `{MARKUP}` + g", labels=labels)
    response = server.client.get(f"/v1/models/{model.id}/report", params={"by": "g"})
    page = Page(response.text)
    assert MARKUP in page.text
    assert "script" not in page.tags
    assert page.attributes <= {"lang", "charset", "http-equiv", "content", "name", "class", "scope", "alt", "src"}
    assert not any("<script" in picture for picture in page.pictures)
    style = re.search(r"<style>(.*)</style>", page.source, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'" in html.unescape(page.source)
    assert response.headers["content-security-policy"].startswith("default-src 'none'")


def test_held_out_data_stand_beside_the_training_data(service, dataset):
    model = service.fit(dataset, "y ~ x", subset='g == "a"')
    page = Page(service.report(model, dataset_id=dataset, subset='g == "b"'))
    assert "Development rowsEvaluation rows" in page.text
    assert 'g == "a"' in page.text
    with pytest.raises(InvalidInput, match="10 scored rows"):
        service.report(model, dataset_id=dataset, subset='site == "tiny"')


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("y ~ poly(x, 2) + ns(z, 2) + I(x > median(x)) + factor(n) + offset(z)", {"penalty": {"ridge": "auto"}}),
        ("y ~ x + day + flag", {"weights": {"column": "n", "type": "sampling"}, "cluster": "home"}),
        ("y ~ x + I(2 * x) + I(y * 1 > 0)", {"trials": "n"}),
    ],
)
def test_unusual_models_have_reports(service, frame, formula, options):
    days = np.datetime64("2020-01-01") + frame.index.to_numpy()
    rows = frame.assign(n=1 + frame.index % 3, home=frame.index % 40, day=days, flag=frame.index % 2 == 0)
    model = service.fit(service.upload(rows), formula, **options)
    page = Page(service.report(model, in_sample=True))
    assert all(term.term in page.text for term in model.coefficients)


@pytest.mark.parametrize("name", ["effect", "surface", "coefficients", "residuals", "decision"])
def test_plots_use_the_labels(service, dataset, name):
    model = service.fit(dataset, "y ~ x + z + g", labels=LABELS)
    options = {"residuals": {"vary": "x"}, "decision": {"by": "g"}}.get(name, {})
    assert ("Arm = a" if name == "decision" else "Dose (mg)") in service.plot(model, name, **options).decode()


def test_a_label_for_no_column_is_refused_and_labels_are_in_the_schema(service, dataset):
    with pytest.raises(InvalidInput, match="dose"):
        service.fit(dataset, "y ~ x", labels={"columns": {"dose": {"unit": "mg"}}})
    assert service.schema(service.fit(dataset, "y ~ x", labels=LABELS)).labels.event == "relapse"


def test_a_default_local_model_is_described_by_what_won(service, frame, dataset):
    straight = service.fit(dataset, "y ~ z", kind="local")
    assert straight.selection.winner == "global"
    text = Page(service.report(straight, in_sample=True)).text
    assert "nothing better than an ordinary logistic regression" in text
    assert "A row with a gap is answered by an additive model" in text
    assert "The window was chosen" not in text

    wide = service.upload(frame.assign(clinic=[f"c{row % 35}" for row in frame.index]))
    pictures = [
        Page(service.report(service.fit(wide, "y ~ x * z + clinic", kind=kind), in_sample=True)).pictures[0]
        for kind in ("local", "additive")
    ]
    assert re.findall(r"<text[^>]*>([^<]+)", pictures[0]) == re.findall(r"<text[^>]*>([^<]+)", pictures[1]) != []
