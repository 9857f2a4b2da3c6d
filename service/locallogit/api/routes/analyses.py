"""A route for each analysis, made from its declaration."""

from inspect import Parameter, Signature
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import HTMLResponse, JSONResponse

from locallogit.api.description import AS_JOB
from locallogit.api.request import ServiceRequest
from locallogit.api.routing import strict_router
from locallogit.jobs.tasks import AnalysisTask
from locallogit.schemas.analyses import ANALYSES, Analysis
from locallogit.schemas.common import Options

router = strict_router("", "Analyses")


def add_route(analysis: Analysis) -> None:
    async def analyse(request: ServiceRequest, model_id: str = "", **sent: Options) -> Response:
        (options,) = sent.values()
        if not request.sees_rows:  # by its id, since an alias may move on to a model that is closed to this key
            model_id = (await request.model_to_study(model_id)).id
        return await request.perform(AnalysisTask(kind=analysis.name, model_id=model_id, request=options))

    types: dict[str, object] = {"request": ServiceRequest}
    if analysis.is_of_one_model:
        types["model_id"] = str
    types |= {"query": Annotated[analysis.request, Query()]} if analysis.method == "GET" else {"body": analysis.request}
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, annotation=type) for name, type in types.items()]
    vars(analyse)["__signature__"] = Signature(parameters)
    router.add_api_route(
        analysis.path,
        analyse,
        methods=[analysis.method],
        name=analysis.operation,
        description=analysis.summary,
        status_code=201 if analysis.stores_model else 200,
        response_model=analysis.answer,
        response_class=HTMLResponse if analysis.is_page else JSONResponse,
        openapi_extra=AS_JOB,
    )


for analysis in ANALYSES.values():
    add_route(analysis)
