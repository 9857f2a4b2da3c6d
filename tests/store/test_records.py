"""Keys, the audit trail and the monitor's counts, across replicas, outages and backups."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from locallogit.schemas.audit import AuditPaging
from locallogit.schemas.keys import KeyRequest
from locallogit.settings import Settings
from locallogit.store import monitor
from locallogit.store.backup import backup, restore
from locallogit.store.callers import STRANGER, digest_of
from locallogit.store.store import Store
from tests.store.support import QUERIES, add_dataset, add_model, ask, outcome, row_counts
from tests.support.server import wait_for


def counted(store, model, days=7):
    return store.monitor.tally(store.models.get(model), days).by_status.total()


def add_key(store, name):
    return digest_of(store.keys.add(KeyRequest(name=name, role="analyst")).key.encode())


def test_a_key_and_its_revoking_reach_a_replica(store, open_store, place):
    replica, digest = open_store(**place), add_key(store, "ana")
    wait_for(lambda: replica.keys.holder(digest).key_name == "ana", 2)
    store.keys.revoke("ana")
    wait_for(lambda: replica.keys.holder(digest) is STRANGER, 2)
    assert replica.keys.ever_made, "revoking the last key must not open the service"


def test_a_restore_revives_no_key_and_erases_no_entry(store, open_store, place, tmp_path):
    kept, revoked = add_key(store, "kept"), add_key(store, "revoked")
    backup(Settings(**place), tmp_path / "backup.db")
    store.keys.revoke("revoked")
    restore(Settings(**place), tmp_path / "backup.db", replace=True)
    after = open_store(**place)
    assert (after.keys.holder(kept).key_name, after.keys.holder(revoked)) == ("kept", STRANGER)
    actions = [entry.action for entry in after.audit.page(AuditPaging()).items]
    assert actions == ["restore", "revoke_key", "add_key", "add_key"]


def test_counts_are_summed_over_replicas_that_save_at_once(store, open_store, place):
    model = add_model(store, add_dataset(store))

    def score(replica):
        for _ in range(5):
            ask(replica, model)
            replica.monitor.save()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(score, [open_store(**place) for _ in range(3)]))
    assert counted(store, model) == 3 * 5 * len(QUERIES)


def test_counts_arrive_unasked_and_when_a_worker_stops(store, open_store, place):
    model = add_model(store, add_dataset(store))
    with closing(Store(Settings(**place))) as stopping:
        ask(stopping, model)
    assert counted(store, model) == len(QUERIES)
    ask(open_store(**place), model)
    wait_for(lambda: counted(store, model) == 2 * len(QUERIES), 10)


def test_counts_outlast_an_outage(open_store, postgres):
    url = postgres.new_database()
    store = open_store(database_url=url)
    model = add_model(store, add_dataset(store))
    postgres.stop()
    try:
        ask(store, model)
        assert outcome(store.monitor.save) == "unavailable"
    finally:
        postgres.start()
    wait_for(lambda: store.available)
    store.monitor.save()
    assert counted(open_store(database_url=url), model) == len(QUERIES)


def test_counts_are_by_day_and_go_with_age_or_with_their_model(store, monkeypatch):
    dataset, today = add_dataset(store), monitor.today()
    model, doomed = add_model(store, dataset), add_model(store, dataset)
    for days_ago in (400, 7, 6, 0):
        monkeypatch.setattr(monitor, "today", lambda: today - days_ago)  # noqa: B023
        ask(store, model)
        ask(store, doomed)
        store.monitor.save()
    assert [counted(store, model, days) // len(QUERIES) for days in (1, 7, 8, 366)] == [1, 2, 3, 3]
    ask(store, doomed)
    store.models.delete(doomed)
    store.monitor.save()
    store.monitor.expire()
    assert row_counts(store)["monitor_counts"] == 3
