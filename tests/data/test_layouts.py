"""The layouts of public sets and other tools: all of the question is asked, or it is refused."""

import json
from pathlib import Path

import openpyxl
import pytest

from assay import UsageError, compare, read_questions, solve_many
from assay.testing import ScriptedModel

LAYOUTS = Path(__file__).parent / "layouts"
PLANET = "Which planet is the largest?\nA. Mars\nB. Jupiter\nC. Venus\nD. Mercury"
METAL = "Which metal is liquid indoors?\nA. Iron\nB. Tin\nC. Mercury\nD. Zinc"
CHOSEN = [(PLANET, "B"), (METAL, "C")]
CRATE, BUS = "A crate holds 14 pears and 9 plums.\n\n", "A bus has 31 seats and 6 are taken.\n\n"


def read(path, **options):
    return [(each.question, each.answer) for each in read_questions(path, **options)]


def saved(name, text):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    ("name", "wanted"),
    {
        "arc_label_text.jsonl": CHOSEN,
        "options_list.jsonl": CHOSEN,
        "target_scores.json": CHOSEN,
        "body_and_question.jsonl": [
            (f"{CRATE}How many fruits are in the crate?", "23 (fruits)"),
            (f"{BUS}How many seats are free?", "25 (seats)"),
        ],
        "svamp.json": [
            (f"{CRATE}How many fruits are there?", "23"),
            (f"{BUS}How many are free?", "25"),
        ],
        "chat_input.jsonl": [("Be brief.\n\nCapital of Portugal?", "Lisbon")],
        "ideal_column.jsonl": [("Capital of Portugal?", "Lisbon"), ("Capital of Norway?", "Oslo")],
        "openai_batch.jsonl": [("Capital of Portugal?", None)],
        "list_of_roots.jsonl": [("Solve (x-3)(x-8)=0.", "3,8"), ("Half of 18?", "9")],
    }.items(),
)
def test_a_common_layout_needs_no_option(name, wanted):
    assert read(LAYOUTS / name) == wanted


@pytest.mark.parametrize("name", ["answers_as_list_text.csv", "several_answers.jsonl"])
async def test_any_of_a_list_of_answers_is_right(name):
    found = await compare(LAYOUTS / name, ["single"], models=ScriptedModel("Answer: NYC"), limit=1)
    assert found.arms[0].score == 1


@pytest.mark.parametrize(
    ("name", "hint", "options", "wanted"),
    [
        ("choices_with_index.jsonl", "--first-choice 0", {"first_choice": 0}, CHOSEN),
        ("choice0_columns.csv", "--first-choice 0", {"first_choice": 0}, CHOSEN),
        (
            "choice0_columns.csv",
            "--first-choice 1",
            {"first_choice": 1},
            [(PLANET, "A"), (METAL, "B")],
        ),
        (
            "mmlu_no_header.csv",
            "--header question,A,B",
            {"header": "question,A,B,C,D,answer"},
            CHOSEN,
        ),
        (
            "no_question_column.csv",
            "ticket_id,subject,body.*--column question=NAME",
            {"columns": {"question": "body"}},
            [
                (it, None)
                for it in (
                    "Charged twice",
                    "Code never arrives",
                    "Where is my invoice",
                    "Closes at start",
                )
            ],
        ),
    ],
)
def test_an_ambiguous_one_is_refused_with_the_option_that_reads_it(name, hint, options, wanted):
    with pytest.raises(UsageError, match=hint):
        read(LAYOUTS / name)
    assert read(LAYOUTS / name, **options) == wanted


