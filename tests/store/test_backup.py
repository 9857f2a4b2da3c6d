import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from locallogit.settings import Settings
from locallogit.store import schema
from locallogit.store.backup import backup, restore
from tests.store.support import add_dataset, add_model, ask, numbers, predict_task, refused, row_counts
from tests.support.server import wait_for


@pytest.fixture(params=["sqlite", "postgres"])
def elsewhere(request, tmp_path):
    if request.param == "postgres":
        return {"database_url": request.getfixturevalue("postgres").new_database()}
    return {"data_dir": tmp_path / "elsewhere"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.db"


def test_everything_moves_between_any_two_databases(store, place, elsewhere, open_store, file):
    dataset = add_dataset(store, key="upload")
    model = add_model(store, dataset, kind="local", span=0.6)
    store.aliases.set("risk", model)
    job = store.jobs.add("predict", predict_task(model).pack(), [dataset], None).id
    predict_task(model).run_as_job(store, store.jobs.claim())

    counts = {"datasets": 1, "models": 1, "aliases": 1, "jobs": 1}
    assert backup(Settings(**place), file) == counts
    assert file.stat().st_mode & 0o777 == 0o600
    written = file.read_bytes()
    assert restore(Settings(**elsewhere), file) == counts
    assert file.read_bytes() == written

    moved = open_store(**elsewhere)
    assert row_counts(moved) == row_counts(store)
    assert ask(moved, "risk") == ask(store, "risk")
    assert (moved.jobs.get(job), moved.jobs.result(job)) == (store.jobs.get(job), store.jobs.result(job))
    assert add_dataset(moved, key="upload") == dataset


def test_a_backup_of_a_busy_service_is_one_moment(store, place, open_store, tmp_path):
    def churn():
        for _ in range(12):
            doomed = store.datasets.add(numbers(300_000), None, "").id
            add_model(store, add_dataset(store))
            store.datasets.delete(doomed)

    with ThreadPoolExecutor(1) as pool:
        churning, files = pool.submit(churn), []
        while not churning.done() and len(files) < 8:
            files.append(tmp_path / f"{len(files)}.db")
            backup(Settings(**place), files[-1])
        churning.result()
    for file in files:
        restore(Settings(data_dir=file.with_suffix("")), file)
        copy = open_store(data_dir=file.with_suffix(""))
        for dataset in copy.datasets.page(None, 100).items:
            assert copy.datasets.table(dataset.id).rows == dataset.rows
        for model in copy.models.page(None, 100).items:
            assert ask(copy, model.id) == ask(store, model.id)


def test_a_live_service_follows_a_restore(store, place, file):
    dataset = add_dataset(store)
    old = store.aliases.set("risk", add_model(store, dataset)).model_id
    before, answer = row_counts(store), ask(store, old)
    backup(Settings(**place), file)
    new = store.aliases.set("risk", add_model(store, add_dataset(store, seed=1))).model_id
    with refused("invalid_request", "already holds data"):
        restore(Settings(**place), file)
    assert store.models.describe("risk").id == new
    restore(Settings(**place), file, replace=True)
    wait_for(lambda: store.models.peek(new) is None, 2)
    assert ask(store, "risk") == answer
    assert row_counts(store) == before


def test_a_backup_leaves_out_the_remains_of_a_delete(store, place, file):
    add_dataset(store, levels=("secret-one", "secret-two"))
    with store.database.writing() as connection:
        connection.execute(schema.datasets.delete())
    backup(Settings(**place), file)
    assert b"secret-one" not in file.read_bytes()


def test_no_file_is_overwritten_unasked_or_left_half_written(open_store, tmp_path, file):
    settings = Settings(data_dir=tmp_path / "data")
    with refused("not_found", "no stored database"):
        backup(settings, file)
    assert list(tmp_path.iterdir()) == []
    add_dataset(open_store(data_dir=settings.data_dir))
    file.write_text("precious")
    with refused("invalid_request", "already exists"):
        backup(settings, file)
    with refused("invalid_request", "the database itself"):
        backup(settings, settings.data_dir / "locallogit.db", overwrite=True)
    for unwritable in (tmp_path / "absent/backup.db", settings.data_dir):
        with refused("invalid_request", "Cannot write"):
            backup(settings, unwritable, overwrite=True)
    assert file.read_text() == "precious"
    assert backup(settings, file, overwrite=True)["datasets"] == 1
    assert sorted(tmp_path.iterdir()) == [file, settings.data_dir]


def test_a_bad_backup_changes_nothing(store, place, file):
    store.datasets.add(numbers(100_000), None, "")
    before, settings = row_counts(store), Settings(**place)
    backup(settings, file)
    whole = file.read_bytes()
    for content in (b"", b"y,x\n1,2\n" * 100, whole[: len(whole) // 2]):
        file.write_bytes(content)
        with refused("unreadable_file", "not a locallogit backup"):
            restore(settings, file, replace=True)
    file.write_bytes(whole)
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("UPDATE locallogit_format SET version_num = '99'")
    with refused("unavailable", "format 99"):
        restore(settings, file, replace=True)
    with refused("not_found"):
        restore(settings, file.with_name("absent"))
    assert row_counts(store) == before
