"""`--demo`: the bundled example, with a model of each kind under a fixed name."""

from locallogit.errors import Refusal
from locallogit.example import FORMULA, pima_csv
from locallogit.jobs.tasks import DataFile, FitTask
from locallogit.jobs.uploads import upload
from locallogit.schemas.models import REQUESTS, read_fitted_model
from locallogit.store.store import Store


def load_demo(store: Store) -> None:
    """A name that exists is left alone. The idempotency keys let replicas that start together make one copy."""
    for kind, shape in REQUESTS.items():
        alias = f"pima-{kind}"
        try:
            store.aliases.get(alias)
        except Refusal as refusal:
            if refusal.code != "not_found":
                raise
            dataset = upload(store, DataFile(data=pima_csv()), name="Pima.tr", key="demo-dataset")
            request = shape(dataset_id=dataset.id, formula=FORMULA, name=alias)
            fitted = FitTask(request=request).run(store, f"demo-{kind}-{dataset.id}")
            store.aliases.set(alias, read_fitted_model(bytes(fitted.body)).id)
