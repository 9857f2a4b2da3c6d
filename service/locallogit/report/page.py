"""Scores the model once, and fills the page with what was found."""

import hashlib
from base64 import b64encode
from functools import cache, partial
from importlib.resources import files

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from locallogit import __version__, plots, progress
from locallogit.analyses.evaluation import Groups, evaluation_of, score_in_groups
from locallogit.analyses.scoring import Scoring, share_for_scoring
from locallogit.analyses.subject import Subject
from locallogit.analyses.thresholds import default_thresholds
from locallogit.errors import Refusal
from locallogit.model_files.privacy import shareable_detail
from locallogit.models.base import Model
from locallogit.plots.labels import column_label, event_label, percent, show, term_label
from locallogit.report import numbers
from locallogit.report.calls import calls
from locallogit.report.cohorts import cohorts_of, predictors
from locallogit.report.equation import equation_of
from locallogit.schemas.evaluation import EvaluateRequest, Evaluation, ReportRequest

SHARE_BEFORE_PICTURES, PICTURES_SECONDS = 0.7, 1.0
LEAST_GROUP = 10  # rows; the scores of fewer would tell of single patients


def analyse(subject: Subject, request: ReportRequest) -> str:
    with progress.between(0, share := SHARE_BEFORE_PICTURES * share_for_scoring([subject], request)):
        scoring, groups = score_in_groups(subject, request, request.by)
    with progress.between(share, 1), progress.paced(PICTURES_SECONDS + 2 * scoring.seconds):
        return _page(subject, scoring, groups, request)


def _page(subject: Subject, scoring: Scoring, groups: Groups, request: ReportRequest) -> str:
    plots.keep_matplotlib_off_the_disk()
    from locallogit.plots.gallery import gallery

    model = subject.model
    if np.count_nonzero(scoring.scored_rows) < LEAST_GROUP:
        detail = f"A report needs {LEAST_GROUP} scored rows, or it would tell of single ones."
        raise Refusal("invalid_request", " ".join([detail, *(notice.detail for notice in scoring.header.warnings)]))
    large = [(value, rows) for value, rows in groups if np.count_nonzero(rows & scoring.scored_rows) >= LEAST_GROUP]
    chosen = model.fit.threshold if request.threshold is None else request.threshold
    thresholds = request.thresholds or default_thresholds([], scoring.forecasts)
    thresholds = sorted({*thresholds, *([] if chosen is None or chosen == 1 else [chosen])})
    asked = EvaluateRequest(**dict(request)).model_copy(update={"thresholds": thresholds})
    scores = evaluation_of(model, scoring, large, asked)
    cohorts = cohorts_of(subject, request, scoring)
    required = {name for variable in model.encoding.variables for name in variable.columns}
    return _template().render(
        version=__version__,
        origin=subject.origin,
        fit=model.fit,
        first_fit=model.first_fit,
        request=request,
        event=event_label(model),
        label=partial(column_label, model),
        term_label=partial(term_label, model),
        warnings=_warnings(model, scores),
        keeps_gaps=bool(model.encoding.inputs.keys() - required),
        cohorts=cohorts,
        predictors=predictors(model, cohorts),
        equation=equation_of(model, request.conf_level),
        scores=scores,
        chosen_threshold=chosen,
        small_groups=len(groups) - len(large),
        least_group=LEAST_GROUP,
        pictures=gallery(subject, scoring, large, request),
        calls=calls(subject, request),
    )


def _warnings(model: Model, scores: Evaluation) -> dict[str, str]:
    """Each warning's text, with the stage that first gave it."""
    warnings: dict[str, str] = {}
    for stage, fit in (("Fit", model.first_fit), ("Recalibration", model.fit)):
        for notice in fit.warnings:
            shared = shareable_detail(notice.code, notice.detail)
            warnings.setdefault(shared if shared == notice.detail else f"{shared} ({notice.code})", stage)
    return warnings | {notice.detail: "Scoring" for notice in scores.warnings if notice.detail not in warnings}


@cache
def _template() -> Template:
    """Every value is escaped. The page's own policy allows its style sheet and its embedded pictures, and no more."""
    environment = Environment(
        loader=PackageLoader("locallogit.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": numbers.count,
        "fixed": numbers.fixed,
        "figure": numbers.figure,
        "share": numbers.share,
        "percent": percent,
        "cell": show,
        "base64": lambda data: b64encode(data).decode(),
    }
    style = files("locallogit.report").joinpath("templates", "style.css").read_text(encoding="utf-8")
    digest = b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    return environment.get_template("report.html", globals={"style": style, "policy": policy})
