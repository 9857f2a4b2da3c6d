"""Data that earlier versions stored, and the path to later formats."""

import json
import shutil
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import get_args

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import LargeBinary, MetaData, select

from locallogit.jobs.kinds import unpack_task
from locallogit.schemas.audit import Action, AuditPaging
from locallogit.settings import Settings
from locallogit.store import monitor, opening, schema
from locallogit.store.backup import backup, restore
from locallogit.store.callers import Caller, Role, digest_of
from locallogit.store.sqlite import SQLite
from locallogit.store.store import Store
from tests.store.make_fixture import FORMATS, KEY, answers
from tests.store.support import add_dataset, refused, row_counts

FIXTURES = range(1, schema.FORMAT + 1)
NEXT_FORMAT = """
from alembic import op
revision, down_revision = "{new}", "{old}"
def upgrade():
    op.execute("UPDATE receipts SET request = request || '-migrated'")
    op.execute("{last_step}")
"""


def close_to(value):
    if isinstance(value, dict):
        return {name: close_to(item) for name, item in value.items()}
    if isinstance(value, list):
        return [close_to(item) for item in value]
    return pytest.approx(value, rel=1e-5, abs=1e-6) if isinstance(value, float) else value


def lasting(answer, alias):
    """Without what format 1's answers lacked, or explained by design column where that is not an input column."""
    answer.pop("warnings", None)
    for prediction in answer["predictions"]:
        prediction.pop("causes", None)
        for added in ("baseline", "contributions"):
            (prediction["explanation"] or {}).pop(added, None)
        if alias in ("global-spline", "local-matched") and prediction["explanation"]:
            terms = prediction["explanation"]["terms"]
            terms[:] = [term for term in terms if term["term"] == "x" and alias == "local-matched"]
    return answer


def stored_file(format, folder):
    with tarfile.open(FORMATS / f"{format}.tar.xz") as archive:
        (folder / "locallogit.db").write_bytes(archive.extractfile("locallogit.db").read())
    return folder / "locallogit.db"


def assert_gives_answers_of(format, store):
    for alias, expected in json.loads((FORMATS / f"{format}.json").read_text()).items():
        given = answers(store, alias)
        if format == 1:
            given, expected = lasting(given, alias), lasting(expected, alias)
        assert given == close_to(expected), alias
    with store.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": opening.version.name})
        assert compare_metadata(context, schema.metadata) == [], "the schema has changed without a migration"


@pytest.mark.parametrize("format", FIXTURES)
def test_every_format_still_opens_and_gives_its_answers(format, open_store, tmp_path):
    store = open_store(data_dir=stored_file(format, tmp_path).parent)
    assert_gives_answers_of(format, store)
    claim = store.jobs.claim()
    unpack_task(claim.kind, store.jobs.task(claim)).run_as_job(store, claim)
    assert store.jobs.get(claim.job_id).status == "succeeded"


def test_format_1_is_migrated_whole_on_either_database(open_store, place, tmp_path):
    first, receipt = MetaData(), {"key": "k", "request": "r", "expires_at": 2e9}
    with closing(SQLite(stored_file(1, tmp_path).as_uri())) as fixture, fixture.reading() as source:
        first.reflect(source)
        for table in first.tables.values():
            for column in table.columns:
                column.type = schema.Erasable() if isinstance(column.type, LargeBinary) else column.type.as_generic()
        with closing(opening.connect(Settings(**place))) as database, database.writing() as target:
            first.create_all(target)
            for table in first.sorted_tables:
                for row in source.execute(table.select()).mappings():
                    target.execute(table.insert(), dict(row))
            receipt["model_id"] = source.scalar(select(first.tables["models"].c.id))
            target.execute(first.tables["receipts"].insert(), receipt)

    store = open_store(**place)
    kept = {"datasets": 1, "models": 6, "aliases": 6, "jobs": 1, "job_sources": 1, "receipts": 1, "chunks": 8}
    assert row_counts(store) == kept
    assert_gives_answers_of(1, store)
    (move,) = store.aliases.history("global").items
    assert (move.model_id, move.key_name) == (store.aliases.get("global").model_id, None)
    store.datasets.delete(store.models.describe("global").dataset_id, cascade=True, force=True)
    assert row_counts(store) == {}, "the references must still cascade"


