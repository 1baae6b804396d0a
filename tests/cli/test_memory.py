import json
from pathlib import Path

import pytest
from loopback import prompt_of


def printed(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_notes_from_adding_to_clearing(cli):
    Path("docs").mkdir()
    Path("docs/boiler_room.md").write_bytes("\ufeffThe valve is red.\r\nTurn it left.".encode())
    Path("more.jsonl").write_text('{"Title": "Cats", "Text": "Cats \\u001b[2Jpurr."}\n\n')
    ids = cli("memory", "add", "Tea is at four.", "docs", "more.jsonl").stdout.split()
    (hit,) = printed(cli("memory", "search", "valve", "--json"))
    assert (hit["id"], hit["title"], hit["stage"]) == (ids[1], "boiler room", "bm25")
    assert hit["text"] == "The valve is red.\nTurn it left."
    assert cli("memory", "show", ids[2][:6]).stdout.endswith("Cats [2Jpurr.\n")
    cli("memory", "forget", ids[0])
    cli("memory", "export", "out.jsonl")
    assert cli("memory", "clear", stdin=b"\n").returncode == 1
    status = cli("memory", "status").stdout
    assert "2 notes" in status
    assert "vector search is off" in status
    assert cli("memory", "clear", stdin=b"y\n").returncode == 0
    assert printed(cli("memory", "show", "--json")) == []
    cli("memory", "import", "out.jsonl", "--namespace", "b")
    listed = printed(cli("memory", "show", "--json", "--namespace", "b"))
    assert [each["id"] for each in listed] == ids[1:]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["memory", "add", "missing.md"], "no file missing.md"),
        (["memory", "add", "My Notes.txt"], "no file My Notes.txt"),
        (["memory", "add", "handbok/"], "no file handbok/"),
        (["memory", "export", "bad.jsonl"], "exists, and is not an export"),
        (["memory", "export", "store.db"], "exists, and is not an export"),
        (["memory", "add", "bad.jsonl"], "bad.jsonl, line 2"),
        (["memory", "add", "fine", "null.jsonl"], "null.jsonl: The text of note 2"),
        (["memory", "import", "bad.jsonl"], "not an export"),
        (["memory", "status", "--namespace", "a b"], "A namespace is a word"),
        (["feedback", "nope", "--correct"], "no run 'nope'"),
        (["feedback", "nope", "--correct", "--wrong"], "Give --correct or --wrong"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(cli, arguments, message):
    Path("bad.jsonl").write_text('{"text": "fine"}\n{"text": \n')
    Path("null.jsonl").write_text('[{"text": "fine"},\n{"text": null}]')
    done = cli(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


def test_feedback_becomes_a_lesson(cli, server):
    server.script("Answer: Sydney")
    run = printed(cli("solve", "--question", "What is the capital of Australia?", "--json"))
    assert "lesson" in cli("feedback", run["run_id"], "--wrong", "--answer", "Canberra").stderr
    cli("solve", "Which city is Australia's capital?", "--memory", "frozen")
    assert "Canberra" in prompt_of(server.requests[-1])


def test_verbose_shows_each_round_with_an_expert_from_the_settings(cli, server):
    Path("assay.toml").write_text(
        '[experts.pharmacist]\nlooks_for = "wrong doses"\nreturns = {risks = "list"}'
    )
    insight = {"conflicts": [], "complementary": [], "feedback": "Halve it.", "quality": 0.2}
    server.script(
        "Answer: 8 g\nConfidence: 40%",
        '{"risks": ["Liver damage."]}',
        json.dumps(insight | {"correctness": "incorrect", "action": "refine"}),
        "Answer: 4 g\nConfidence: 90%",
    )
    done = cli("solve", "The most a day?", "--strategy", "panel:experts=pharmacist", "-v")
    assert done.stdout == "Answer: 4 g\n"
    shown = ["8 g", "going on", "risks: Liver damage.", "Halve it.", "4 g", "stopping (confident)"]
    places = [done.stderr.index(each) for each in shown]
    assert places == sorted(places)
    assert "confidence 0.90 (by self, uncalibrated)" in done.stderr
