"""Labels, records and keys from the command."""

import csv
import json
import re
from pathlib import Path

from loopback import prompt_of

from assay import compare_sync, tune_sync, verifiers

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}}


def write_records(count):
    Path("s.json").write_text(json.dumps(SCHEMA))
    with open("q.csv", "w", newline="") as file:
        rows = ([f"Row {n}", '{"a": 1, "b": 2}'] for n in range(count))
        csv.writer(file).writerows([["question", "answer"], *rows])


def test_a_batch_has_a_column_of_labels(cli, server):
    server.respond = lambda body: json.dumps({"label": prompt_of(body).split()[-1]})
    Path("q.csv").write_text("question\nSay =b\nSay a\n")
    assert cli("batch", "q.csv", "--out", "o.csv", "--labels", "a, =b").returncode == 0
    with open("o.csv", encoding="utf-8-sig") as file:
        assert [each["value"] for each in csv.DictReader(file)] == ["'=b", "a"]


def test_json_has_a_records_value_and_fields_also_on_a_resume(cli, server):
    write_records(1)
    server.script('{"a": 1, "b": 0}', '{"a": 0, "b": 2}', '{"a": 1, "b": 3}', '{"a": 3, "b": 2}')
    flags = "--schema", "s.json", "--strategy", "vote:n=4,stop=fixed", "--json"
    outcome = json.loads(cli("solve", "Row", *flags).stdout)
    assert (outcome["value"], outcome["fields"]) == ({"a": 1, "b": 2}, {"a": 0.5, "b": 0.5})
    assert json.loads(cli("runs", "resume", outcome["run_id"], "--json").stdout) == outcome


def test_the_settings_file_gives_a_type_and_a_flag_replaces_it(cli, server):
    write_records(1)
    Path("assay.toml").write_text('schema = "s.json"\nfree_text = ["b"]\nstrategy = "vote"')
    server.respond = lambda body: '{"a": 1, "b": 2, "label": "x"}'
    assert "b" not in json.loads(cli("solve", "?", "--json").stdout)["fields"]
    assert json.loads(cli("solve", "?", "--json", "--labels", "x,y").stdout)["value"] == "x"


def test_a_key_is_named_by_its_file(cli, server):
    Path("keys.py").write_text("async def size(answer):\n    return len(answer)\n")
    server.script("ab", "cd", "ef")
    assert (
        json.loads(cli("solve", "?", "--key", "keys.py:size", "--json").stdout)["confidence"] == 1
    )
    shown = cli(
        "runs", "show", json.loads(cli("runs", "list", "--json").stdout)[0]["run_id"]
    ).stdout
    assert len(set(re.findall(r"match key result (\w+)", shown))) == 1
    assert "defines no function nope" in cli("solve", "?", "--key", "keys.py:nope").stderr


def test_a_tuned_record_policy_goes_on_to_a_batch(cli, server):
    write_records(30)
    server.respond = lambda body: '{"a": 1, "b": 2}'
    tuned = cli("tune", "q.csv", "--schema", "s.json", "--out", "p.toml", "--max-error", "0.2")
    assert tuned.returncode == 0
    assert cli("batch", "q.csv", "--policy", "p.toml", "--out", "o.jsonl").returncode == 0
    assert json.loads(Path("o.jsonl").read_text().splitlines()[0])["value"] == {"a": 1, "b": 2}


def test_what_took_its_schema_as_a_check_goes_on_that_way(cli, server):
    write_records(30)
    server.respond = lambda body: '{"a": 1, "b": 2}'
    check = verifiers.schema(SCHEMA)
    run_id = compare_sync("q.csv", ["single"], verifier=check).run_id
    paid = len(server.requests)
    again = cli(
        "compare", "q.csv", "--strategy", "single", "--schema", "s.json", "--resume", run_id
    )
    assert (again.returncode, len(server.requests)) == (0, paid)
    tune_sync("q.csv", verifier=check, max_error=0.2, samples=1).policy.save("p.toml")
    answered = cli("solve", "Row 1", "--policy", "p.toml", "--schema", "s.json", "--json")
    assert json.loads(answered.stdout)["calibrated"]
    assert prompt_of(server.requests[-1]).startswith("Row 1")
