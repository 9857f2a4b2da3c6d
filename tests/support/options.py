"""The options of a fit, of whichever kind they name."""

from pydantic import TypeAdapter

from locallogit.schemas.models import FitRequest

REQUEST = TypeAdapter(FitRequest)


def fit_options(dataset_id="unused", **options):
    return REQUEST.validate_python({"dataset_id": dataset_id, **options})