RED = "Red?\nA. Mars\nB. Io"
LABELLED = [{"label": "A", "text": "Mars"}, {"label": "B", "text": "Io"}]
USER = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    ("row", "wanted"),
    [
        ({"question": {"stem": "Red?", "choices": LABELLED}, "answerKey": "A"}, (RED, "A")),
        ({"question": "Red?", "options": {"x": "Mars", "y": "Io"}, "answer": "y"}, (RED, "B")),
        ({"question": "Red?", "options": ["A)Mars", "B)Io"], "answer": "A"}, (RED, "A")),
        ({"question": "Red?", "options": "['Mars', 'Io']", "answer": "A"}, (RED, "A")),
        ({"question": "Red?", "opa": "Mars", "opb": "Io", "answer": "A"}, (RED, "A")),
        ({"question": "Red?", "Option 1": "Mars", "Option 2": "Io", "answer": "A"}, (RED, "A")),
        ({"question": "So?", "passage": "It is.", "answer": True}, ("It is.\n\nSo?", "true")),
        (
            {"question": "Who?", "context": ["a", "b"], "answers": {"text": ["a"]}},
            ("a\n\nb\n\nWho?", ["a"]),
        ),
        ({"problem": "2+2", "type": "Algebra", "answer": 4}, ("2+2", "4")),
        ({"instruction": "Shout.", "input": "hi"}, ("Shout.\n\nhi", None)),
        ({"instruction": "Shout.", "input": ""}, ("Shout.", None)),
        ({"input": "2+2", "target": "4"}, ("2+2", "4")),
        ({"messages": [USER, {"role": "assistant", "content": "Yo"}]}, ("Hi", "Yo")),
        (
            {"messages": [USER, {"role": "assistant", "content": "Yo"}, USER]},
            ("User: Hi\n\nAssistant: Yo\n\nUser: Hi", None),
        ),
        ({"params": {"system": "Be kind.", "messages": [USER]}}, ("Be kind.\n\nHi", None)),
    ],
)
def test_other_spellings_of_those(row, wanted):
    assert read([row]) == read(saved("q.jsonl", json.dumps(row))) == [wanted]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "Red?", "options": "['Mars' 'Io']"}, "should be a JSON list"),
        (
            {"question": "Red?", "options": ["Mars", "Io"], "answer_idx": 0},
            "--column answer=answer_idx",
        ),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "not text"),
    ],
)
def test_what_would_be_lost_is_refused(row, cause):
    with pytest.raises(UsageError, match=cause):
        read([row])


def test_a_passage_around_a_list_goes_with_each_of_its_questions():
    path = saved("q.json", json.dumps({"passage": "P", "items": [{"question": "Q"}]}))
    assert read(path) == [("P\n\nQ", None)]


def test_a_nested_field_is_reached_by_its_path():
    row = {"Ticket": {"Turns": [{"text": "Help"}]}, "meta": '{"gold": "x"}'}
    columns = {"question": "ticket.turns[0].text", "answer": "meta.gold"}
    assert read([row], columns=columns) == [("Help", "x")]
    with pytest.raises(UsageError, match=r"no column 'ticket\.turns\.1\.text'"):
        read([row], columns=columns | {"question": "ticket.turns.1.text"})


@pytest.mark.parametrize("columns", [{"question": "a", "answer": "A"}, {"question": "answer"}])
def test_a_column_cannot_play_two_parts(columns):
    with pytest.raises(UsageError, match="mapped twice, as question and as answer"):
        read([{"a": "x", "answer": "y"}], columns=columns)


def test_a_part_cannot_have_two_columns(cli):
    done = cli(
        "batch", "q.csv", "--out", "o.csv", "--column", "question=a", "--column", "Question=b"
    )
    assert (done.returncode, "--prompt '{a} {b}'" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "text",
    [
        "id,subject,body\n1,Refund,x\n2,Question,y\n3,Crash,z\n",
        ",subject,body\n0,Question,y\n1,Crash,z\n",
        "id;subject;body\n\n1;Refund;x\n\n2;Question;y\n\n3;Crash;z\n",
        "subject\nRefund\nQuestion\nCrash\n",
        "subject,body\nRefund,x\nQuestion\nCrash,z\n",
        "id,kind,reply\n1,Refund,x\n2,Question,Answer\n3,Crash,z\n",
    ],
)
@pytest.mark.parametrize("as_workbook", [False, True])
def test_a_row_of_data_is_never_taken_for_the_header(text, as_workbook):
    path = saved("q.csv", text)
    if as_workbook:
        book = openpyxl.Workbook()
        for line in text.replace(";", ",").splitlines():
            book.active.append([each or None for each in line.split(",")])
        book.save(path := "q.xlsx")
    with pytest.raises(UsageError, match="no column 'question'"):
        read(path)


def test_rows_above_a_table_are_skipped_if_they_are_plainly_a_title_or_by_option():
    assert read(saved("q.csv", "By,Ann\n\nquestion,notes\na,b\n")) == [("a", None)]
    assert read(saved("q.csv", "By,Ann\nquestion,answer\na,b\n")) == [("a", "b")]
    with pytest.raises(UsageError, match="--skip-rows"):
        read(path := saved("q.csv", "By,Ann\nquestion,notes\na,b\n"))
    assert read(path, skip_rows=1) == [("a", None)]


