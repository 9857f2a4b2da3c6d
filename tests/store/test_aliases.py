"""Moving an alias safely, and undoing it."""

import numpy as np
import pandas as pd
import pytest

from locallogit.jobs.tasks import DataFile
from locallogit.jobs.uploads import upload
from locallogit.store.cache import ENTRY_BYTES, Cache
from tests.store.support import add_dataset, add_model, ask, numbers, refused
from tests.support.server import wait_for

RANDOM = np.random.default_rng(1)
ROWS = pd.DataFrame(
    {
        "y": RANDOM.integers(0, 2, 300),
        "x": RANDOM.normal(size=300),
        "dose": RANDOM.choice([1, 2, 3], 300),
        "site": RANDOM.choice(["a", "b", "c"], 300),
    }
)


def fitted(store, formula, rows=ROWS):
    dataset = upload(store, DataFile(data=rows.to_csv(index=False).encode())).id
    return add_model(store, dataset, formula=formula)


@pytest.mark.parametrize(
    ("old", "new", "rows", "cause"),
    [
        ("y ~ x", "y ~ x + site", ROWS, "also needs the column 'site'"),
        ("y ~ dose", "y ~ dose", ROWS.assign(dose=ROWS.site), "'dose' as a category, not a number"),
        ("y ~ site", "y ~ site", ROWS[ROWS.site != "c"], "does not know 'c' in 'site'"),
        ("y ~ factor(dose)", "y ~ factor(dose)", ROWS[ROWS.dose < 3], "does not know '3' in 'dose'"),
        ("y ~ x", "y ~ factor(x)", ROWS.assign(x=ROWS.dose), "only certain values of 'x'"),
        ("y ~ x", "I(dose > 1) ~ x", ROWS, "not that y is 1"),
    ],
)
def test_a_move_that_would_break_a_caller_needs_force(open_store, old, new, rows, cause):
    store = open_store(in_memory=True)
    before, successor = store.aliases.set("risk", fitted(store, old)), fitted(store, new, rows)
    with refused("alias_conflict", cause):
        store.aliases.set("risk", successor)
    assert store.aliases.get("risk") == before
    assert store.aliases.set("risk", successor, force=True).model_id == successor


@pytest.mark.parametrize(
    ("old", "rows", "new"),
    [
        ("y ~ x + site", ROWS, "y ~ ns(x, 3)"),
        ("y ~ site", ROWS[ROWS.site != "c"], "y ~ site"),
        ("y ~ factor(dose)", ROWS, "y ~ dose"),
        ("y ~ dose", ROWS, "y ~ factor(dose)"),
    ],
)
def test_a_model_that_takes_every_old_request_needs_no_force(open_store, old, rows, new):
    store = open_store(in_memory=True)
    store.aliases.set("risk", fitted(store, old, rows))
    successor = fitted(store, new)
    assert store.aliases.set("risk", successor).model_id == successor


def test_each_rollback_undoes_one_more_move_and_the_history_keeps_all(store):
    dataset = add_dataset(store)
    a, b, c = (add_model(store, dataset) for _ in range(3))
    for model in (a, b, c, c):  # the repeat is no move
        store.aliases.set("risk", model)
    assert [store.aliases.roll_back("risk").model_id for _ in range(2)] == [b, a]
    assert ask(store, "risk")["model_id"] == a
    with refused("alias_conflict", "no move left"):
        store.aliases.roll_back("risk")
    store.datasets.delete(dataset, cascade=True, force=True)

    first = store.aliases.history("risk", limit=4)
    moves = [*first.items, *store.aliases.history("risk", first.next).items]
    assert [(move.action, move.previous_model_id, move.model_id) for move in reversed(moves)] == [
        ("set", None, a),
        ("set", a, b),
        ("set", b, c),
        ("rollback", c, b),
        ("rollback", b, a),
        ("delete", a, None),
    ]


def test_what_a_rollback_refuses(store):
    dataset = add_dataset(store)
    wide, narrow = add_model(store, dataset), add_model(store, dataset, formula="y ~ x")
    for model in (wide, narrow):
        store.aliases.set("risk", model)
    with refused("alias_conflict", "also needs the column 'group'"):
        store.aliases.roll_back("risk")
    store.models.delete(wide)
    with refused("alias_conflict", "has been deleted"):
        store.aliases.roll_back("risk", force=True)
    store.aliases.delete("risk")
    with refused("not_found"):
        store.aliases.roll_back("risk")
    store.aliases.set("risk", narrow)
    with refused("alias_conflict", "no move left"):  # not back to before the delete
        store.aliases.roll_back("risk")


def test_a_move_that_is_overtaken_during_its_check_is_checked_again(store, open_store, place, monkeypatch):
    dataset, other = add_dataset(store), open_store(**place)
    first, mine, theirs = (add_model(store, dataset, formula=f"y ~ {terms}") for terms in ("x + group", "group", "x"))
    store.aliases.set("risk", first)
    check = store.aliases._refuse_if_breaking

    def overtaken(*arguments):
        check(*arguments)
        other.aliases.set("risk", theirs)

    monkeypatch.setattr(store.aliases, "_refuse_if_breaking", overtaken)
    with refused("alias_conflict", "also needs the column 'group'"):
        store.aliases.set("risk", mine)
    assert store.aliases.get("risk").model_id == theirs


def test_a_replica_that_was_never_asked_answers_for_a_moved_alias_in_an_outage(open_store, postgres):
    url = postgres.new_database()
    store, replica = open_store(database_url=url), open_store(database_url=url)
    dataset = add_dataset(store)
    for _ in range(2):
        model = store.aliases.set("risk", add_model(store, dataset, kind="local", span=0.8)).model_id
    started_later = open_store(database_url=url)
    wait_for(lambda: replica.models.peek(model) and started_later.models.peek(model))
    postgres.stop()
    try:
        wait_for(lambda: replica.is_stale)
        assert ask(replica, "risk")["model_id"] == ask(started_later, "risk")["model_id"] == model
    finally:
        postgres.start()
    wait_for(lambda: not replica.is_stale)


def test_a_model_with_an_alias_is_the_last_to_leave_the_cache():
    cache = Cache(2 * (numbers(10).nbytes + ENTRY_BYTES))
    cache.favoured = frozenset(["named"])
    for id in ("named", "second", "third"):
        cache.get(id, lambda: numbers(10))
    assert cache.ids() == {"named", "third"}
