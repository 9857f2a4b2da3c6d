"""What SQLite leaves on the disk, and what happens when the disk lets it down."""

import random
import shutil
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from locallogit.settings import Settings
from locallogit.store import blobs, schema
from locallogit.store.opening import open_database
from locallogit.store.store import Store
from locallogit.tables.table import Column, Table
from tests.store.support import (
    add_dataset,
    add_model,
    ask,
    numbers,
    outcome,
    predict_task,
    refused,
    row_counts,
)
from tests.support.postgres import require_program
from tests.support.server import wait_for


@pytest.fixture
def place(tmp_path):
    return {"data_dir": tmp_path / "data ?#%"}


def on_disk(place):
    # Read by another process: closing a file here would drop this process's SQLite locks on it.
    return subprocess.run(["cat", *place["data_dir"].iterdir()], capture_output=True, check=True).stdout


def test_the_folder_is_private_and_ignored_by_git(store, place, tmp_path):
    add_dataset(store)
    assert place["data_dir"].stat().st_mode & 0o777 == 0o700
    assert [file.stat().st_mode & 0o777 for file in place["data_dir"].glob("locallogit.db*")] == [0o600] * 4
    git = [require_program("git"), "-C", tmp_path]
    subprocess.run([*git, "init", "--quiet"], check=True)
    assert subprocess.run([*git, "status", "--porcelain"], capture_output=True, check=True).stdout == b""


def test_a_folder_that_holds_other_files_is_left_as_it_was(open_store, tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / ".gitignore").write_text("mine\n")
    (tmp_path / "notes.txt").touch()
    open_store(data_dir=tmp_path)
    assert tmp_path.stat().st_mode & 0o777 == 0o755
    assert (tmp_path / ".gitignore").read_text() == "mine\n"
    assert (tmp_path / "locallogit.db").stat().st_mode & 0o777 == 0o600


def test_an_unusable_folder_is_explained(open_store, tmp_path):
    (tmp_path / "locallogit.db").write_text("not a database, but long enough to be taken for one" * 10)
    for folder in (tmp_path, tmp_path / "locallogit.db"):
        with refused("unavailable", str(folder)):
            open_store(data_dir=folder)


def test_a_deleted_dataset_and_all_that_came_of_it_leave_the_disk(store, place):
    kept = add_model(store, add_dataset(store))
    dataset = add_dataset(store, seed=1, key="upload", levels=("secret-one", "secret-two"))
    model = add_model(store, dataset, key="fit")
    task = predict_task(model, rows=[{"x": 1, "group": "secret-one", "note": "secret-note"}])
    store.jobs.add("predict", task.pack(), [dataset], None)
    task.run_as_job(store, store.jobs.claim())
    store.jobs.add("predict", task.pack(), [dataset], None)
    values = store.datasets.table(dataset).columns["x"].values[:4].tobytes()
    traces = [b"secret-one", b"secret-note", values, task.run(store).body]
    assert all(trace in on_disk(place) for trace in traces)
    store.datasets.delete(dataset, cascade=True)
    assert not any(trace in on_disk(place) for trace in traces)
    assert ask(store, kept)["model_id"] == kept


def test_no_trace_stays_in_pages_that_other_rows_share(store, place):
    """Rows move as SQLite rebalances its pages, and the copies that they leave must go too."""
    choose, held = random.Random(3), {}  # with this seed, secure_delete alone leaves a copy
    for number in range(250):
        mark = f"<{number}>"
        name = mark * choose.choice([3, 30, 300, 1000, 3000])
        table = Table({name: Column(name, "number", numbers(choose.choice([1, 100, 2000])).columns["x"].values)}, 1)
        held[mark] = store.datasets.add(table, None, "").id
    for mark in choose.sample(sorted(held), 150):
        store.datasets.delete(held.pop(mark))
    disk = on_disk(place)
    assert {f"<{number}>" for number in range(250) if f"<{number}>".encode() * 2 in disk} == held.keys()


def test_a_delete_waits_for_a_reader_of_the_old_rows(store, place):
    dataset = add_dataset(store, levels=("secret-one", "secret-two"))
    with closing(sqlite3.connect(place["data_dir"] / "locallogit.db", check_same_thread=False)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM datasets")
        threading.Timer(0.5, reader.rollback).start()
        store.datasets.delete(dataset)
        assert b"secret-one" not in on_disk(place)


def test_a_delete_that_a_crash_cut_short_is_finished_at_the_next_start(open_store, place):
    with closing(Store(Settings(**place))) as store:
        add_dataset(store, levels=("secret-one", "secret-two"))
        with store.database.writing() as connection:
            connection.execute(schema.datasets.delete())
    open_store(**place)
    wait_for(lambda: b"secret-one" not in on_disk(place))


def test_the_log_stays_small_and_deleted_space_is_given_back(store, place):
    file, log = place["data_dir"] / "locallogit.db", place["data_dir"] / "locallogit.db-wal"
    empty = len(on_disk(place))
    dataset = store.datasets.add(numbers(1_000_000), None, "").id
    wait_for(lambda: log.stat().st_size < blobs.CHUNK_BYTES and file.stat().st_size > 8_000_000)
    store.datasets.delete(dataset)
    assert file.stat().st_size <= empty


def test_no_checkpoint_overlaps_a_write_of_another_worker(place):
    """That is the one condition of SQLite's WAL-reset bug."""
    file = place["data_dir"] / "locallogit.db"
    with closing(open_database(Settings(**place))) as one, closing(open_database(Settings(**place))) as other:
        with one.writing() as connection:
            blobs.write(one, connection, "owner", [bytes(2**20)])
        size = file.stat().st_size
        with ThreadPoolExecutor() as pool, one.writing():
            erasing = pool.submit(other.erase)
            time.sleep(0.6)
            size_during_write = file.stat().st_size
        erasing.result()
        assert size == size_during_write < 2**20 < file.stat().st_size


def test_the_main_file_of_a_stopped_service_is_whole(open_store, place, tmp_path):
    with closing(Store(Settings(**place))) as store:
        dataset = add_dataset(store)
    shutil.copy(place["data_dir"] / "locallogit.db", tmp_path)
    assert open_store(data_dir=tmp_path).datasets.table(dataset).rows == 200


@pytest.mark.parametrize("lost", ["locallogit.db", "locallogit.db-wal", ""])
def test_a_lost_file_acknowledges_nothing(store, place, lost):
    model = add_model(store, add_dataset(store))
    path = place["data_dir"] / lost
    path.unlink() if lost else shutil.rmtree(path)
    with refused("unavailable", "deleted"):
        add_dataset(store)
    wait_for(lambda: not store.available)
    assert ask(store, model)["model_id"] == model
    assert not path.exists()


def test_a_folder_that_is_put_back_is_used_again(store, place, tmp_path):
    place["data_dir"].rename(tmp_path / "elsewhere")
    wait_for(lambda: not store.available)
    (tmp_path / "elsewhere").rename(place["data_dir"])
    wait_for(lambda: store.available)
    assert store.datasets.describe(add_dataset(store)).rows == 200


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_full_database_refuses_and_recovers_after_a_delete(open_store, place, in_memory):
    store = open_store(**place, in_memory=in_memory, max_storage_bytes=4_000_000, cache_bytes=0)
    first = store.datasets.add(numbers(250_000), None, "").id
    assert outcome(store.datasets.add, numbers(250_000), None, "") == "storage_full"
    assert row_counts(store)["datasets"] == 1
    assert store.datasets.table(first).rows == 250_000
    store.datasets.delete(first)
    assert store.datasets.add(numbers(250_000), None, "").rows == 250_000
