"""Log loss on the real wide tables of ../shared/wide, beside the scores stored there. Part of `make accuracy`."""

import runpy
from statistics import geometric_mean

from tests.benchmarks.out_of_fold import log_loss, out_of_fold
from tests.benchmarks.peers import SHARED_DATA, markdown_table
from tests.benchmarks.running import in_processes, marked

PEERS = {"glm": "glm", "mgcv": "mgcv", "lightgbm": "LightGBM", "ebm": "EBM"}
LARGEST_LOG_ODDS = 14  # as the peers were scored


def wide_tables():
    """Each table's name, its rows, each row's fold, and the peers' log losses."""
    sets = runpy.run_path(str(SHARED_DATA.with_name("wide") / "sets.py"))
    return [(name, *sets["load"](entry), entry["log_loss"]) for name, entry in sets["entries"]().items()]


def measure(table, kind):
    _, data, fold, _ = table
    found = out_of_fold(data, fold, kind)
    return log_loss(data, found.log_odds.clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)), found.fit_seconds, found.unanswered


def beside_peers(tables, results):
    rows, ratios = [], []
    for (name, data, _, theirs), (loss, seconds, unanswered) in zip(tables, results, strict=True):
        ratios.append({peer: loss / theirs[peer] for peer in PEERS})
        cells = [marked(f"{ratio:.3f}", peer != "mgcv" or ratio <= 1.015) for peer, ratio in ratios[-1].items()]
        rows.append([name, f"{len(data):,} × {data.shape[1] - 1}", f"{loss:.4f}", *cells, f"{seconds:.2f}", unanswered])
    means = {peer: geometric_mean(ratio[peer] for ratio in ratios) for peer in PEERS}
    cells = [marked(f"{mean:.4f}", mean <= 1) for mean in means.values()]
    header = [
        "Table",
        "Rows × terms",
        "Log loss",
        *(f"÷ {name}" for name in PEERS.values()),
        "Fit, CPU s",
        "Unanswered",
    ]
    return markdown_table(header, [*rows, ["Geometric mean", "", "", *cells, "", ""]])


def local_beside_additive(tables, results):
    rows = []
    for table, local, additive in zip(tables, results["local"], results["additive"], strict=True):
        ratio, seconds, allowed = local[0] / additive[0], local[1], 2 + 5 * additive[1]
        cells = [marked(f"{ratio:.4f}", ratio <= 1.005), marked(f"{seconds:.2f}", seconds <= allowed)]
        rows.append([table[0], *cells, f"{seconds / additive[1]:.1f}", f"{allowed:.2f}"])
    return markdown_table(["Table", "Log loss ÷ additive", "Fit, CPU s", "Time ÷ additive", "Allowed, s"], rows)


def report(kinds):
    tables = wide_tables()
    results = {kind: in_processes(measure, tables, kind) for kind in kinds}
    parts = {f"Log loss: {kind}, wide tables": beside_peers(tables, results[kind]) for kind in kinds}
    if len(kinds) == 2:
        parts["Default local beside additive, wide tables"] = local_beside_additive(tables, results)
    return "\n".join(f"\n### {title}\n\n{table}" for title, table in parts.items())
