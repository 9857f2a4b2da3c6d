"""Plots."""

from typing import Annotated, get_args

from fastapi import APIRouter, Path, Response

from locallogit.api.call import QueryCall
from locallogit.api.openapi import gives, takes
from locallogit.errors import Refusal
from locallogit.schemas.plots import MEDIA_TYPES, PlotFormat, PlotName, PlotOptions

router = APIRouter(prefix="/v1/models/{model_id}", tags=["Plots"])

NAMES: tuple[PlotName, ...] = get_args(PlotName)
FORMATS: tuple[PlotFormat, ...] = get_args(PlotFormat)
PLOTS = {f"{name}.{suffix}": (name, suffix) for name in NAMES for suffix in FORMATS}
# An SVG opened by itself is a document, and holds users' text.
NO_SCRIPTS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"}


@router.get("/plots/{plot}", response_class=Response, responses=gives(*MEDIA_TYPES.values()))
@takes(query=PlotOptions)
async def get_plot(
    call: QueryCall, model_id: str, plot: Annotated[str, Path(json_schema_extra={"enum": list(PLOTS)})]
) -> Response:
    """A picture of the model, as SVG or PNG. An option that the plot has no use for is refused."""
    if plot not in PLOTS:
        raise Refusal("not_found", f"There is no plot `{plot}`.", hint=f"Ask for {', '.join(NAMES)}, as .svg or .png.")
    name, suffix = PLOTS[plot]
    options = call.query_options(PlotOptions)
    stored = await call.model(model_id)

    def draw() -> bytes:
        from locallogit.plots import render

        held_out = None if options.dataset_id is None else call.store.datasets.table(options.dataset_id)
        return render(name, suffix, stored.model, call.training_table(stored), held_out, options, call.limits)

    return Response(await call.run_long(draw), headers=NO_SCRIPTS, media_type=MEDIA_TYPES[suffix])
