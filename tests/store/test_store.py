import asyncio
import subprocess

import launch
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from assay import Memory, Price, StoreError, UsageError, Workflow, agent, log, pipeline
from assay.store import runs, tables
from assay.store.database import open_database
from assay.store.deleting import delete_run
from assay.testing import ScriptedModel


def test_the_migrations_build_exactly_the_declared_tables(location):
    with open_database(location) as database, database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "assay_version"})
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.VERSION


def test_any_text_survives_and_a_run_can_be_deleted(location):
    text = "nul \0 quote ' \" ; drop table -- 答案 🙂"

    async def script():
        log(text)
        return await agent(text, label=text), float("nan")

    model = ScriptedModel([text], price=Price(1, 2))
    run = Workflow(script, model=model, meta={"name": text})
    assert run.run_sync()[0] == run.run_sync()[0] == text
    with open_database(location) as database:
        record = runs.find_run(database, run.run_id[:6])
        assert (record.status, record.result[0], record.usage) == ("finished", text, run.usage)
        assert [step.kind for step in runs.run_steps(database, record.id)] == ["log", "model"]
        delete_run(database, record.id)
        assert runs.list_runs(database, 10) == runs.run_steps(database, record.id) == []


WRITER = """
import sys, alembic.command
from assay import Workflow, agent, pipeline
from assay.testing import ScriptedModel
print(flush=True)
sys.stdin.read()
Workflow(lambda: pipeline(map(str, range(50)), agent), model=ScriptedModel("ok")).run_sync()
"""


def test_processes_share_a_store_from_its_first_opening(location):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [launch.python("-c", WRITER, **pipes) for _ in range(6)]
    for process in processes:
        process.stdout.readline()
        process.stdout.close()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0] * 6
    with open_database(location) as database:
        assert [record.usage.calls for record in runs.list_runs(database, 10)] == [50] * 6


def test_a_newer_store_is_refused(location):
    with open_database(location) as database, database.transaction(write=True) as connection:
        connection.exec_driver_sql("update assay_version set version_num = '9999'")
    with pytest.raises(StoreError, match="Upgrade Assay"):
        Workflow(lambda: agent("a")).run_sync()


def test_the_work_of_a_step_does_not_grow_with_the_run():
    """Counts SQLite's own instructions, which a scan or a rewrite of earlier steps would raise."""
    ticks, per_step = [0], []

    def count(connection, _):
        connection.set_progress_handler(lambda: ticks.__setitem__(0, ticks[0] + 1), 1)

    async def script():
        for number in range(400):
            before = ticks[0]
            await agent(f"step {number}")
            per_step.append(ticks[0] - before)

    sa.event.listen(sa.pool.Pool, "connect", count)
    try:
        Workflow(script, model=ScriptedModel("ok")).run_sync()
    finally:
        sa.event.remove(sa.pool.Pool, "connect", count)
    assert 0 < per_step[-1] <= per_step[5]


def test_a_file_that_is_no_database_is_left_alone(store):
    store.write_text("my notes, " * 200)
    with pytest.raises(StoreError, match="not a database"):
        Workflow(lambda: pipeline([], str)).run_sync()
    assert store.read_text() == "my notes, " * 200


def test_a_new_store_is_private_and_may_have_any_name(tmp_path, monkeypatch):
    path = tmp_path / "new folder" / "100% ?#.db"
    monkeypatch.setenv("ASSAY_STORE", str(path))
    Workflow(lambda: pipeline([], str)).run_sync()
    assert path.stat().st_size > 0
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("mysql://me:hunter2@127.0.0.1/db", UsageError),
        ("postgresql://me:hunter2@/db?host={}", StoreError),
    ],
)
def test_a_store_error_never_shows_the_password(url, error, monkeypatch, tmp_path):
    monkeypatch.setenv("ASSAY_STORE", url.format(tmp_path))
    with pytest.raises(error) as caught:
        Workflow(lambda: agent("a")).run_sync()
    assert "hunter2" not in str(caught.value)


def test_a_store_of_the_first_format_keeps_its_runs_and_gains_memory(location):
    model = ScriptedModel("ok")
    run = Workflow(lambda: agent("q"), model=model)
    run.run_sync()
    with (
        open_database(location) as database,
        database.transaction(write=True, migrate=False) as connection,
    ):
        later = set(tables.metadata.tables.values()) - {tables.runs, tables.steps}
        tables.metadata.drop_all(connection, later)
        for index in ("ix_assay_runs_job", "assay_runs_listed"):
            connection.exec_driver_sql(f"drop index {index}")
        names = [each["name"] for each in sa.inspect(connection).get_columns("assay_runs")]
        for name in names[names.index("job") :]:
            connection.exec_driver_sql(f"alter table assay_runs drop column {name}")
        connection.exec_driver_sql("update assay_version set version_num = '0001'")
    assert Workflow(lambda: agent("q"), model=model, resume_run_id=run.run_id).run_sync() == "ok"
    assert len(model.requests) == 1
    assert len(asyncio.run(Memory().add(["a note"]))) == 1
