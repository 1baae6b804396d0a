import json
from pathlib import Path

import pytest
from loopback import prompt_of

from assay import UsageError, compare, solve, solve_many
from assay.testing import ScriptedModel


@pytest.fixture(autouse=True)
def mail():
    saved = {"bills/a.txt": "pay 1", "bills/b.txt": "pay 2", "letters/a.txt": "dear"}
    for name, text in (saved | {".DS_Store": "x", "bills/Thumbs.db": "x", ".git/x": "x"}).items():
        Path("mail", name).parent.mkdir(parents=True, exist_ok=True)
        Path("mail", name).write_text(text)
    Path("mail/letters/loop").symlink_to(Path("mail").absolute())


def sorter():
    return ScriptedModel(lambda request: "bills" if "pay" in request.prompt else "letters")


async def test_a_folder_has_a_row_for_each_file_and_its_subfolders_can_be_the_gold():
    how = {"labels": ["bills", "letters"], "models": sorter()}
    found = await compare("mail", ["single"], columns={"answer": "folder"}, **how)
    assert [each.id for each in found.questions] == ["bills/a.txt", "bills/b.txt", "letters/a.txt"]
    assert (found.arms[0].n, found.arms[0].score) == (3, 1)
    with pytest.raises(UsageError, match="gold"):
        await compare("mail", prompt="Sort {file}", columns={"answer": "folder"}, **how)


async def test_a_folder_with_no_type_of_answer_needs_a_prompt():
    with pytest.raises(UsageError, match="Say what to ask of each file"):
        await solve_many("mail", models=sorter())


def test_a_bad_file_fails_its_row_and_a_changed_one_is_asked_again(cli, server):
    server.respond = lambda body: prompt_of(body).splitlines()[1]
    Path("mail/sheet.bin").write_bytes(b"\x00\xff")
    for text in ("dear", "hello"):
        Path("mail/letters/a.txt").write_text(text)
        assert (
            cli("batch", "mail", "--prompt", "Quote it.", "--out", "mail/o.jsonl").returncode == 1
        )
        rows = [*map(json.loads, Path("mail/o.jsonl").read_text().splitlines())]
        assert [each["answer"] for each in rows] == ["pay 1", "pay 2", text, ""]
    assert "sheet.bin" in rows[3]["error"]
    assert len(server.requests) == 4


async def test_a_table_sends_files_only_from_a_column_that_is_mapped():
    Path("mail/t.csv").write_text('question,files\nWhat?,bills/a.txt\nAnd?,"[""bills/b.txt""]"\n')
    for columns, sent in [({}, "letters"), ({"files": "files"}, "bills")]:
        found = await solve_many("mail/t.csv", columns=columns, models=sorter())
        assert [each.answer for each in found] == [sent] * 2


async def test_a_judge_reads_the_file_when_it_chooses_against_a_baseline():
    judge = ScriptedModel('{"reason": "Alike.", "score": 5, "winner": "tie"}', name="judge")
    how = {"prompt": "Sum it up.", "judge": judge, "grader": "judge"}
    before = await compare("mail/bills", models=ScriptedModel("Old."), **how)
    await compare("mail/bills", models=ScriptedModel("New."), baseline=before, **how)
    both = [it.prompt for it in judge.requests if "Old." in it.prompt and "New." in it.prompt]
    assert {"pay" in each for each in both} == {True}


async def test_a_files_name_is_taken_exactly():
    Path("odd").mkdir()
    for name in (names := [" a.txt", "[1]", "a.txt"]):
        Path("odd", name).write_text(f"<{name}>")
    model = ScriptedModel(lambda request: request.prompt.splitlines()[1])
    found = await solve_many("odd", prompt="Quote it.", models=model)
    assert [(it["id"], it["answer"]) for it in found.to_dicts()] == [
        (it, f"<{it}>") for it in names
    ]


async def test_files_with_labels_need_no_question_in_a_table_or_alone():
    Path("t.csv").write_text("path,answer\nmail/bills/a.txt,bills\n")
    how = {"labels": ["bills", "letters"], "models": (model := sorter())}
    assert (await compare("t.csv", columns={"files": "path"}, **how)).arms[0].score == 1
    assert (await solve(files=["mail/bills/a.txt"], **how)).value == "bills"
    assert len({each.prompt for each in model.requests}) == 1
