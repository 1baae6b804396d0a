"""Real processes, real signals and a real HTTP server."""

import json
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing

import launch
import pytest
from loopback import prompt_of, wait_until

SCRIPT = """
import json, sys
from assay import *

async def script():
    return await pipeline(range(20), lambda _: agent("same"), lambda got: agent(f"then {got}"))

run = Workflow(script, concurrency=4, resume_run_id=(sys.argv[1:] or [None])[0])
print(run.run_id, flush=True)
print(json.dumps([run.run_sync(), run.usage.calls, run.usage.lost_calls]))
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_resume_repeats_only_what_was_in_flight(server, store, stop):
    answered, lock, allowed = [], threading.Lock(), [27]

    def respond(body):
        with lock:
            if len(answered) >= allowed[0]:
                return server.hang
            answered.append(prompt_of(body))
            return f"#{len(answered)}" if prompt_of(body) == "same" else prompt_of(body).upper()

    server.respond = respond
    with subprocess.Popen([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE) as process:
        run_id = process.stdout.readline().decode().strip()
        wait_until(lambda: len(server.requests) == 27 + 4)
        process.send_signal(stop)
    assert process.returncode == -stop
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("pragma integrity_check").fetchone() == ("ok",)

    allowed[0] = 1000
    resumed = launch.ended(launch.python("-c", SCRIPT, run_id, stdout=subprocess.PIPE))
    assert resumed.returncode == 0
    result, calls, lost = json.loads(resumed.stdout.splitlines()[-1])

    assert (calls, lost, len(server.requests)) == (40, 4, 44)
    assert sorted(Counter(answered).values()) == [1] * 20 + [20]
    assert sorted(result) == sorted(prompt.upper() for prompt in answered if prompt != "same")
