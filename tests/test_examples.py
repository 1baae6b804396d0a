"""The examples run, against a loopback server."""

import csv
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


def test_a_table_is_compared_tuned_and_answered(example, server):
    def sort(body):
        return "b" if "online bank" not in (prompt := prompt_of(body)) else prompt[-1]

    server.respond = sort
    for name, start in (("train", 0), ("test", 100)):
        rows = "".join(f"{n} {it},{it}\n" for n, it in enumerate("ab" * 15, start))
        Path(f"{name}.csv").write_text(f"text,category\n{rows}")
    command = [EXAMPLES / "classify_table/run.sh", "."]
    assert "asks with explained" in subprocess.check_output(command, text=True)
    with open("answers.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(it["text"], it["value"]) for it in rows[:2]] == [("100 a", "a"), ("101 b", "b")]


def test_invoices_in_three_formats_become_records(example, server):
    pytest.importorskip("pypdfium2")
    Path("assay.toml").write_text(f'[endpoints.lab]\nurl = "{server.url}"\nsees_images = true')

    def read(body):
        sent = json.dumps(body["messages"])
        number = "seen" if "data:image/png" in sent else re.search(r"number: (\d+)", sent)[1]
        return json.dumps({"seller": "", "number": number, "date": "", "total": 0})

    server.respond = read
    subprocess.run([sys.executable, EXAMPLES / "read_invoices/make_invoices.py", "3"], check=True)
    subprocess.run([EXAMPLES / "read_invoices/run.sh", "--model", "lab:m"], check=True)
    records = map(json.loads, Path("records.jsonl").read_text().splitlines())
    found = {each["id"]: each["value"]["number"] for each in records}
    assert found == {"000.txt": "09425", "001.pdf": "07464", "002.png": "seen"}