def test_the_fence_around_a_table_is_no_row_of_it():
    table = 'question,answer\n"Run\n```\nls\n```\n",b\n'
    expected = read(saved("q.csv", table))
    assert [answer for _, answer in expected] == ["b"]
    assert read(saved("q.csv", f"```csv\n{table}```\n")) == expected
    assert read(saved("q.csv", f"{table}```\n")) == [*expected, ("```", None)]


def test_names_for_a_table_with_no_header_must_fit_it():
    path = saved("q.csv", "Exam\na;b;\nc;d;\n")
    assert read(path, header="question,answer", skip_rows=1) == [("a", "b"), ("c", "d")]
    with pytest.raises(UsageError, match=r"has 2 names, and the first row .* has 6 cells"):
        read(LAYOUTS / "mmlu_no_header.csv", header=["question", "answer"])


def test_a_sample_is_from_all_over_and_survives_an_edit():
    rows = [{"question": f"q{n}", "answer": n // 100} for n in range(1000)]
    taken = read(rows, sample=100)
    assert len(taken) == 100
    assert len({answer for _, answer in taken}) == 10
    assert len(set(taken) - set(read([{"question": "new"}, *reversed(rows)], sample=100))) <= 1


THREAD = {"messages": [USER, {"role": "assistant", "content": "Yo"}]}


async def test_a_last_reply_is_left_out_only_where_it_is_the_rows_own_answer(caplog):
    model, whole = ScriptedModel("x"), "User: Hi\n\nAssistant: Yo"
    await solve_many([THREAD], prompt="Polite? {messages}", models=model)
    await solve_many([THREAD], models=model)
    assert [each.prompt for each in model.requests] == [f"Polite? {whole}", "Hi"]
    assert "does not see: the last message of messages" in caplog.text
    assert read([THREAD | {"answer": "a"}]) == [(whole, "a")]
    assert read([THREAD], prompt="{messages}!") == [("Hi!", "Yo")]
    assert read([THREAD], columns={"answer": "messages[-1].content"}) == [("Hi", "Yo")]
    with pytest.raises(UsageError, match="holds the gold"):
        read([THREAD], prompt="{messages[-1].content}")


def test_more_published_layouts():
    talk = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yo"}]
    scored = {"question": "Red?", "mc1_targets": {"choices": ["Mars", "Io"], "labels": [1, 0]}}
    assert read([{"conversations": talk}, scored]) == [("Hi", "Yo"), (RED, "A")]
    row = {"ctx": "Red?", "endings": ["Mars", "Io"], "label": 0}
    assert read([row], columns={"answer": "label"}, first_choice=0) == [(RED, "A")]
    qas = [{"question": "Q", "answers": [{"text": "a"}, {"text": "b"}]}]
    nested = {"data": [{"paragraphs": [{"context": "P", "qas": qas}]}]}
    assert read(saved("q.json", json.dumps(nested))) == [("P\n\nQ", ["a", "b"])]


async def test_nested_fields_that_nothing_reads_are_named(caplog):
    row = {"question": {"stem": "q", "para": "p"}, "context": {"body": "b", "team": "t"}}
    await compare([row], ["single"], columns={"answer": "context.team"}, models=ScriptedModel("t"))
    assert "does not see: context.body, question.para\n" in caplog.text


def test_a_gold_that_is_a_letter_and_a_text_goes_by_the_other_rows():
    rows = [{"question": "q", "choices": ["B", "A", "O"], "answer": it} for it in "ACO"]
    assert [answer for _, answer in read(rows[:2])] == ["A", "C"]
    with pytest.raises(UsageError, match="Question 1: The answer is one choice's letter"):
        read(rows)


async def test_a_quoted_empty_cell_is_a_row_and_a_long_number_keeps_its_digits():
    found = await solve_many(saved("q.csv", 'question\na\n""\n\nb\n'), models=ScriptedModel("x"))
    assert [each.status for each in found] == ["answered", "failed", "answered"]
    assert read([{"n": 4111111111111111.0}], prompt="{n}") == [("4111111111111111", None)]
