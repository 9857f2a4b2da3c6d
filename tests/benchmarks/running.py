"""What `make coverage` and `make accuracy` share: their arguments, their processes and their marks."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

from threadpoolctl import threadpool_limits

from locallogit.errors import Refusal

KINDS = ("additive", "local")


def chosen(sections, description):
    """The sections, the kinds and the runs that the command line asks for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join([*sections, *KINDS])}")
    parser.add_argument("--runs", type=int, help="in place of each section's own number")
    options = parser.parse_args()
    if unknown := set(options.only) - {*sections, *KINDS}:
        parser.error(f"neither a section nor a kind: {', '.join(unknown)}")
    sections, kinds = ([name for name in names if name in options.only] or list(names) for names in (sections, KINDS))
    return sections, kinds, options.runs


def run_one(work, *arguments):
    try:
        return work(*arguments)
    except Refusal as refusal:  # which does not survive pickling
        raise RuntimeError(f"{refusal.code}: {refusal.detail}") from refusal


def in_processes(work, items, *arguments):
    """`work(item, *arguments)` for each item, in order, with a process for each core."""
    results = []
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        for result in pool.map(run_one, repeat(work), items, *map(repeat, arguments)):
            results.append(result)
            print(f"{len(results)} of {len(items)}", end="\r", file=sys.stderr)
    return results


def marked(figure, is_met):
    return figure if is_met else f"**{figure}** ✗"
