"""A test of each term of a global model."""

from locallogit.analyses.subject import Subject
from locallogit.models.kinds import kind_of
from locallogit.schemas.common import Options
from locallogit.schemas.inference import TermTests


def analyse(subject: Subject, _: Options) -> TermTests:
    return kind_of(subject.model).term_tests(subject.model, subject.training, subject.limits)