@pytest.mark.parametrize("format", FIXTURES)
def test_a_backup_of_every_format_is_restored(format, open_store, place, tmp_path):
    restore(Settings(**place), stored_file(format, tmp_path))
    assert_gives_answers_of(format, open_store(**place))


def test_format_2_keeps_its_keys_and_records(open_store, tmp_path, monkeypatch):
    with closing(SQLite(stored_file(2, tmp_path).as_uri())) as fixture, fixture.reading() as connection:
        day = connection.scalar(select(schema.monitor_counts.c.day))
    monkeypatch.setattr(monitor, "today", lambda: day)  # or the counts would expire
    store = open_store(data_dir=tmp_path)
    assert store.keys.holder(digest_of(KEY)) == Caller("ward", Role.PREDICT, frozenset(["global"]))
    assert [key.name for key in store.keys.page(None, 10).items] == ["ward"]
    assert [move.action for move in store.aliases.history("global").items] == ["rollback", "set", "set"]
    actions = {entry.action for entry in store.audit.page(AuditPaging()).items}
    assert actions == set(get_args(Action)) - {"delete_model", "delete_alias", "rename", "restore"}
    tally = store.monitor.tally(store.models.get("global"), 1)
    assert (tally.by_status["ok"], tally.by_status["missing_input"], tally.bins[1].tolist()) == (5, 1, [3, 2, 0, 0])


def test_the_last_migration_is_the_current_format():
    assert ScriptDirectory(opening.MIGRATIONS).get_current_head() == str(schema.FORMAT)


def test_a_start_that_migrates_nothing_does_not_import_alembic(tmp_path):
    script = f"""
import sys
from locallogit.store.opening import Settings, open_database
for _ in range(2):
    open_database(Settings(data_dir={str(tmp_path)!r})).close()
assert "alembic" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_newer_format_is_refused(store, open_store, place):
    with store.database.writing() as connection:
        connection.execute(opening.version.update().values(version_num="99"))
    with refused("unavailable", "format 99"):
        open_store(**place)


def test_the_tables_of_another_program_are_left_alone(open_store, place):
    with closing(opening.connect(Settings(**place))) as database, database.writing() as connection:
        connection.exec_driver_sql("CREATE TABLE jobs (title text)")
    with refused("unavailable", "'jobs'"):
        open_store(**place)


@pytest.fixture
def upgrade_service(place, tmp_path, monkeypatch):
    """Stores a dataset and a backup, and gives a function that moves the code on to a made-up next format."""
    with closing(Store(Settings(**place))) as store:
        add_dataset(store, key="upload")
    backup(Settings(**place), tmp_path / "backup.db")

    def upgrade(last_step="SELECT 1"):
        migrations = shutil.copytree(opening.MIGRATIONS, tmp_path / "migrations")
        script = NEXT_FORMAT.format(old=schema.FORMAT, new=schema.FORMAT + 1, last_step=last_step)
        (migrations / "versions/next.py").write_text(script)
        monkeypatch.setattr(opening, "MIGRATIONS", migrations)
        monkeypatch.setattr(schema, "FORMAT", schema.FORMAT + 1)

    return upgrade


def migrations_applied(store):
    with store.database.reading() as connection:
        return connection.execute(schema.receipts.select()).one().request.count("-migrated")


def test_replicas_that_start_together_migrate_once(upgrade_service, open_store, place):
    upgrade_service()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: migrations_applied(open_store(**place)), range(4))) == [1] * 4


def test_a_failed_migration_changes_nothing(upgrade_service, open_store, place, monkeypatch):
    upgrade_service("DROP TABLE absent")
    with refused("unavailable", "absent"):
        open_store(**place)
    monkeypatch.undo()
    assert migrations_applied(open_store(**place)) == 0


def test_an_older_backup_is_migrated_as_it_is_restored(upgrade_service, open_store, tmp_path):
    upgrade_service()
    written = (tmp_path / "backup.db").read_bytes()
    restore(Settings(data_dir=tmp_path / "new"), tmp_path / "backup.db")
    store = open_store(data_dir=tmp_path / "new")
    assert (migrations_applied(store), row_counts(store)) == (1, {"datasets": 1, "chunks": 1, "receipts": 1})
    assert (tmp_path / "backup.db").read_bytes() == written
