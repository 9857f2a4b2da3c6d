"""`--demo`: the bundled examples, with their models under fixed names such as `pima-global`."""

from locallogit.errors import Refusal
from locallogit.example import PIMA, WILMS, Example
from locallogit.jobs.tasks import DataFile, FitTask
from locallogit.jobs.uploads import upload
from locallogit.schemas.models import REQUESTS
from locallogit.store.store import Store


def load_demo(store: Store) -> None:
    for example in (PIMA, WILMS):
        for kind in example.formulas:
            _load(store, example, kind)


def _load(store: Store, example: Example, kind: str) -> None:
    """A name that exists is left alone. The idempotency keys let replicas that start together make one copy."""
    alias = f"{example.name}-{kind}"
    try:
        store.aliases.get(alias)
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        dataset = upload(store, DataFile(data=example.csv()), name=example.source, key=f"demo-{example.name}")
        formula = example.formulas[kind]
        request = REQUESTS[kind](dataset_id=dataset.id, formula=formula, name=alias, labels=example.labels)
        store.aliases.set(alias, FitTask(request=request).make(store, f"demo-{alias}-{dataset.id}").id)
