"""Evaluations, comparisons and contrasts as tables for people."""

from collections.abc import Sequence

from locallogit.cli.layout import between, p_value, percent, show, show_records
from locallogit.cli.terminal import figure, say, table
from locallogit.schemas.contrasts import Contrasts, ContrastTable
from locallogit.schemas.evaluation import Comparison, Evaluation

SCORES = ("log_loss", "brier", "auc")
AT_THRESHOLDS = ("sensitivity", "specificity", "ppv", "npv", "net_benefit", "net_benefit_all")


@show.register
def show_evaluation(answer: Evaluation) -> None:
    level, null, counts = percent(answer.conf_level), answer.null_model, answer.confusion
    calibration = answer.calibration
    _show_basis(answer)
    table(
        ["score", "model", "null model", f"{level} interval"],
        [
            ["log_loss", figure(answer.log_loss), figure(null.log_loss), ""],
            ["brier", figure(answer.brier), figure(null.brier), ""],
            ["auc", figure(answer.auc), figure(null.auc), between(answer.auc_low, answer.auc_high)],
            ["misclassification", figure(answer.misclassification), figure(null.misclassification), ""],
        ],
    )
    say("")
    table(
        [f"threshold {answer.threshold:g}", "no event", "event"],
        [
            ["predicted no event", figure(counts.tn), figure(counts.fn)],
            ["predicted event", figure(counts.fp), figure(counts.tp)],
        ],
    )
    say(
        f"Sensitivity {figure(answer.sensitivity)}, specificity {figure(answer.specificity)}",
        "",
        f"Calibration: intercept {figure(calibration.intercept)}, slope {figure(calibration.slope)}, "
        f"observed/expected {figure(calibration.observed_to_expected)}, ICI {figure(calibration.ici)}",
    )
    say(f"Bins of the probability, with {level} intervals for the share observed:")
    show_records(calibration.bins)
    say("", "Of treating the rows above each threshold:")
    table(
        ["threshold", *AT_THRESHOLDS],
        [[figure(getattr(row, name)) for name in ("threshold", *AT_THRESHOLDS)] for row in answer.thresholds],
    )
    if answer.by and answer.groups:
        say("")
        table(
            [answer.by, "n", "events", *SCORES, "observed/expected"],
            [
                [
                    "(missing)" if group.value is None else str(group.value),
                    *map(figure, (group.n, group.events, group.log_loss, group.brier, group.auc)),
                    figure(group.calibration.observed_to_expected),
                ]
                for group in answer.groups
            ],
        )


def show_comparison(answer: Comparison, names: Sequence[str]) -> None:
    """`names` are the models as the user called them, in the answer's order."""
    name_of = {scores.model_id: name for scores, name in zip(answer.models, names, strict=True)}
    _show_basis(answer)
    scored = [*zip(names, answer.models, strict=True), ("null model", answer.null_model)]
    table(["model", *SCORES], [[name, *(figure(getattr(each, score)) for score in SCORES)] for name, each in scored])
    for pair in answer.differences:
        say("", f"{name_of[pair.model_id]} minus {name_of[pair.baseline_id]}")
        table(
            ["score", "difference", f"{percent(answer.conf_level)} interval", "p_value"],
            [
                [score, figure(each.difference), between(each.conf_low, each.conf_high), p_value(each.p_value)]
                for score, each in zip(SCORES, (pair.log_loss, pair.brier, pair.auc), strict=True)
            ],
        )
    say("", "Net benefit")
    table(
        ["threshold", *names, "treat all"],
        [
            [figure(rows[0].threshold), *(figure(row.net_benefit) for row in rows), figure(rows[0].net_benefit_all)]
            for rows in zip(*(scores.thresholds for scores in answer.models), strict=True)
        ],
    )
    say("", "Lower is better for log_loss and brier, and higher for auc and net benefit.")


def _show_basis(answer: Evaluation | Comparison) -> None:
    repeats = f", repeated {answer.repeats} times" if (answer.repeats or 1) > 1 else ""
    basis = {
        "cross_validation": f"{answer.folds}-fold cross-validation{repeats}",
        "held_out": "Held-out data",
        "in_sample": "In sample",
    }[answer.basis]
    unscored = f"; {answer.rows_unscored:,} rows could not be scored" if answer.rows_unscored else ""
    say(f"{basis}: {answer.rows:,} rows, {figure(answer.events)} events ({answer.event}){unscored}", "")


@show.register
def show_contrasts(answer: Contrasts) -> None:
    _show_risks("Mean risk", answer, answer.conf_level)
    for group in answer.groups or ():
        say("")
        _show_risks(f"{answer.by} = {'missing' if group.value is None else group.value}", group, answer.conf_level)


def _show_risks(title: str, contrasts: ContrastTable, level: float) -> None:
    changes = [
        [
            *(figure(one.difference), between(one.conf_low, one.conf_high)),
            *(figure(one.ratio), between(one.ratio_low, one.ratio_high)),
        ]
        for one in contrasts.differences
    ]
    rows = [
        [*map(str, risk.set.values()), figure(risk.probability), between(risk.conf_low, risk.conf_high), *change]
        for risk, change in zip(contrasts.risks, [["", "reference", "", ""], *changes], strict=True)
    ]
    say(f"{title}, over {contrasts.rows:,} row{'s' * (contrasts.rows > 1)}", "")
    interval = percent(level)
    table([*contrasts.risks[0].set, "risk", interval, "difference", interval, "ratio", interval], rows)
