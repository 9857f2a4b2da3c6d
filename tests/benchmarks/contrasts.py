"""How often the 95% intervals of contrasts hold the truth. `make contrasts`; arguments: draws, then a seed.

Each draw has new rows and outcomes. The truth is the mean of the true risks over that draw's own rows.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from locallogit.analyses.contrasts import analyse
from locallogit.schemas.contrasts import ContrastsRequest
from tests.benchmarks.peers import markdown_table
from tests.support.frames import table_of
from tests.support.scoring import subject_of, trained

SETS = {"treated": [0, 1], "dose": [-1, 1]}


@dataclass(frozen=True)
class Study:
    rows: int
    effect: float  # of `treated`, in log-odds
    confounding: float = 1.0  # of `treated` and `dose` by age
    idle: int = 0  # columns of noise
    weak: int = 0  # further confounders, each with a small effect
    is_curved: bool = False
    is_clustered: bool = False

    def log_odds(self, frame):
        age = frame.age + 0.3 * frame.age**2 if self.is_curved else frame.age
        dose = np.tanh(1.5 * frame.dose) if self.is_curved else frame.dose
        return -1.2 + self.effect * (frame.treated + dose / 2) + 0.7 * age + 0.4 * frame.other + 0.1 * weak_sum(frame)

    def draw(self, random):
        names = ["age", "other", *(f"noise{column}" for column in range(self.idle))]
        names += [f"weak{column}" for column in range(self.weak)]
        frame = pd.DataFrame(random.normal(size=(self.rows, len(names))), columns=names)
        clusters = np.arange(self.rows) // (25 if self.is_clustered else 1)
        lean = self.confounding * frame.age + 0.4 * weak_sum(frame)
        frame["treated"] = 1 * (random.random(self.rows) < expit(lean - 0.5))
        frame["dose"] = (lean / 2 + random.normal(size=self.rows)) / 1.2
        luck = random.random(self.rows)
        if self.is_clustered:  # rows that share their luck are alike, and keep their own risks
            luck = np.where(random.random(self.rows) < 0.3, random.random(self.rows)[clusters], luck)
            frame["clinic"] = clusters
        return frame.assign(y=1 * (luck < expit(self.log_odds(frame))))

    def fit(self, frame, kind):
        curves = " + I(age^2) - dose + ns(dose, 5)" if self.is_curved and kind == "global" else ""
        return trained(table_of(frame), f"y ~ .{curves}", kind=kind, cluster="clinic" if self.is_clustered else None)


def weak_sum(frame):
    return frame.filter(like="weak").to_numpy().sum(axis=1)


STUDIES = {
    "No effect": Study(1000, 0.0),
    "Small effect": Study(1000, 0.3),
    "Large effect": Study(1000, 1.0),
    "Large effect, 300 rows": Study(300, 1.0),
    "Strong confounding": Study(1000, 0.6, confounding=2.5),
    "Among 12 idle columns": Study(1000, 0.4, idle=12),
    "8 weak confounders": Study(1000, 0.4, weak=8),
    "Curves": Study(2000, 0.6, is_curved=True),
    "40 clusters": Study(1000, 0.6, is_clustered=True),
}


def held(study, kind, random):
    """(columns set, [a risk, the difference, the ratio]): whether each interval of one draw holds its truth."""
    frame = study.draw(random)
    subject, verdicts = subject_of(*study.fit(frame, kind)), []
    for name, values in SETS.items():
        first, second = (expit(study.log_odds(frame.assign(**{name: value}))).mean() for value in values)
        answer = analyse(subject, ContrastsRequest(set={name: values}))
        risk, (change,) = answer.risks[1], answer.differences
        verdicts.append(
            [
                risk.conf_low <= second <= risk.conf_high,
                change.conf_low <= second - first <= change.conf_high,
                change.ratio_low <= second / first <= change.ratio_high,
            ]
        )
    return verdicts


def coverage(study, kind, draws, seed):
    return np.mean([held(study, kind, np.random.default_rng([seed, draw])) for draw in range(draws)], axis=0)


def main(draws=150, seed=1):
    headings = [f"{name}: {measure}" for name in SETS for measure in ("risk", "difference", "ratio")]
    for kind in ("global", "additive"):
        shares = {name: coverage(study, kind, draws, seed).ravel() for name, study in STUDIES.items()}
        shares["Mean"] = np.mean(list(shares.values()), axis=0)
        rows = [[name, *(f"{share:.1%}" for share in own)] for name, own in shares.items()]
        print(markdown_table([kind.capitalize(), *headings], rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
