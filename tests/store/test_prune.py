import asyncio
import json
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import launch
import pexpect
import pytest
import sqlalchemy as sa
from released import dump, records

from assay import Memory, StoreError, Workflow, agent, feedback, solve
from assay.core.usage import Usage
from assay.store import pruning, runs, tables
from assay.store.database import open_database
from assay.store.full_disk import size_of_file
from assay.store.reports import add_report
from assay.store.runs import RunHeader, open_run
from assay.store.shrinking import size_of_tables
from assay.store.steps import StoreWrites
from assay.testing import ScriptedModel
from assay.workspaces.snapshot import snapshot_folder

PRUNE = "runs", "prune", "--older-than", "30d"
DAY = 86_400


def asked(size=10):
    run = Workflow(lambda: agent(random.randbytes(size).hex()), model=ScriptedModel("ok"))
    run.run_sync()
    return run.run_id


def made(location, run_id, name="batch", job=None, status="finished", **meta):
    with open_database(location) as database:
        header = RunHeader(id=run_id, meta={"name": name, **meta}, limits={}, job=job)
        lease, _ = open_run(database, header, resume=False)
        lease.write(StoreWrites(), status=status)
        for certified in meta.get("reports", ()):
            summary = None if certified is None else {"policy": "id" if certified else None}
            add_report(lease, "page", summary, Usage(), Usage())


def execute(location, statement):
    with dump.connected(location) as connection:
        found = connection.execute(sa.text(statement))
        return found.all() if found.returns_rows else None


def age(location, *spared):
    but = " AND ".join(["true", *(f"id != '{each}'" for each in spared)])
    execute(location, f"UPDATE assay_runs SET created_at = created_at - {40 * DAY}")
    execute(location, f"UPDATE assay_runs SET updated_at = updated_at - {40 * DAY} WHERE {but}")


def left(location):
    return {each for (each,) in execute(location, "SELECT id FROM assay_runs")}


def label(location, run_id, job):
    values = {"key": "", "answer_digest": "", "source": "audit", "correct": True, "data": {}}
    with open_database(location) as database, database.transaction(write=True) as connection:
        values |= {"run_id": run_id, "job": job, "labelled_at": 0}
        connection.execute(tables.labels.insert(), values)


def size_of(location):
    if "://" not in location:
        return size_of_file(Path(location))
    with open_database(location) as database, database.transaction() as connection:
        return size_of_tables(connection)


def test_it_deletes_only_when_told_to_and_gives_the_room_back(location, cli, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("data").absolute()))
    old, resumed = asked(2_000_000), asked()
    asyncio.run(Memory().add(["a note"]))
    age(location, resumed)
    snapshot_folder(location, old).mkdir(parents=True)
    done = cli(*PRUNE)
    assert (done.returncode, left(location)) == (0, {old, resumed})
    assert f"To delete: 1 run\n  {old}" in done.stdout
    assert "--yes" in done.stderr

    before = size_of(location)
    with open_database(location) as database:  # as a server has it open
        runs.list_runs(database, 1)
        assert "Deleted 1 run." in cli(*PRUNE, "--yes").stderr
        assert size_of(location) < before - 2_000_000
    assert (left(location), snapshot_folder(location, old).exists()) == ({resumed}, False)
    assert execute(location, "SELECT count(*) FROM assay_entries") == [(1,)]


def test_on_a_terminal_it_asks(store):
    old = asked()
    age(str(store))
    for answer, kept in (("n", {old}), ("y", set())):
        with pexpect.spawn(sys.executable, ["-m", "assay", *PRUNE], timeout=120) as child:
            child.expect_exact("Delete them?")
            child.sendline(answer)
            child.expect(pexpect.EOF)
        assert left(str(store)) == kept


