"""Several stores on one database, as workers and replicas have."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
from sqlalchemy import event

from locallogit.store import mirror
from tests.store.support import add_dataset, add_model, ask, outcome, refused, row_counts
from tests.support.server import wait_for


def test_stores_that_start_together_create_the_tables_once(open_store, place):
    with ThreadPoolExecutor(6) as pool:
        stores = list(pool.map(lambda _: open_store(**place), range(6)))
    dataset = add_dataset(stores[0])
    assert [store.datasets.table(dataset).rows for store in stores] == [200] * 6


def test_many_requests_load_a_model_once_and_then_make_no_query(store, open_store, place):
    model = add_model(store, add_dataset(store))
    other = open_store(**place)
    store.aliases.set("risk", model)
    with ThreadPoolExecutor(8) as pool:
        assert {stored.id for stored in pool.map(other.models.get, ["risk", model] * 4)} == {model}
    assert other.cache.loads == 1
    wait_for(lambda: other.models.peek("risk"))
    callers = set()
    event.listen(other.database.engine, "engine_connect", lambda _: callers.add(threading.current_thread()))
    assert ask(other, "risk")["model_id"] == model
    assert threading.current_thread() not in callers


def test_moves_and_deletes_arrive_within_two_seconds(store, open_store, place):
    dataset, other = add_dataset(store), open_store(**place)
    first, second = add_model(store, dataset), add_model(store, dataset)
    for model in (first, second):
        store.aliases.set("risk", model)
        wait_for(lambda: other.models.get("risk").id == model, 2)  # noqa: B023
    other.datasets.table(dataset)
    store.datasets.delete(dataset, cascade=True, force=True)
    wait_for(lambda: len(other.cache) == 0, 2)
    assert outcome(other.models.get, "risk") == "not_found"


def test_an_alias_answers_throughout_refits(store, open_store, place):
    dataset, other = add_dataset(store), open_store(**place, cache_bytes=0)
    old = store.aliases.set("risk", add_model(store, dataset)).model_id

    def refit(old):
        for _ in range(10):
            new = store.aliases.set("risk", add_model(store, dataset)).model_id
            store.models.delete(old)
            old = new

    with ThreadPoolExecutor(1) as pool:
        refitting, seen = pool.submit(refit, old), set()
        while not refitting.done():
            seen.add(other.models.get("risk").id)
        refitting.result()
    assert len(seen) > 1


def test_while_postgres_is_away_cached_models_answer_and_the_rest_is_refused(open_store, postgres):
    store = open_store(database_url=postgres.new_database())
    dataset = add_dataset(store)
    store.aliases.set("risk", add_model(store, dataset))
    answer = ask(store, "risk")
    postgres.stop()
    try:
        assert outcome(add_dataset, store) == "unavailable"
        wait_for(lambda: not store.available)
        assert ask(store, "risk") == answer
        assert store.models.describe("risk").id == answer["model_id"]
        assert outcome(store.models.get, "m_0") == outcome(store.datasets.delete, dataset) == "unavailable"
    finally:
        postgres.start()
    wait_for(lambda: store.available)
    add_dataset(store)
    assert row_counts(store)["datasets"] == 2


def test_a_database_that_hangs_counts_as_away(open_store, postgres, monkeypatch):
    monkeypatch.setattr(mirror, "SILENCE_SECONDS", 0.3)
    url = postgres.new_database()
    store = open_store(database_url=url)
    with psycopg.connect(url) as blocker:
        blocker.execute("LOCK TABLE state")
        wait_for(lambda: not store.available)
        started = time.monotonic()
        with refused("unavailable", "not answering"):
            store.aliases.delete("risk")
        assert time.monotonic() - started < 2
    wait_for(lambda: store.available)


def test_a_poll_that_was_only_held_up_refuses_nothing(open_store, postgres, monkeypatch):
    monkeypatch.setattr(mirror, "SILENCE_SECONDS", 0.1)
    monkeypatch.setattr(mirror, "GRACE_SECONDS", 10)
    url = postgres.new_database()
    store = open_store(database_url=url)
    with psycopg.connect(url) as blocker:
        blocker.execute("LOCK TABLE state")
        wait_for(lambda: not store.available)
        threading.Timer(0.1, blocker.rollback).start()
        assert store.datasets.page(None, 1).items == []


def test_a_bad_database_url_is_explained_without_its_password(open_store, postgres):
    with refused("unavailable", '"absent" does not exist'):
        open_store(database_url=postgres.url("absent"))
    with refused("invalid_request", "LOCALLOGIT_DATABASE_URL is malformed."):
        open_store(database_url="postgresql://user:pass%zzword@127.0.0.1/risk")
