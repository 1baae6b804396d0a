import csv
import json
import subprocess
import threading
from pathlib import Path

import launch
import pytest
from loopback import prompt_of, wait_until

from assay import StoreError
from assay.batch.draft import OutputDraft
from assay.store.database import open_database
from assay.store.runs import RunHeader, has_run, open_run

formats = pytest.mark.parametrize("out", ["out.jsonl", "out.csv", "out.parquet"])
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def questions(store):
    rows = (json.dumps({"question": f'say "{number}"\nnow'}) for number in range(6))
    Path("q.jsonl").write_text("\n".join(rows))


def command(out, model="first"):
    return "batch", "q.jsonl", "--out", out, "--model", f"openai:{model}"


def answers(out):
    if out.endswith(".parquet"):
        return pytest.importorskip("pyarrow.parquet").read_table(out)["answer"].to_pylist()
    with open(out, encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file) if out.endswith(".csv") else map(json.loads, file)
        return [each["answer"] for each in rows]


@pytest.mark.parametrize(
    ("out", "flags"), [("out.jsonl", []), ("out.parquet", []), ("out.csv", ["--fresh"])]
)
def test_of_two_reruns_at_once_the_later_takes_over_and_leaves_its_answers(server, cli, out, flags):
    gates = {name: threading.Event() for name in ("second", "third")}

    def respond(body):
        if gate := gates.get(body["model"]):
            gate.wait(60)
        return body["model"]

    server.respond = respond
    cli(*command(out))
    earlier = launch.python("-m", "assay", *command(out, "second"), **PIPES)
    wait_until(lambda: len(server.requests) == 12)
    later = launch.python("-m", "assay", *command(out, "third"), *flags, **PIPES)
    wait_until(lambda: len(server.requests) == 18)
    gates["second"].set()
    assert "resumed or deleted elsewhere" in launch.ended(earlier).stderr
    gates["third"].set()
    assert launch.ended(later).returncode == 0
    assert answers(out) == ["third"] * 6
    assert [each.name for each in Path().glob("*out*")] == [out]


def test_whoever_finishes_leaves_a_whole_file_of_its_own(tmp_path):
    one, other = OutputDraft(path := tmp_path / "out"), OutputDraft(path)
    one.file.write(b"one\n")
    one.show_if_as_long()
    other.file.write(b"other\n")
    other.show_if_as_long()
    one.file.flush()
    assert path.read_bytes() == b"one\n"
    other.show()
    one.file.write(b"more\n")
    assert path.read_bytes() == b"other\n"
    one.show()
    for each in (one, other):
        each.close()
    assert (path.read_bytes(), [*tmp_path.glob("*out*")]) == (b"one\nmore\n", [path])


def test_the_draft_of_a_killed_rerun_is_cleared_away(server, cli):
    cli(*command("out.jsonl"))
    server.respond = server.hang
    with launch.python("-m", "assay", *command("out.jsonl", "second")) as process:
        wait_until(lambda: len(server.requests) == 12)
        process.kill()
    assert len([*Path().glob("*out*")]) == 2
    cli(*command("out.jsonl"))
    assert [each.name for each in Path().glob("*out*")] == ["out.jsonl"]


def test_of_two_new_copies_the_second_stops_and_says_why(location):
    header = RunHeader(id="job", meta={"name": "batch"}, limits={})
    with open_database(location) as database:
        first, _ = open_run(database, header, resume=False)
        with pytest.raises(StoreError, match=r"^Another process has just started run job"):
            open_run(database, header, resume=False)
        with first.transaction():
            pass


def test_a_copy_that_was_taken_over_can_open_no_member(location):
    header = RunHeader(id="job", meta={"name": "batch"}, limits={})
    member = RunHeader(id="row", meta={"name": "batch"}, limits={}, job="job")
    with open_database(location) as database:
        earlier, _ = open_run(database, header, resume=False)
        open_run(database, header, resume=True)
        with pytest.raises(StoreError, match="resumed or deleted elsewhere"):
            open_run(database, member, resume=False, job=earlier)
        assert not has_run(database, "row")


@formats
def test_a_limit_does_not_cut_a_longer_output(server, cli, out):
    server.respond = prompt_of
    for flags in (["--limit", "3"], []):
        assert cli(*command(out), *flags).returncode == 0
    for flag in ("--limit", "--sample"):
        done = cli(*command(out), flag, "3")
        assert (done.returncode, f"holds 6 rows, and {flag} 3 would cut" in done.stderr) == (
            2,
            True,
        )
    assert len(answers(out)) == 6
    for flags in (["--fresh"], []):
        assert cli(*command(out), "--limit", "3", *flags).returncode == 0
    assert len(answers(out)) == 3
