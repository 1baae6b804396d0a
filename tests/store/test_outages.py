import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import launch
import pytest
import sqlalchemy as sa
from loopback import prompt_of, wait_until

from assay import Memory, UsageError, Workflow, agent, solve_many
from assay.store import runs
from assay.store.database import open_database
from assay.testing import ScriptedModel

BATCH = "-m", "assay", "batch", "q.jsonl", "--out", "out.jsonl", "--model", "openai:test", "--json"
ROWS = 30

in_postgresql = pytest.mark.parametrize("location", ["postgresql"], indirect=True)


class Cluster:
    """A PostgreSQL server of the tests' own, which listens only in its folder."""

    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "postgres" if os.getuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=assay", "-E", "UTF8")

    def url(self, database="postgres"):
        return f"postgresql+psycopg://assay@/{database}?host={self._folder}"

    def start(self):
        if not Path(self._folder, "data/postmaster.pid").exists():
            options = f"-k {self._folder} -c listen_addresses= -c fsync=off"
            self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self, mode="fast"):
        if Path(self._folder, "data/postmaster.pid").exists():
            self._run("pg_ctl", "stop", "-m", mode)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", "data"]
        how = {"user": self._user, "cwd": self._folder, "env": {}, "capture_output": True}
        subprocess.run(command, check=True, **how)


@pytest.fixture(scope="module")
def own_cluster():
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=0
    )
    if not found:
        pytest.skip("PostgreSQL's programs are not installed")
    pytest.importorskip("psycopg")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        made = Cluster(Path(found).parent, folder)
        yield made
        made.stop("immediate")


@pytest.fixture
def cluster(own_cluster, store, monkeypatch):
    for name in [each for each in os.environ if each.startswith("PG")]:
        monkeypatch.delenv(name)
    own_cluster.start()
    monkeypatch.setenv("ASSAY_STORE", own_cluster.url())
    return own_cluster


def batch_under_way(server, fork=True):
    """It has answered half of its rows, and the replies to the next wait for `server.released`."""
    Path("q.jsonl").write_text("".join(f'{{"question": "{n}"}}\n' for n in range(ROWS)))

    def respond(body):
        if int(prompt_of(body)) >= ROWS // 2:
            server.released.wait()
        return f"On {prompt_of(body)}"

    server.respond = respond
    process = launch.python(*BATCH, stdout=subprocess.PIPE, stderr=subprocess.PIPE, fork=fork)
    wait_until(lambda: len(server.requests) > ROWS // 2)
    return process


def until_it_waits(process):
    assert any("is away. Waiting up to" in line for line in iter(process.stderr.readline, ""))


def test_a_batch_waits_out_a_restart_and_pays_for_nothing_twice(cluster, server):
    process = batch_under_way(server)
    cluster.stop("immediate")
    server.released.set()
    until_it_waits(process)
    cluster.start()
    done = launch.ended(process)
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    answers = [json.loads(line)["answer"] for line in Path("out.jsonl").read_text().splitlines()]
    assert answers == [f"On {number}" for number in range(ROWS)]
    with open_database(cluster.url()) as database:
        usage = runs.find_run(database, json.loads(done.stdout)["run_id"]).usage
    assert (len(server.requests), usage.calls, usage.lost_calls) == (ROWS, ROWS, 0)


def test_the_wait_has_a_limit_and_ends_in_one_line(cluster, server, monkeypatch):
    monkeypatch.setenv("ASSAY_STORE_WAIT", "0.5")
    process = batch_under_way(server)
    cluster.stop()
    server.released.set()
    until_it_waits(process)
    done = launch.ended(process)
    said = [each for each in done.stderr.splitlines() if not each.startswith("Answering")]
    assert len(said) == 1, done.stderr
    assert (done.returncode, "did not come back within 0.5 s" in said[0]) == (2, True)


def test_ctrl_c_does_not_wait_for_the_store(cluster, server, monkeypatch):
    monkeypatch.setenv("ASSAY_STORE_WAIT", "3600")
    process = batch_under_way(server, fork=False)
    cluster.stop()
    server.released.set()
    until_it_waits(process)
    process.send_signal(signal.SIGINT)
    try:
        done = launch.ended(process, timeout=60)
    finally:
        process.kill()
    assert (done.returncode, "Traceback" in done.stderr) == (130, False), done.stderr


@contextmanager
def breaking(event, every, commits=False):
    """Close the connection at every so-manyth such event. It `commits` first, if told to."""
    numbers, broken = itertools.count(1), []

    def cut(connection, *_):
        if next(numbers) % every == 0:
            broken.append(driver := connection.connection.driver_connection)
            if commits:
                driver.commit()
            driver.close()

    sa.event.listen(sa.Engine, event, cut)
    try:
        yield
    finally:
        sa.event.remove(sa.Engine, event, cut)
    assert broken


@in_postgresql
@pytest.mark.parametrize(
    "fault",
    [("commit", 3, True), ("commit", 3), ("before_cursor_execute", 17)],
    ids=["a commit's answer", "a commit", "a statement"],
)
async def test_what_is_lost_on_the_way_is_written_exactly_once(location, fault):
    model, questions = ScriptedModel("ok"), [f"{number} " * 3000 for number in range(8)]
    how = {"models": [model], "strategy": "single", "memory": Memory()}
    await how["memory"].add(["a note"])
    with breaking(*fault):
        outcomes = await solve_many(questions, **how)
    assert ([each.answer for each in outcomes], len(model.requests)) == (["ok"] * 8, 8)
    with open_database(location) as database:
        (job,) = runs.list_runs(database, 10)
    assert (job.status, job.usage.calls, job.usage.lost_calls) == ("finished", 8, 0)


@in_postgresql
@pytest.mark.parametrize("every", range(4, 8))
async def test_a_resume_that_loses_its_connection_still_has_its_record(location, every):
    async def script():
        return [await agent(str(number)) for number in range(3)]

    await (first := Workflow(script, model=(model := ScriptedModel("ok")))).run()
    again = Workflow(script, model=model, resume_run_id=first.run_id)
    with open_database(location) as database:
        runs.has_run(database, "")
        with breaking("before_cursor_execute", every):
            await again.run()
    assert len(model.requests) == 3


def test_a_wait_that_is_no_number_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("ASSAY_STORE", f"postgresql:///db?host={tmp_path}")
    monkeypatch.setenv("ASSAY_STORE_WAIT", "soon")
    with pytest.raises(UsageError, match="ASSAY_STORE_WAIT"):
        Workflow(lambda: agent("a"), model=ScriptedModel("ok")).run_sync()
