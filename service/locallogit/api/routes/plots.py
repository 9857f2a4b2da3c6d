"""Plots."""

from typing import Annotated, get_args

from fastapi import Path, Response

from locallogit.api.description import AS_JOB, gives
from locallogit.api.request import ServiceRequest
from locallogit.api.routing import InQuery, strict_router
from locallogit.errors import Refusal
from locallogit.jobs.plotting import PlotTask
from locallogit.schemas.plots import MEDIA_TYPES, PlotFormat, PlotName, PlotOptions

router = strict_router("/v1/models/{model_id}", "Plots")

NAMES: tuple[PlotName, ...] = get_args(PlotName)
FORMATS: tuple[PlotFormat, ...] = get_args(PlotFormat)
PLOTS = {f"{name}.{suffix}": (name, suffix) for name in NAMES for suffix in FORMATS}
PlotFile = Annotated[str, Path(json_schema_extra={"enum": list(PLOTS)})]


@router.get("/plots/{plot}", response_class=Response, responses=gives(*MEDIA_TYPES.values()), openapi_extra=AS_JOB)
async def get_plot(request: ServiceRequest, model_id: str, plot: PlotFile, query: InQuery[PlotOptions]) -> Response:
    """A picture of the model, as SVG or PNG. An option that the plot has no use for is refused."""
    if plot not in PLOTS:
        raise Refusal("not_found", f"There is no plot `{plot}`.", hint=f"Ask for {', '.join(NAMES)}, as .svg or .png.")
    name, suffix = PLOTS[plot]
    stored = await request.model_to_study(model_id)
    if not request.sees_rows:
        query = query.model_copy(update={"rug": False, "overlay": False})  # both are drawn from the training rows
    return await request.perform(PlotTask(model_id=stored.id, request=query, name=name, format=suffix))
