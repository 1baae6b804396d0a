"""The examples run, against a loopback server."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import prompt_of, wait_until

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def example(server, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return lambda name: subprocess.check_output([EXAMPLES / name / "run.sh"], text=True)


def test_a_function_is_fixed(example, server):
    fixed = 'def format_duration(seconds):\n    return f"{seconds // 60}:{seconds % 60:02}"'
    server.script((EXAMPLES / "fix_function/duration.py").read_text(), fixed)
    assert example("fix_function").strip() == fixed
    assert "'2.0:0' == '2:00'" in prompt_of(server.requests[1])


def test_records_are_extracted_across_a_kill(server):
    def read(body):
        number = int(re.search(r"5\d{3}", prompt_of(body))[0])
        return json.dumps({"number": number, "item": "lamps", "quantity": 2, "city": "Oslo"})

    folder = EXAMPLES / "extract_records"
    subprocess.run([sys.executable, folder / "make_documents.py"], check=True)
    server.respond = lambda body: read(body) if body in server.requests[:80] else server.hang()
    command = [sys.executable, folder / "extract.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        run_id = first.stdout.readline().split()[1]
        wait_until(lambda: len(server.requests) == 80 + 16)
        first.kill()
    server.respond = read
    assert "200 of 200 records" in subprocess.check_output([*command, run_id], text=True)
    records = map(json.loads, Path("records.jsonl").read_text().splitlines())
    assert [each["order"]["number"] for each in records] == list(range(5000, 5200))
    assert len(server.requests) == 200 + 16


def test_a_bad_document_is_named_and_costs_no_other_its_record(server):
    order = {"number": 1, "item": "灯", "quantity": 2, "city": "北京"}
    server.respond = lambda body: "No." if "Hello" in str(body) else json.dumps(order)
    saved = {"a.txt": b"", "b.txt": "北京".encode("gbk"), "c.eml": b"Hello", "D.TXT": b"Order 1"}
    Path("documents").mkdir()
    for name, data in saved.items():
        Path("documents", name).write_bytes(data)
    command = [sys.executable, EXAMPLES / "extract_records/extract.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.findall(r"(?m)^(\w\.\w+):", done.stderr) == ["a.txt", "b.txt", "c.eml"]
    assert "北京" in Path("records.jsonl").read_text()


def test_a_strategy_is_chosen(example, server):
    server.script("Answer: 0")
    assert "vote:n=5" in example("choose_strategy")
    assert "A box holds" in Path("report.html").read_text()


def test_a_decision_is_reviewed_in_chinese(example, server):
    server.script("继续用单体架构。")
    assert example("design_review") == "继续用单体架构。\n"
    assert [("请用中文回答" in prompt_of(each)) for each in server.requests] == [True] * 6
