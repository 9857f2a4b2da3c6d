import warnings

import pytest

from locallogit.client import Client, ServiceWarning
from tests.shipping.support import cohort, fit_all


@pytest.fixture(autouse=True)
def _quiet():
    warnings.simplefilter("ignore", ServiceWarning)


@pytest.fixture(scope="session")
def api(server):
    with Client(server.url, "") as client:
        yield client


@pytest.fixture(scope="session")
def fitted(api):
    """Leave these as they are."""
    with warnings.catch_warnings(action="ignore", category=ServiceWarning):
        return fit_all(api, cohort(), cohort(seed=1))[0]


@pytest.fixture(scope="session")
def files(api, fitted):
    return {kind: api.export_model(model, include_rows=True) for kind, model in fitted.items()}