def test_it_keeps_what_runs_and_what_a_policy_a_label_or_a_tag_needs(location, cli):
    made(location, "certified", "tune", reports=[True, False])
    made(location, "unknown", "tune", reports=[None])
    made(location, "uncertified", "tune", reports=[False])
    made(location, "tagged", "compare", tags={"main": 1})
    for job in ("labelled", "labelled-apart", "plain", "in-use"):
        made(location, job)
        made(location, f"{job}-1", job=job)
        made(location, f"{job}-2", job=job)
    label(location, "labelled-1", "labelled")
    label(location, "labelled-apart-1", None)
    made(location, "elsewhere", status="running")
    made(location, "killed", status="running")
    execute(location, "UPDATE assay_runs SET host = 'other.invalid' WHERE id = 'elsewhere'")
    age(location, "in-use-2")  # which makes this process too young to be that of "killed"
    before = left(location)
    done = cli(*PRUNE, "--yes")
    assert before - left(location) == {"uncertified", "killed", "plain", "plain-1", "plain-2"}
    assert "(certified a policy)" in done.stdout
    assert len(execute(location, "SELECT job FROM assay_reports")) == 3


def test_a_real_tuning_is_kept_only_if_it_certified_a_policy(server, cli, store):
    Path("q.csv").write_text("question,answer\n" + "".join(f"Sum {n}?,4\n" for n in range(40)))
    tune = "tune", "q.csv", "--type", "math", "--samples", "1", "--max-error", "0.5", "--json"
    ids = []
    for answer in (4, 5):
        server.respond = lambda body, answer=answer: f"Answer: {answer}"
        done = cli(*tune, "--out", "p.toml", "--model", f"openai:says-{answer}", "--fresh")
        ids.append(json.loads(done.stdout)["run_id"])
    age(str(store))
    assert "(certified a policy)" in cli(*PRUNE, "--yes").stdout
    assert [each in left(str(store)) for each in ids] == [True, False]


def test_a_run_of_a_live_process_is_kept_however_long_it_is_silent(store, cli):
    made(str(store), "alive", status="running")
    assert "(still running)" in cli("runs", "prune", "--older-than", "0s", "--yes").stdout
    assert left(str(store)) == {"alive"}


def test_what_is_used_or_labelled_after_the_plan_is_left(location):
    ids = [asked() for _ in range(3)]
    made(location, "large")
    with open_database(location):
        for number in range(201):
            made(location, f"large-{number}", job="large")
    age(location)
    with open_database(location) as database:
        plan = pruning.plan_prune(database, time.time() - DAY)
        label(location, ids[0], None)
        execute(location, f"UPDATE assay_runs SET updated_at = 9e9 WHERE id = '{ids[1]}'")
        assert len(list(pruning.prune(database, plan.doomed, plan.cutoff))) == 2
    assert left(location) == set(ids[:2])


async def test_feedback_from_before_the_labels_is_kept_and_a_check_s_verdict_is_not(store, cli):
    how = {"strategy": "single", "models": [ScriptedModel("Answer: 4")], "memory": Memory()}
    checked = how | {"verifier": lambda answer: True}
    ids = [(await solve(f"q{n}", **it)).run_id for n, it in enumerate([how, checked] * 3)]
    for run_id, correct in zip(ids, [True, True, False, False], strict=False):
        await feedback(run_id, correct=correct, memory=Memory())
    execute(str(store), "DELETE FROM assay_labels")
    age(str(store))
    cli(*PRUNE, "--yes")
    assert left(str(store)) == set(ids[:4])


def test_a_store_of_an_earlier_release_is_pruned_as_it_is(location, cli):
    dump.load(records.RELEASES[0], location)
    before = left(location)
    done = cli("runs", "prune", "--older-than", "0s", "--yes")
    assert done.returncode == 0, done.stderr
    assert execute(location, "SELECT version_num FROM assay_version") == [("0004",)]
    with open_database(location) as database:
        assert left(location) <= before
        assert "tune" in {each.meta["name"] for each in runs.list_runs(database, 1000)}


@pytest.mark.parametrize("given", ["30", "-1d", "a month", "5m"])
def test_an_age_needs_a_unit_with_one_meaning(cli, store, given):
    done = cli("runs", "prune", f"--older-than={given}", "--yes")
    assert (done.returncode, "as in 30d" in done.stderr, store.exists()) == (2, True, False)


