"""Monitoring."""

from fastapi import Response

from locallogit.api.request import ServiceRequest
from locallogit.api.routing import InQuery, strict_router
from locallogit.jobs.plotting import monitoring_of
from locallogit.schemas.monitor import DEFAULT_DAYS, Monitoring, MonitorRequest
from locallogit.store.store import Store

router = strict_router("/v1/models/{model_id}", "Monitoring")


@router.get("/monitor", response_model=Monitoring)
async def get_monitor(request: ServiceRequest, model_id: str, query: InQuery[MonitorRequest]) -> Response:
    """Whether the rows being scored still look like the training rows, from counts that are at most 10 seconds old."""
    stored = await request.model(model_id)
    return await request.look_up(lambda: monitoring_of(request.store, stored, query.days))


def monitoring_by_alias(store: Store) -> dict[str, Monitoring]:
    """Of the models that are in memory, since a scrape must not wait for one to load."""
    loaded = {alias: store.models.peek(alias) for alias in store.aliases.targets}
    return {alias: monitoring_of(store, stored, DEFAULT_DAYS) for alias, stored in loaded.items() if stored}
