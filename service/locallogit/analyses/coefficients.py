"""A global model's coefficients and odds ratios, with their intervals."""

from locallogit.analyses.subject import Subject
from locallogit.models.kinds import kind_of
from locallogit.schemas.inference import CoefficientsRequest, CoefficientTable


def analyse(subject: Subject, request: CoefficientsRequest) -> CoefficientTable:
    model = subject.model
    return kind_of(model).coefficient_table(model, subject.training, request.conf_level, request.method)
