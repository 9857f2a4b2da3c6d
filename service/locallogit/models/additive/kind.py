"""How an additive model is trained, and what its answer says."""

from itertools import combinations

import numpy as np

from locallogit.encoding.learning import TrainingSet
from locallogit.engine.additive.fit import Plan, fit_additive
from locallogit.engine.additive.summary import AdditiveEstimate, relaxation_of
from locallogit.engine.estimates import FEW, FEW_EVENTS
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal
from locallogit.formula.design import Design
from locallogit.limits import Limits
from locallogit.models.additive.encoding import AdditiveEncoding, VariableDesign
from locallogit.models.additive.model import AdditiveModel
from locallogit.models.training import Kind
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.additive import AdditiveFit, AdditiveOptions, AdditiveTerm

LEAST_GAPS = 5  # from which the effect of a missing value is learned
FEW_CLUSTERS = 10  # degrees of freedom


class AdditiveKind(Kind[AdditiveModel, AdditiveOptions]):
    model = AdditiveModel

    def refuse_design(self, design: Design, limits: Limits) -> None:
        assert isinstance(design, VariableDesign)
        if not design.formula.has_intercept:
            detail = "An additive model has a baseline, so it cannot go without an intercept."
            raise Refusal("invalid_formula", detail, hint="Remove `0 +` or `- 1`.")

    def seconds_to_train(self, training: TrainingSet[AdditiveOptions]) -> float:
        return seconds_to_fit_curves(training.observations)

    def train(self, training: TrainingSet[AdditiveOptions]) -> AdditiveModel:
        encoding, rows, options = training.encoding, training.observations, training.options
        assert isinstance(encoding, AdditiveEncoding)
        design = encoding.design
        estimate = fit_additive(rows, plan_of(design, search=options.interactions == "auto"))
        rarer = rows.total_weight * min(rows.mean(rows.outcome), rows.mean(~rows.outcome))
        fit = AdditiveFit(
            **training.fit_fields(*_warnings(rows, rarer)),
            interactions=options.interactions,
            terms=describe_terms(estimate, design),
        )
        return AdditiveModel(
            options,
            encoding,
            fit,
            estimate.predictor,
            relaxation_of(estimate.posterior),
            terms=[list(variables) for variables in estimate.terms],
            knows_gaps=[bool(rows.repeats[np.isnan(values)].sum() >= LEAST_GAPS) for values in rows.matrix.T],
            design_df=None if rows.degrees_of_freedom is None else max(rows.degrees_of_freedom, 1),
            flags=FEW_EVENTS * (rarer < FEW),
        )


def seconds_to_fit_curves(rows: Observations) -> float:
    variables = int(rows.matrix.shape[1])
    return 0.02 + len(rows) * variables * (3e-7 + 4e-8 * variables)


def plan_of(design: VariableDesign, *, search: bool) -> Plan:
    columns = [set(predictor.columns) for predictor in design.predictors]
    related = {frozenset((a, b)) for a, b in combinations(range(len(columns)), 2) if columns[a] & columns[b]}
    return Plan(design.levels, design.interactions, search, related)


def describe_terms(estimate: AdditiveEstimate, design: VariableDesign) -> list[AdditiveTerm]:
    terms = [
        AdditiveTerm(term=design.name_of(variables), effective_df=freedom, importance=importance)
        for variables, freedom, importance in zip(estimate.terms, estimate.freedom, estimate.importance, strict=True)
    ]
    return sorted(terms, key=lambda term: -term.importance)


def _warnings(rows: Observations, rarer: float) -> list[Notice]:
    warnings = []
    if rarer < 2 * FEW:
        detail = f"The rarer outcome occurs {rarer:,.0f} times, so every risk will be close to the average."
        warnings.append(Notice(code="few_events", detail=detail))
    if rows.degrees_of_freedom is not None and rows.degrees_of_freedom < FEW_CLUSTERS:
        detail = "The design has too few clusters to judge so flexible a model, so some intervals may be too narrow."
        warnings.append(Notice(code="few_clusters", detail=detail))
    return warnings
