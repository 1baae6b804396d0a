"""Real workers, on a real Temporal server and PostgreSQL."""

import asyncio
import itertools
import json
import shutil
import signal
import socket
import subprocess
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import pytest
from launch import ended, python
from loopback import completion, error, function_call, prompt_of, wait_until
from temporalio.client import Client

pytestmark = [
    pytest.mark.skipif(not shutil.which("temporal"), reason="temporal is not on the PATH"),
    pytest.mark.parametrize("location", ["postgresql"], indirect=True),
]


class Fleet:
    def __init__(self, stack):
        self._stack = stack
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"127.0.0.1:{port}"
        flags = "--headless", "--ip", "127.0.0.1", "--port", str(port), "--log-level", "never"
        command = "temporal", "server", "start-dev", *flags
        server = self._keep(subprocess.Popen(command, stdout=PIPE, text=True))
        assert any(str(port) in line for line in server.stdout)

    def _keep(self, process):
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def command(self, *arguments, **keywords):
        command = "-m", "assay", *arguments, "--temporal", self.address
        return self._keep(python(*command, stdout=PIPE, stderr=PIPE, **keywords))

    def workers(self, count=1, **keywords):
        started = [self.command("worker", **keywords) for _ in range(count)]
        for each in started:
            assert "Working as" in each.stderr.readline()
        return started

    def run(self, *arguments, **keywords):
        return ended(self.command(*arguments, **keywords))


@pytest.fixture
def fleet(location, server):
    server.respond = lambda body: f"Answer: {prompt_of(body).split()[1]}"
    with ExitStack() as stack:
        yield Fleet(stack)


def questions(count, **more):
    rows = [{"question": f"Say {n} please.", "answer": n, **more} for n in range(count)]
    Path("q.jsonl").write_text("\n".join(map(json.dumps, rows)))


def answers():
    return list(map(json.loads, Path("a.jsonl").read_text().splitlines()))


BATCH = "batch", "q.jsonl", "--out", "a.jsonl", "--json"


def test_a_budget_holds_across_workers_and_temporal_sees_only_ids(fleet, server, cli):
    questions(30)
    fleet.workers(2)
    stopped = fleet.run(*BATCH, "--budget-calls", "17")
    assert (stopped.returncode, len(server.requests), len(answers())) == (3, 17, 17)
    assert "17 calls has run out" in stopped.stderr
    done = fleet.run(*BATCH, "--budget-tokens", "20000")
    assert [each["short_answer"] for each in answers()] == list(map(str, range(30)))
    assert json.loads(done.stdout)["usage"]["calls"] == len(server.requests) == 30
    remote = answers()
    assert (cli(*BATCH).returncode, answers(), len(server.requests)) == (0, remote, 30)

    async def histories():
        client = await Client.connect(fleet.address)
        return [each async for each in client.list_workflows().map_histories()]

    found = asyncio.run(histories())
    assert len(found) >= 30
    for history in found:
        assert len(history.events) <= 11
        assert not any(b"please" in each.SerializeToString() for each in history.events)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_another_worker_resumes_from_the_journal_and_the_first_cannot_write(
    fleet, server, cli, monkeypatch, fate
):
    monkeypatch.setenv("ASSAY_WORKER_TIMEOUT", "3")
    questions(1)
    woken = threading.Event()
    server.script("draft", lambda body: woken.wait() and "good but late", "good")
    (first,) = fleet.workers()
    job = fleet.command(*BATCH, "--check", "grep good", "--budget-calls", "3")
    wait_until(lambda: len(server.requests) == 2)
    first.send_signal(fate)
    fleet.workers()
    done = ended(job)
    woken.set()
    if fate == signal.SIGSTOP:
        first.send_signal(signal.SIGCONT)
        first.send_signal(signal.SIGTERM)
        assert ended(first).returncode == 0
    usage = json.loads(done.stdout)["usage"]
    assert (usage["calls"], usage["lost_calls"], len(server.requests)) == (2, 1, 3)
    assert server.requests[2]["messages"] == server.requests[1]["messages"]
    (row,) = answers()
    assert (row["answer"], row["status"]) == ("good", "verified")
    assert "late" not in cli("runs", "show", row["run_id"], "-v").stdout


def test_a_comparison_is_the_same_on_workers(fleet, server, cli):
    questions(4)
    Path("mine.py").write_text(
        "import assay\nasync def twice(task):\n    await assay.agent(task.question)\n"
        "    return await assay.agent(task.question + '!')\n"
    )
    Path("elsewhere").mkdir()
    fleet.workers(cwd="elsewhere", fork=False)
    arms = "--strategy", "vote", "--strategy", "mine.py:twice@openai:other", "--seed", "1"
    remote = fleet.run("compare", "q.jsonl", *arms, "--json", "--budget-calls", "500", fork=False)
    asked = Counter(json.dumps(each["messages"]) + each["model"] for each in server.requests)
    server.requests.clear()
    local = cli("compare", "q.jsonl", *arms, "--json", "--fresh")
    assert asked == Counter(
        json.dumps(each["messages"]) + each["model"] for each in server.requests
    )
    remote, local = (json.loads(each.stdout) for each in (remote, local))
    for found in (remote, local):
        found["arms"] = [(each["name"], each["score"], each["usage"]) for each in found["arms"]]
    for key in ("arms", "comparisons", "usage"):
        assert remote[key] == local[key]
    assert len(remote["arms"]) > 3

    server.script(completion(None, tool_calls=[function_call("probe", '{"x": 0}')]), "Answer: 5")
    fleet.run("batch", "hidden-rule", "--limit", "1", "--out", "a.jsonl", "--strategy", "agentic")
    assert prompt_of(server.requests[-1]).isdigit()


