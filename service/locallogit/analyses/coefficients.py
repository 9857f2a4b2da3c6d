"""A global model's coefficients and odds ratios, with their intervals."""

from locallogit.analyses.subject import Subject
from locallogit.models.kinds import kind_of
from locallogit.schemas.inference import CoefficientsRequest, CoefficientTable
from locallogit.tables.table import Table


def analyse(subject: Subject, request: CoefficientsRequest) -> CoefficientTable:
    """Wald's intervals need no rows, so they are the default for a model that has none."""
    model, level, method = subject.model, request.conf_level, request.method
    if method == "wald" or (method is None and not subject.has_rows):
        return kind_of(model).coefficient_table(model, Table({}, 0), level, "wald", subject.limits)
    return kind_of(model).coefficient_table(model, subject.training, level, method, subject.limits)
