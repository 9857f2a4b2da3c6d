"""Plots."""

from functools import partial
from typing import Annotated, get_args

from fastapi import Path, Response

from locallogit.analyses.subject import Subject
from locallogit.api.description import gives
from locallogit.api.request import NO_SCRIPTS, ServiceRequest
from locallogit.api.routes.monitor import monitoring_of
from locallogit.api.routing import InQuery, strict_router
from locallogit.errors import Refusal
from locallogit.schemas.plots import MEDIA_TYPES, PlotFormat, PlotName, PlotOptions
from locallogit.store.datasets import training_rows

router = strict_router("/v1/models/{model_id}", "Plots")

NAMES: tuple[PlotName, ...] = get_args(PlotName)
FORMATS: tuple[PlotFormat, ...] = get_args(PlotFormat)
PLOTS = {f"{name}.{suffix}": (name, suffix) for name in NAMES for suffix in FORMATS}
PlotFile = Annotated[str, Path(json_schema_extra={"enum": list(PLOTS)})]


@router.get("/plots/{plot}", response_class=Response, responses=gives(*MEDIA_TYPES.values()))
async def get_plot(request: ServiceRequest, model_id: str, plot: PlotFile, query: InQuery[PlotOptions]) -> Response:
    """A picture of the model, as SVG or PNG. An option that the plot has no use for is refused."""
    if plot not in PLOTS:
        raise Refusal("not_found", f"There is no plot `{plot}`.", hint=f"Ask for {', '.join(NAMES)}, as .svg or .png.")
    name, suffix = PLOTS[plot]
    stored = await request.model_to_study(model_id)
    if not request.sees_rows:
        query = query.model_copy(update={"rug": False, "overlay": False})  # both are drawn from the training rows

    def draw() -> bytes:
        from locallogit.plots import render

        table = request.store.datasets.table
        held_out = None if query.dataset_id is None else table(query.dataset_id)
        training = partial(training_rows, table, stored.description.dataset_id)
        subject = Subject(stored.id, stored.model, training, held_out, request.limits)
        monitoring = monitoring_of(request.store, stored, query.days) if name == "drift" else None
        return render(name, suffix, subject, query, monitoring)

    return Response(await request.run_long(draw), headers=NO_SCRIPTS, media_type=MEDIA_TYPES[suffix])