def test_a_worker_elsewhere_uses_its_own_copy_of_the_files_if_it_is_the_same(fleet, server):
    tests = "from solution import f\ndef test_f():\n    assert f(1) == 2\n"
    for folder, text in {"laptop": tests, "machine": tests.replace("2", "3")}.items():
        Path(folder).mkdir()
        Path(folder, "test_f.py").write_text(text)
    questions(1, tests="assert f(5) == 6")
    server.script("def f(x): return 2", "def f(x): return x + 1")
    batch = "batch", Path("q.jsonl").absolute(), "--out", Path("a.jsonl").absolute()

    def from_a_folder_that_only_the_command_has():
        job = fleet.command(*batch, "--tests", "test_f.py", cwd="laptop")
        assert any("Waiting for a worker" in line for line in job.stderr)
        Path("laptop").rename("away")
        (worker,) = fleet.workers(cwd="machine")
        done = ended(job)
        worker.terminate()
        worker.wait()
        Path("away").rename("laptop")
        return done

    refused = from_a_folder_that_only_the_command_has()
    assert (refused.returncode, server.requests) == (2, [])
    assert "machine/test_f.py differs from the command's" in refused.stderr
    Path("machine/test_f.py").write_text(tests)
    assert from_a_folder_that_only_the_command_has().returncode == 0
    assert (answers()[0]["status"], len(server.requests)) == ("verified", 2)


def test_a_job_stops_on_a_bad_key_on_ctrl_c_and_on_a_worker_with_another_store(
    fleet, server, monkeypatch
):
    monkeypatch.setenv("ASSAY_CONCURRENCY", "2")
    questions(40)
    (worker,) = fleet.workers(fork=False)  # its exit is checked
    server.script(error(401, "bad key"))
    refused = fleet.run(*BATCH)
    assert (refused.returncode, len(server.requests) < 30) == (3, True)

    server.requests.clear()
    server.respond = server.hang
    job = fleet.command(*BATCH)
    wait_until(lambda: len(server.requests) == 2)
    job.send_signal(signal.SIGINT)
    assert ended(job).returncode == 130
    worker.terminate()
    assert (ended(worker).returncode, len(server.requests)) == (0, 2)

    with monkeypatch.context() as patch:
        patch.setenv("ASSAY_STORE", "other.db")
        fleet.workers()
    lost = fleet.run(*BATCH)
    assert (lost.returncode, "cannot find its question" in lost.stderr) == (2, True)


def test_a_function_runs_again_on_a_worker_with_the_commands_settings(fleet, server):
    questions(2)
    Path("mine.py").write_text(
        "from assay import agent\n"
        "async def mine(task): return await agent(f'Say {open(\"word\").read()}')"
    )
    fleet.workers()
    flags = "--strategy", "mine.py:mine", "--temperature", "0.3", "--extra-body", '{"top_k": 2}'
    for word in ("one", "one", "two"):
        Path("word").write_text(word)
        assert fleet.run(*BATCH, *flags).returncode == 0
        assert [each["short_answer"] for each in answers()] == [word] * 2
    assert [(each["temperature"], each["top_k"]) for each in server.requests] == [(0.3, 2)] * 4


def test_a_worker_has_the_commands_labels_schema_and_key(fleet, server):
    questions(1)
    Path("keys.py").write_text("def size(answer): return len(answer)")
    Path("s.json").write_text('{"type": "object"}')
    fleet.workers()
    replies = itertools.cycle(['{"label": "a"}', '{"label": "b"}'])
    server.respond = lambda body: next(replies)
    vote = "--strategy", "vote:n=2", "--fresh"
    assert fleet.run(*BATCH, *vote, "--labels", "a,b", "--key", "keys.py:size").returncode == 0
    assert (answers()[0]["value"] in ("a", "b"), answers()[0]["confidence"]) == (True, 1)
    assert fleet.run(*BATCH, *vote, "--schema", "s.json").returncode == 0
    assert answers()[0]["fields"] == {"label": 0.5}


def test_a_worker_gets_files_through_the_store(fleet, server):
    questions(2)
    Path("rules.txt").write_text("seven")
    server.respond = lambda body: f"Answer: {prompt_of(body).splitlines()[1]}"
    job = fleet.command(*BATCH, "--strategy", "single", "--file", "rules.txt")
    assert any("Waiting for a worker" in line for line in job.stderr)
    Path("rules.txt").unlink()
    fleet.workers()
    assert ended(job).returncode == 0
    assert [each["short_answer"] for each in answers()] == ["seven", "seven"]
    assert [prompt_of(each).count("seven") for each in server.requests] == [1, 1]


def test_a_worker_has_a_rows_own_text_its_passage_and_the_first_draft(fleet, server, cli):
    questions(1, context="The answer is 0, as ever.")
    fleet.workers()
    server.respond = lambda body: "The answer is 0, as ever."
    assert fleet.run(*BATCH, "--grounded", "--prompt", "{context} {question}").returncode == 0
    assert answers()[0]["sources"][0]["title"] == "context"
    server.requests.clear()
    arms = "--strategy", "vote:n=1", "--same-draft", "--type", "math"
    assert (fleet.run("compare", "q.jsonl", *arms).returncode, len(server.requests)) == (0, 1)
