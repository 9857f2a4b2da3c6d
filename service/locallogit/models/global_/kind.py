"""How a global model is trained, and what else it works out from its training rows."""

from locallogit import progress
from locallogit.encoding.learning import TrainingSet
from locallogit.engine.estimates import FEW, FEW_EVENTS
from locallogit.models.global_ import cost, inference, report
from locallogit.models.global_.column_means import ColumnMeans
from locallogit.models.global_.encoding import GlobalEncoding
from locallogit.models.global_.estimation import find_estimate
from locallogit.models.global_.model import GlobalModel
from locallogit.models.training import Kind
from locallogit.schemas.kinds.global_ import GlobalFit, GlobalOptions
from locallogit.threads import hold_blas_to_one_thread


class GlobalKind(Kind[GlobalModel, GlobalOptions]):
    model = GlobalModel
    seconds_to_train = staticmethod(cost.seconds_to_fit)
    coefficient_table = staticmethod(inference.coefficient_table)
    term_tests = staticmethod(inference.term_tests)

    def train(self, training: TrainingSet[GlobalOptions]) -> GlobalModel:
        hold_blas_to_one_thread()
        encoding, observations, penalty = training.encoding, training.observations, training.options.penalty
        assert isinstance(encoding, GlobalEncoding)
        design = encoding.design
        with progress.paced(self.seconds_to_train(training)):
            found = find_estimate(encoding, observations, penalty)
        fit = GlobalFit(
            **training.fit_fields(*report.warnings(design, training, found)),
            penalty=found.penalty,
            coefficients=report.coefficients(design, observations, found),
            summary=report.summary(design, observations, found),
        )
        flags = FEW_EVENTS * (min(found.events, found.non_events) < FEW)
        means = ColumnMeans.of(encoding, observations)
        return GlobalModel(training.options, encoding, fit, found.estimate, flags, means)

    def refit(self, model: GlobalModel, training: TrainingSet[GlobalOptions]) -> GlobalModel:
        """Without the report, which can cost more than the fit."""
        refits_intercept = model.fitted.intercept_shift is not None
        rows, penalty = training.observations, model.options.penalty
        with progress.paced(cost.seconds_to_fit(training)):
            found = find_estimate(model.encoding, rows, penalty, refits_intercept=refits_intercept)
        return GlobalModel(model.options, model.encoding, model.fit, found.estimate, flags=0, means=model.means)
