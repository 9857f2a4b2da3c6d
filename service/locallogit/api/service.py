"""What a worker process holds while it serves."""

from locallogit.api.folder import load_folder
from locallogit.api.lanes import Lanes
from locallogit.api.metrics import Metrics
from locallogit.api.problems import describe
from locallogit.errors import Refusal
from locallogit.jobs.runner import JobRunner
from locallogit.settings import Settings
from locallogit.store.store import Store


def open_store(settings: Settings) -> Store:
    if settings.models is None:
        return Store(settings)
    store = Store(settings.model_copy(update={"in_memory": True}))
    try:
        load_folder(store, settings.models)
    except Refusal:
        store.close()
        raise
    return store


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = open_store(settings)
        self.lanes = Lanes(settings)
        self.runner = JobRunner(self.store, settings, describe, self.lanes.precedence)
        self.metrics = Metrics()
        self.body_bytes = 0  # of the requests in flight
        self.is_crowded = False  # whether requests have lately been ending in the same turn of the event loop

    def close(self) -> None:
        self.runner.stop()
        for lane in self.lanes.all:
            lane.close()
        self.store.close()
