"""Liveness, readiness and metrics. A probe may add any query."""

from contextlib import suppress
from typing import get_args

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from locallogit import __version__
from locallogit.api.description import gives
from locallogit.api.request import ServiceRequest
from locallogit.api.routes.monitor import monitoring_by_alias
from locallogit.api.routing import strict_router
from locallogit.errors import Refusal
from locallogit.schemas.common import Health
from locallogit.schemas.jobs import JobStatus
from locallogit.schemas.monitor import Monitoring

router = strict_router("", "Operations")


@router.get("/health")
async def health() -> Health:
    """Liveness: 200 while the process serves, even if the database is away."""
    return Health(status="ok", version=__version__)


@router.get("/ready")
async def ready(request: ServiceRequest) -> Health:
    """Readiness: 200 while the database can be reached, and otherwise 503."""
    if not request.store.available:
        raise Refusal("unavailable", "The database cannot be reached.", hint="Cached models still answer.")
    return await health()


@router.get("/metrics", response_class=Response, responses=gives("text/plain"))
async def metrics(request: ServiceRequest) -> Response:
    """Prometheus metrics, summed over the workers."""
    service = request.service
    service.metrics.sample(service.store, service.lanes.all)

    def render() -> bytes:
        jobs: dict[str, int] = {}
        monitored: dict[str, Monitoring] = {}
        if service.store.available:
            with suppress(Refusal):  # metrics matter most when the database is away
                jobs = dict.fromkeys(get_args(JobStatus), 0) | service.store.jobs.counts()
                monitored = monitoring_by_alias(service.store)
        return service.metrics.render(jobs, monitored)

    return Response(await request.run_in_store(render), media_type=CONTENT_TYPE_PLAIN_0_0_4)
