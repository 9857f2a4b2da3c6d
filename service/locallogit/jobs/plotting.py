"""From a stored model to a picture."""

from pydantic import Field

from locallogit.analyses.drift import report
from locallogit.jobs.tasks import Task
from locallogit.schemas.monitor import Monitoring
from locallogit.schemas.plots import MEDIA_TYPES, PlotFormat, PlotName, PlotOptions
from locallogit.store.jobs import Result
from locallogit.store.models import StoredModel
from locallogit.store.store import Store


class PlotTask(Task):
    kind: str = Field(default="plot", exclude=True)
    request: PlotOptions
    name: PlotName
    format: PlotFormat

    def work(self, store: Store) -> Result:
        from locallogit.plots import render

        stored, options = store.models.get(self.model_id), self.request
        (subject,) = self._subjects(store, [stored])
        monitoring = monitoring_of(store, stored, options.days) if self.name == "drift" else None
        picture = render(self.name, self.format, subject, options, monitoring)
        return Result(picture, MEDIA_TYPES[self.format], model_id=stored.id)


def monitoring_of(store: Store, stored: StoredModel, days: int) -> Monitoring:
    return report(stored.id, stored.model, store.monitor.tally(stored, days), days)
