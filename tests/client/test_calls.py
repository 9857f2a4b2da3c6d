"""The client against a real service."""

import inspect
import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from locallogit.client import (
    Cancelled,
    Client,
    Conflict,
    Forbidden,
    InvalidInput,
    NotFound,
    ServiceWarning,
    Unauthorized,
)
from locallogit.example import pima_csv
from locallogit.schemas.datasets import ReadOptions, UploadOptions
from locallogit.schemas.evaluation import ComparisonRequest, EvaluateRequest
from locallogit.schemas.kinds.shared import Ridge
from locallogit.schemas.models import FitRequest
from locallogit.schemas.options import options_of
from locallogit.schemas.plots import PlotOptions
from locallogit.schemas.predictions import BatchOptions, EffectsRequest
from tests.support.server import Server, answer

WOMAN = {"age": 45, "bmi": 27}
SLOW = {"folds": 100, "repeats": 50}


def test_the_answers_are_those_of_the_http_api(service, client):
    def same(ours, method, path, **request):
        theirs = answer(client.request(method, f"/v1/{path}", **request))
        assert ours.model_dump(mode="json", exclude_unset=True) == theirs

    local, both = "models/pima-local", ["pima-global", "pima-local"]
    same(service.model("pima-local"), "GET", local)
    same(service.schema("pima-local"), "GET", f"{local}/schema")
    body = {"conf_level": 0.8, "explain": True}
    same(service.predict("pima-local", WOMAN, **body), "POST", f"{local}/predict", json={"rows": [WOMAN], **body})
    body = {"at": {"bmi": 30}, "points": 4}
    same(service.effects("pima-local", "age", **body), "POST", f"{local}/effects", json={"vary": ["age"], **body})
    same(service.evaluate("pima-local", in_sample=True), "POST", f"{local}/evaluate", json={"in_sample": True})
    same(service.compare(both, folds=2), "POST", "comparisons", json={"model_ids": both, "folds": 2})
    same(service.coefficients("pima-global", method="wald"), "GET", "models/pima-global/coefficients?method=wald")
    same(service.tests("pima-global"), "GET", "models/pima-global/tests")
    assert [row.row for row in service.residuals("pima-global")] == list(range(1, 201))


@pytest.mark.parametrize(
    "method, shapes, elsewhere",
    [
        (Client.upload, [UploadOptions], set()),
        (Client.fit, [FitRequest], {"dataset_id"}),
        (Client.predict, [ReadOptions, BatchOptions], set()),
        (Client.compare, [ComparisonRequest], {"model_ids"}),
        (Client.evaluate, [EvaluateRequest], set()),
        (Client.effects, [EffectsRequest], set()),
        (Client.plot, [PlotOptions], set()),
    ],
)
def test_the_keywords_are_the_services_options(method, shapes, elsewhere):
    own = {"self", "model", "models", "dataset", "data", "progress", *["name", "format"] * (method is Client.plot)}
    assert inspect.signature(method).parameters.keys() - own == options_of(*shapes).keys() - elsewhere


def test_a_method_documents_its_options():
    assert "folds: int = 10" in str(inspect.signature(Client.evaluate))
    assert "held-out dataset" in Client.evaluate.__doc__ and "by: Also score each subgroup" in Client.evaluate.__doc__
    assert "decimal: The decimal mark" in Client.predict_frame.__doc__


def test_an_analysis_takes_its_arguments_by_position_or_by_name(service):
    assert service.residuals("pima-global", "pearson") == service.residuals(model="pima-global", type="pearson")
    assert service.residuals("pima-global", "pearson") != service.residuals("pima-global")
    assert service.effects("pima-global", "age", points=2) == service.effects("pima-global", vary=["age"], points=2)
    assert len(service.compare(models=iter(["pima-global", "pima-local"]), in_sample=True).models) == 2
    with pytest.raises(TypeError, match="vary"):
        service.effects("pima-global")
    with pytest.raises(InvalidInput, match="Did you mean `folds`"):
        service.evaluate("pima-global", fold=3)


def test_options_may_be_schemas_or_numpy_values(service, pima_id):
    assert service.fit(pima_id, "type ~ age", penalty=Ridge(ridge=2)).penalty == Ridge(ridge=2)
    selection = {"bandwidths": np.array([20.0, 40.0]), "folds": np.int64(3)}
    model = service.fit(pima_id, "type ~ age", kind="local", selection=selection)
    assert [candidate.bandwidth for candidate in model.selection.candidates] == [{"age": 20}, {"age": 40}]


@pytest.mark.parametrize("options", [{"bandwith": 5}, {"bandwidth": float("nan")}, {"bandwidth": np.inf}])
def test_a_bad_option_is_never_dropped(service, pima_id, options):
    with pytest.raises(InvalidInput, match="bandwidth"):
        service.fit(pima_id, "type ~ age", kind="local", **options)