ON_A_FULL_DISK = """
mount -t tmpfs -o size=12m tmpfs disk && cp store.db disk && export ASSAY_STORE=disk/store.db
"$0" -c "$1"
cat /dev/zero >disk/filler 2>/dev/null
shift; "$0" -m assay "$@" && cp disk/store.db* after
"""
# It leaves a log that holds more than the file has room to take.
FILLING = """
import os, sqlite3
store = sqlite3.connect("disk/store.db", isolation_level=None)
store.execute("PRAGMA journal_mode=WAL")
store.execute("CREATE TABLE last_words AS SELECT randomblob(300000) AS data")
os._exit(0)
"""


@pytest.mark.parametrize("is_old", [False, True], ids=["current", "of an earlier release"])
def test_it_works_on_a_full_disk(store, is_old, tmp_path):
    if sys.platform != "linux" or subprocess.run(["unshare", "-Urm", "true"]).returncode:
        pytest.skip("a small disk needs a mount namespace")
    if is_old:
        dump.load(records.RELEASES[0], str(store))
        kept = execute(str(store), "SELECT min(id) FROM assay_runs WHERE job IS NULL")[0][0]
        execute(str(store), "UPDATE assay_steps SET input = json_quote(hex(randomblob(1000)))")
    else:
        _, kept = asked(2_000_000), asked()
    execute(str(store), f"UPDATE assay_runs SET updated_at = iif(id = '{kept}', 9e9, 0)")
    for name in ("disk", "after", "spare"):
        Path(name).mkdir()
    command = "unshare", "-Urm", "sh", "-c", ON_A_FULL_DISK, sys.executable, FILLING, *PRUNE
    spare = os.environ | {"TMPDIR": str(tmp_path / "spare")}
    done = subprocess.run([*command, "--yes"], capture_output=True, text=True, env=spare)
    assert (done.returncode, "disk is full" in done.stderr) == (0, True), done.stderr
    assert size_of_file(Path("after/store.db")) < size_of_file(store) - 300_000
    assert execute("after/store.db", "PRAGMA integrity_check") == [("ok",)]
    assert execute("after/store.db", "SELECT length(data) FROM last_words") == [(300_000,)]
    assert (kept in left("after/store.db"), os.listdir("spare")) == (True, [])


KILLED_WRITING_BACK = """
import os, pathlib, signal, sys
from assay.store.full_disk import copy_elsewhere
with copy_elsewhere(pathlib.Path("store.db"), write_back=True):
    opening = lambda event, given: event == "open" and isinstance(given[0], int)
    sys.addaudithook(lambda *it: opening(*it) and os.kill(os.getpid(), signal.SIGKILL))
"""


def test_a_kill_while_the_copy_is_written_back_says_how_to_finish(store, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    run_id = asked()
    assert launch.python("-c", KILLED_WRITING_BACK).wait() < 0
    with pytest.raises(StoreError, match="To finish, run: ") as caught:
        asked()
    subprocess.run(str(caught.value).partition("run: ")[2], shell=True, check=True)
    assert left(str(store)) == {run_id}


def test_a_store_that_is_open_elsewhere_is_not_copied(store):
    asked()
    with closing(sqlite3.connect(store)) as other:
        other.execute("SELECT * FROM assay_runs").fetchall()
        done = launch.ended(launch.python("-c", KILLED_WRITING_BACK, stderr=subprocess.PIPE))
    assert "another process has the store open" in done.stderr


def test_a_job_that_a_stopped_prune_left_in_part_says_so(store):
    made(location := str(store), "job")
    for number in range(201):
        made(location, f"member-{number}", job="job")
    execute(
        location,
        "CREATE TRIGGER stop BEFORE DELETE ON assay_runs WHEN old.id = 'job' "
        "BEGIN SELECT RAISE(ABORT, 'stopped'); END",
    )
    with open_database(location) as database:
        plan = pruning.plan_prune(database, time.time())
        with pytest.raises(StoreError, match="stopped"):
            list(pruning.prune(database, plan.doomed, plan.cutoff))
        record = runs.find_run(database, "job")
        assert (record.verdict, record.error) == ("interrupted", pruning.PARTLY_DELETED)
        assert pruning.plan_prune(database, plan.cutoff).doomed[0].members == 1
