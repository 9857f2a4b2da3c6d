"""How a local model is trained: with the window that was asked for, or by the default choice."""

from dataclasses import replace
from functools import partial

from locallogit import progress
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.learning import TrainingSet
from locallogit.formula.design import Design
from locallogit.limits import Limits
from locallogit.models.base import Model
from locallogit.models.local.choosing import train_with_additive
from locallogit.models.local.chosen import ChosenModel
from locallogit.models.local.expansion import ChosenEncoding
from locallogit.models.local.fitting import fit_windows, refuse_if_unfit, resolve_window, with_surface
from locallogit.models.local.training_cost import seconds_to_choose_windows
from locallogit.models.local.window import refuse_wide_local_design
from locallogit.models.training import Kind
from locallogit.schemas.kinds.local import LocalOptions

ROWS_WORTH_A_SURFACE = 100_000
WINDOW_OPTIONS = ("bandwidth", "span", "selection", "smooth", "match")  # an additive model could not honour these


class LocalKind(Kind[Model, LocalOptions]):
    model = ChosenModel
    seconds_to_train = staticmethod(seconds_to_choose_windows)

    def encoding_class(self, options: LocalOptions) -> type[Encoding]:
        is_default = options.penalty == "auto" and all(getattr(options, name) is None for name in WINDOW_OPTIONS)
        return ChosenEncoding if is_default else Encoding

    def refuse_design(self, design: Design, limits: Limits) -> None:
        if type(design) is Design:
            refuse_wide_local_design(len(design.column_names), design, limits)

    def refit(self, model: Model, training: TrainingSet[LocalOptions]) -> Model:
        if len(training.observations) < ROWS_WORTH_A_SURFACE:  # it would cost more than the exact answers
            training = replace(training, options=training.options.model_copy(update={"tolerance": None}))
        return self.train(training)

    def train(self, training: TrainingSet[LocalOptions]) -> Model:
        if isinstance(training.encoding, ChosenEncoding):
            return train_with_additive(training)
        design, options = training.encoding.design, training.options
        refuse_if_unfit(
            design.has_intercept or not all(term.is_numeric for term in design.terms), training.observations
        )
        share = 1 if options.tolerance is None else 0.02 if options.span or options.bandwidth else 0.3  # of the time
        with progress.between(0, share):
            model = fit_windows(
                training, design, training.observations, partial(resolve_window, options, training.limits)
            )
        if options.tolerance is None:
            return model
        with progress.between(share, 1):
            return with_surface(model, options.tolerance)
