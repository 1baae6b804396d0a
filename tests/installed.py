"""What `.ci/install` asks of a base install, in a clean environment and an empty folder."""

import json
import os
import re
import shlex
import subprocess
import sys
import urllib.request
from importlib.util import find_spec
from pathlib import Path

from loopback import Server

import assay

ASSAY = str(Path(sys.executable).with_name("assay"))


def run(*arguments, status=0):
    done = subprocess.run([ASSAY, *arguments], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


assert Path(assay.__file__).is_relative_to(sys.prefix)
assert not find_spec("torch")
assert all(getattr(assay, name) for name in assay.__all__)
assert "assay[local]" in run("solve", "q", status=2).stderr

with Server() as server:
    os.environ |= {"OPENAI_BASE_URL": server.url, "DEFAULT_MODEL_CONFIG": "openai:test"}
    Path("test_f.py").write_text("from solution import f\ndef test(): assert f(2) == 4")
    server.script("def f(n): return n + 1", "def f(n): return 2 * n", "Answer: 1/2")
    solved = json.loads(run("solve", "Write f.", "--tests", "test_f.py", "--json").stdout)
    assert (solved["status"], solved["usage"]["calls"]) == ("verified", 2)

    Path("q.csv").write_text("question,answer\nHalf of 1?,0.5\n")
    compared = json.loads(run("compare", "q.csv", "--strategy", "vote", "--json").stdout)
    assert {each["score"] for each in compared["arms"]} == {1}

    batch = json.loads(run("batch", "q.csv", "--out", "a.csv", "--json").stdout)["run_id"]
    with subprocess.Popen([ASSAY, "serve", "--port", "0"], stderr=subprocess.PIPE) as serving:
        try:
            home = re.search(r"(http\S+)/v1", serving.stderr.readline().decode())[1]
            for path in ("/", "/static/live.js", f"/runs/{compared['run_id']}/report"):
                assert urllib.request.urlopen(home + path).read()
            desk = urllib.request.urlopen(f"{home}/runs/{batch}/review/audit").read().decode()
            said = {"action": "accept", "digest": re.search(r'digest="(\w+)', desk)[1]}
            body, headers = json.dumps(said).encode(), {"content-type": "application/json"}
            verdict = urllib.request.Request(f"{home}/runs/{batch}/rows/1/verdict", body, headers)
            assert json.load(urllib.request.urlopen(verdict))["correct"]
        finally:
            serving.terminate()

assert "Wrote 1 labelled question" in run("feedback", "export", "labels.jsonl").stderr
plugin = Path(__file__).parent.parent / "examples/plugin"
subprocess.run([sys.executable, "-m", "pip", "install", "-qq", plugin], check=True)
added = "--strategy", "recheck", "--grader", "contains", "--model", "canned:0.5"
compared = json.loads(run("compare", "q.csv", *added, "--json").stdout)
assert (compared["arms"][0]["score"], compared["arms"][0]["usage"]["calls"]) == (1, 2)

no_pip = "import sys; sys.modules['pip'] = None; from assay.cli.main import main; main()"
refused = subprocess.run([sys.executable, "-c", no_pip, "mcp"], capture_output=True)
assert b"Run: uv pip" in refused.stderr
advice = run("mcp", status=2).stderr.partition("Run: ")[2]
subprocess.run([*shlex.split(advice), "-qq"], check=True)
subprocess.run([ASSAY, "mcp"], input=b"", check=True)
print(f"Assay {assay.__version__} works on Python {sys.version.split()[0]}.")