def test_plot_options_reach_the_query(service, client):
    windows = [{"age": 20, "bmi": 10}, {"age": 40, "bmi": 20}]
    svg = service.plot("pima-local", vary="age", at={"bmi": 27}, bandwidth=windows, rug=False, points=5)
    query = "vary=age&at=bmi:27&bandwidth=age:20,bmi:10&bandwidth=age:40,bmi:20&rug=false&points=5"
    assert svg == client.get(f"/v1/models/pima-local/plots/effect.svg?{query}").content
    assert service.plot("pima-local", format="png", bandwidth=windows[0], points=5).startswith(b"\x89PNG")


def test_an_error_carries_its_cause(service, pima_id):
    with pytest.raises(InvalidInput) as caught:
        service.predict("pima-global", [WOMAN, {"Age": 45, "bmi": 27}])
    error = pickle.loads(pickle.dumps(caught.value))  # as a pool of processes would pass it on
    assert (error.code, error.status, error.column, error.row) == ("missing_column", 422, "age", 2)
    assert error.detail in str(error) and "'Age'" in error.hint
    with pytest.raises(InvalidInput, match="Did you mean 'age'") as caught:
        service.fit(pima_id, "type ~ agee", progress=lambda share: None)
    assert caught.value.code == "unknown_column"


@pytest.mark.parametrize("name", ["", "..", "pima-global/schema", "pima-global?force=true", "pima-global#"])
def test_a_name_never_leads_to_another_resource(service, name):
    with pytest.raises((InvalidInput, NotFound)):
        service.model(name)


def test_the_services_warnings_are_raised_where_the_call_was_made(service):
    dataset = service.upload(b"y,x\n0,1\n0,2\n1,3\n1,4\n")
    with pytest.warns(ServiceWarning) as caught:
        service.fit(dataset, "y ~ x")
    assert any("[separation]" in str(warning.message) and warning.filename == __file__ for warning in caught)


def test_the_life_of_a_dataset_a_model_and_an_alias(service):
    dataset = service.upload(pima_csv(), name="Ålborg & co")
    model = service.fit(dataset, "type ~ glu")
    assert service.dataset(dataset.id) == dataset in service.datasets() and dataset.name == "Ålborg & co"
    assert service.models(dataset) == [model]
    assert service.set_alias("by-glucose", model) == service.alias("by-glucose") in service.aliases()
    for delete in (lambda: service.delete_dataset(dataset), lambda: service.delete_model(model)):
        with pytest.raises(Conflict):
            delete()
    service.delete_alias("by-glucose")
    service.delete_dataset(dataset, cascade=True)
    with pytest.raises(NotFound):
        service.model(model.id)


def test_every_page_is_fetched(service):
    dataset = service.upload(pd.DataFrame({"x": range(20_005)}))
    assert [row["x"] for row in service.rows(dataset)] == list(range(20_005))


def test_a_job_reports_progress_and_leaves_no_result_behind(service):
    shares = []
    assert service.evaluate("pima-global", progress=shares.append) == service.evaluate("pima-global")
    assert shares == sorted(shares) and (shares[0], shares[-1]) == (0, 1)
    assert (service.jobs()[0].status, service.jobs()[0].result_url) == ("succeeded", None)


def test_an_interrupt_cancels_the_job(service):
    def interrupt(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        service.evaluate("pima-local", progress=interrupt, **SLOW)
    assert service.jobs()[0].status == "cancelled"


def test_a_job_that_another_cancels(service):
    with pytest.raises(Cancelled):
        service.evaluate("pima-local", progress=lambda share: service.cancel_job(service.jobs()[0]), **SLOW)


def test_keys(monkeypatch):
    with Server(api_key="owner", predict_key="guest", demo=True) as server:
        monkeypatch.setenv("LOCALLOGIT_URL", server.url.removeprefix("http://") + "/")
        with pytest.raises(Unauthorized):
            Client().models()
        monkeypatch.setenv("LOCALLOGIT_API_KEY", "owner\n")
        assert len(Client().models()) == 5
        guest, frame = Client(api_key="guest"), pd.read_csv(io.BytesIO(pima_csv()))
        assert guest.predict_frame("pima-global", frame, progress=lambda share: None).probability.count() == 200
        with pytest.raises(Forbidden):
            guest.models()
    with pytest.raises(InvalidInput) as caught:
        Client(api_key="sec\nret")
    assert "sec" not in str(caught.value)


def test_predicting_for_rows_imports_no_numerics(server):
    code = (
        f"import sys; from locallogit.client import Client; Client({server.url!r}).predict('pima-global', {WOMAN});"
        "print(*{'numpy', 'pandas', 'polars', 'pyarrow', 'scipy', 'fastapi'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b"\n"
