import warnings

import pytest

from locallogit.client import ServiceWarning
from tests.shipping.support import cohort, fit_all


@pytest.fixture(autouse=True)
def _quiet():
    warnings.simplefilter("ignore", ServiceWarning)


@pytest.fixture(scope="session")
def fitted(service):
    """Leave these as they are."""
    with warnings.catch_warnings(action="ignore", category=ServiceWarning):
        return fit_all(service, cohort(), cohort(seed=1))[0]


@pytest.fixture(scope="session")
def files(service, fitted):
    return {kind: service.export_model(model, include_rows=True) for kind, model in fitted.items()}
