"""The routes, put together as one application."""

import asyncio
import gc
import os
import sys
import warnings
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from fastapi_offline import FastAPIOffline
from pydantic.warnings import UnsupportedFieldAttributeWarning
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from locallogit import __version__
from locallogit.api.demo import load_demo
from locallogit.api.description import REFUSALS, complete_schema
from locallogit.api.examples import DEMO_MODEL
from locallogit.api.folder import read_only
from locallogit.api.gateway import Gateway
from locallogit.api.problems import invalid_options, problem_response
from locallogit.api.routes import (
    aliases,
    analyses,
    datasets,
    health,
    jobs,
    keys,
    models,
    monitor,
    open_inference,
    page,
    plots,
    predictions,
)
from locallogit.api.service import Service
from locallogit.errors import Refusal
from locallogit.settings import Settings
from locallogit.threads import CORES, TURN_SECONDS, hold_blas_to_one_thread

RESOURCES = (datasets, models, predictions, analyses, plots, monitor, aliases, keys, jobs, open_inference, health, page)


def build_api(demo_dataset_id: str | None = None) -> FastAPI:
    """The routes alone, which is enough to describe them."""
    # FastAPI causes this warning and hides it, but not for our schemas, which are built when first used.
    warnings.simplefilter("ignore", UnsupportedFieldAttributeWarning)
    api = FastAPIOffline(
        title="locallogit",
        description="Risk prediction by global, locally weighted and additive logistic regression.",
        version=__version__,
        responses=REFUSALS,
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={
            HTTPException: _no_such_route,
            RequestValidationError: _invalid,
            Exception: _leave_to_gateway,
        },
        # Telemetry would record query strings and the text of exceptions.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for resource in RESOURCES:
        api.include_router(resource.router)
    api.mount("/static", page.PageFiles(directory=page.FOLDER))
    api.openapi = partial(complete_schema, api, demo_dataset_id or "DATASET_ID")  # type: ignore[method-assign]
    return api


def create_app(settings: Settings) -> ASGIApp:
    hold_blas_to_one_thread()
    os.environ.setdefault("OMP_NUM_THREADS", str(CORES))  # Arrow, when it loads, would count the host's cores
    sys.setswitchinterval(TURN_SECONDS)
    service = Service(settings)
    if settings.demo:
        load_demo(service.store)
    api = build_api(service.store.models.describe(DEMO_MODEL).dataset_id if settings.demo else None)
    api.router.lifespan_context = partial(_lifespan, service)
    return Gateway(read_only(api) if settings.models else api, service)


@asynccontextmanager
async def _lifespan(service: Service, _: FastAPI) -> AsyncIterator[dict[str, Settings]]:
    async def sample_gauges() -> None:
        while True:
            service.metrics.sample(service.store, service.lanes.all)
            await asyncio.sleep(1)

    service.runner.start()
    sampler = asyncio.create_task(sample_gauges())
    gc.freeze()  # a collection stalls every request, so spare it the modules' objects
    try:
        yield {"settings": service.settings}  # for the connections
    finally:
        sampler.cancel()
        service.close()


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    path = request.scope["path"]
    if error.status_code != 405:
        return problem_response(Refusal("not_found", "There is no such route.", hint="/docs lists them."), path)
    routes = [route for route in iter_route_contexts(request.app.routes) if route.path_regex.match(path)]
    allowed = ", ".join(sorted({method for route in routes for method in route.methods or ["GET"]}))
    response = problem_response(Refusal("method_not_allowed", f"This route takes {allowed}."), path)
    response.headers["Allow"] = allowed
    return response


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    raise invalid_options([{**finding, "loc": finding["loc"][1:]} for finding in error.errors()])  # less "query"


async def _leave_to_gateway(_: Request, error: Exception) -> Response:
    raise error
