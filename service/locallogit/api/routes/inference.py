"""What a model says about its terms and its training rows."""

from fastapi import APIRouter, Response
from pydantic import Field

from locallogit.api.call import PlainCall, QueryCall
from locallogit.api.openapi import takes
from locallogit.models.kinds import kind_of
from locallogit.models.residuals import residuals
from locallogit.schemas.common import ConfidenceLevel, Options, RowPaging
from locallogit.schemas.inference import CoefficientTable, IntervalMethod, ResidualPage, ResidualType, TermTests

router = APIRouter(prefix="/v1/models/{model_id}", tags=["Inference"])


class CoefficientOptions(Options):
    conf_level: ConfidenceLevel = 0.95
    method: IntervalMethod | None = Field(default=None, description="`profile` wherever a likelihood applies")


class ResidualOptions(RowPaging):
    type: ResidualType = "deviance"


@router.get("/coefficients", response_model=CoefficientTable)
@takes(query=CoefficientOptions)
async def get_coefficients(call: QueryCall, model_id: str) -> Response:
    """A global model's coefficients and odds ratios, with their intervals."""
    options = call.query_options(CoefficientOptions)
    stored = await call.model(model_id)
    return await call.compute(
        lambda: kind_of(stored.model).coefficient_table(
            stored.model, call.training_table(stored), options.conf_level, options.method
        )
    )


@router.get("/tests", response_model=TermTests)
async def get_term_tests(call: PlainCall, model_id: str) -> Response:
    """A test of each term of a global model, as R's `drop1` gives; Wald tests for a survey design."""
    stored = await call.model(model_id)
    return await call.compute(lambda: kind_of(stored.model).term_tests(stored.model, call.training_table(stored)))


@router.get("/residuals", response_model=ResidualPage)
@takes(query=ResidualOptions)
async def get_residuals(call: QueryCall, model_id: str) -> Response:
    """A summary of the residuals, and a page of rows with their fitted values, leverage and Cook's distance."""
    options = call.query_options(ResidualOptions)
    stored = await call.model(model_id)

    def read() -> ResidualPage:
        found = residuals(stored.model, call.training_table(stored), options.type)
        start, stop, following = options.window(len(found))
        return ResidualPage(type=options.type, summary=found.summary, items=found.rows(start, stop), next=following)

    return await call.compute(read)
