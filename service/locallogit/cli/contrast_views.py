"""Contrasts as tables for people."""

from locallogit.cli.layout import between, percent, show
from locallogit.cli.terminal import figure, say, table
from locallogit.schemas.contrasts import Contrasts, ContrastTable


@show.register
def show_contrasts(answer: Contrasts) -> None:
    _show_table("Mean risk", answer, answer.conf_level)
    for group in answer.groups or ():
        say("")
        _show_table(f"{answer.by} = {'missing' if group.value is None else group.value}", group, answer.conf_level)


def _show_table(title: str, contrasts: ContrastTable, level: float) -> None:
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
