import datetime
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest

from assay import Question, UsageError, read_questions, solve_many
from assay.data.formats import reading
from assay.testing import ScriptedModel

WANTED = [Question("Six, times seven?", "42", id=1), Question("Café's “name”?", "Flore", id=2)]
FIRST, SECOND = (each.question for each in WANTED)
OBJECTS = [{"question": FIRST, "answer": 42}, {"question": SECOND, "answer": "Flore"}]
LINES = "\n".join(json.dumps(each, ensure_ascii=False) for each in OBJECTS)


def read(name, text, **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_questions(name, **options)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("q.xlsx")
    return "q.xlsx"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.jsonl", LINES),
        ("q.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n") + "\r\n"),
        ("q.jsonl", LINES.replace("42", "42.0").replace('"question"', '" Question "')),
        ("q.jsonl", json.dumps(OBJECTS, indent=2)),
        ("q.json", LINES),
        ("q.json", json.dumps({"version": 2, "data": OBJECTS})),
        ("q.csv", f'question,answer\n"{FIRST}",42\n{SECOND},Flore\n'),
        ("Q.CSV", f'\ufeff"Question" , ANSWER\r\n"{FIRST}", 42\r\n\r\n,\r\n{SECOND},Flore'),
        ("q.csv", f"sep=;\nExam, May;\n\nAnswer;Question;;\n42;{FIRST};;\nFlore;{SECOND};;\n"),
        ("q.csv", f'question,answer\r"{FIRST}",42\rquestion,answer\r{SECOND},Flore\r'),
        ("q.csv", f'\ufeffquestion,answer\n"{FIRST}",42\n\ufeff"question",answer\n{SECOND},Flore'),
        ("q.jsonl", "\ufeff" + LINES.replace("\n", "\n\ufeff")),
        ("q.tsv", f"question\tanswer\tnotes\n{FIRST}\t42\n{SECOND}\tFlore\tx\n"),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(name, text):
    assert read(name, text) == WANTED


def test_a_workbook_with_a_title_a_gap_and_a_sheet_of_notes():
    rows = [["Exam"], [], [None, " Question", "ANSWER "], [None, FIRST, 42.0], []]
    path = workbook(notes=[["Read me"]], exam=[*rows, [None, SECOND, "Flore"]])
    assert read_questions(path) == WANTED


def test_a_workbook_with_other_headings_shows_those_of_each_sheet():
    with pytest.raises(UsageError, match="'Read me' and '问题, 答案'"):
        read_questions(workbook(notes=[["Read me"]], exam=[["问题", "答案"]]))


def test_a_workbook_with_two_tables_needs_a_choice():
    path = workbook(a=[["question"], ["one"]], b=[["question"], ["two"]])
    with pytest.raises(UsageError, match=r"several sheets \(a, b\)"):
        read_questions(path)
    assert read_questions(path, sheet="b")[0].question == "two"


@pytest.mark.parametrize(
    ("cell", "cause"), [(datetime.date(2026, 3, 4), "stored as a date"), ("#N/A", "error, #N/A")]
)
def test_a_cell_that_a_spreadsheet_changed_is_refused(cell, cause):
    with pytest.raises(UsageError, match=f"q.xlsx, row 2: .*{cause}"):
        read_questions(workbook(a=[["question", "answer"], ["3 over 4?", cell]]))


@pytest.mark.parametrize(
    ("number", "number_format", "text"),
    [
        (7, "000", "007"),
        (1234, "000", "1234"),
        (12345678, "000-00-0000", "012-34-5678"),
        (12340001, r"00000\-0000;@", "01234-0001"),
        (1067, "[$-407]00000", "01067"),
        (42, '"INV-"0000', "INV-0042"),
        (42, "#,##0.00", "42"),
        (42, "0.00", "42"),
        (42, "[$€-407]00", "42"),
        (42, '0" of 100"', "42"),
        (1, "00%", "1"),
    ],
)
def test_a_code_in_a_workbook_keeps_the_zeros_of_its_format(number, number_format, text):
    book = openpyxl.load_workbook(workbook(a=[["question"], [number]]))
    book.active["A2"].number_format = number_format
    book.save("q.xlsx")
    assert read_questions("q.xlsx")[0].question == text


def test_a_cell_that_is_merged_over_rows_belongs_to_each():
    rows = [["body", "firm"], ["late", "Acme"], ["broken"], ["lost"], ["wet", "Bolt"], ["torn"]]
    book = openpyxl.load_workbook(workbook(a=rows))
    for cells in ("B2:C3", "B5:B9"):
        book.active.merge_cells(cells)
    book.save("q.xlsx")
    found = [each.question for each in read_questions("q.xlsx", prompt="{body} {firm}")]
    assert found == ["late Acme", "broken Acme", "lost", "wet Bolt", "torn Bolt"]


def test_a_workbooks_escape_for_a_carriage_return_is_read():
    path = workbook(a=[["question"], ["one_x000D_\ntwo var_x1234_"]])
    assert read_questions(path)[0].question == "one\ntwo var_x1234_"


async def test_a_job_names_the_sheets_it_leaves_out_and_a_column_that_is_always_empty(caplog):
    path = workbook(a=[["body", "total"], ["late", "=1+1"]], more=[["lost", 4]], blank=[])
    await solve_many(path, prompt="{body} {total}", models=ScriptedModel("ok"))
    assert "Only the sheet a is read, and not more." in caplog.text
    assert "{total} is empty in every row" in caplog.text
    assert "{body} is empty" not in caplog.text


def test_a_generator_may_fill_one_dict_again_and_again():
    def rows(row):
        for row["question"] in "xyz":
            yield row

    assert [each.question for each in read_questions(rows({}))] == ["x", "y", "z"]


def test_a_workbook_gives_the_number_that_it_shows():
    path = workbook(a=[["question", "answer"], ["a", 0.1 + 0.2], ["b", 1e21], ["c", 0]])
    assert [each.answer for each in read_questions(path)] == ["0.3", "1" + "0" * 21, "0"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", "question,answer\nOne, two?,3\n", "q.csv, line 2 has 3 cells"),
        ("q.csv", 'question,answer\n"Open,1\nb,2\n', "lines 2 to 3 has a stray quotation"),
        ("q.csv", "prompt,answer\na,1\n", "no column 'question'.*--column question=NAME"),
        ("q.csv", "question,answer,Answer\na,1,2\n", "line 2: There are two columns named answer"),
        ("q.csv", "question,Correct Answer\na,1\n", "--column answer=correct_answer"),
        ("q.csv", "question,answer\n,1\n", "line 2: There is no question"),
        ("q.csv", "question,type\na,easy\n", "line 2: The type 'easy'"),
        ("q.csv", "question;answer\na;1.234\n", "line 2: The answer 1.234 could be 1234 or 1.234"),
        ("q.csv", "question,answer,choices\na,1,x|y\n", "from 0 or from 1"),
        ("q.csv", "question,tests\na,f(1) == 2\n", "line 2: The tests hold no assert"),
        ("q.csv", "question\ncafé\n".encode("cp1252"), "not UTF-8.*--encoding"),
        ("q.csv", "question,answer\n", "no questions in q.csv"),
        ("q.csv", "", "q.csv is empty"),
        ("q.jsonl", '{"question": "a"}\n{"question": \n', "q.jsonl, line 2 is not valid JSON"),
        ("q.jsonl", '{"question": "a", "question": "b"}', "two columns named question"),
        ("q.jsonl", '{"prompt": "a"}', "Its columns are prompt"),
        ("q.jsonl", '{"question": [1, 2], "answer": "a"}', "not a list"),
        pytest.param("q.json", "[" * 100_000, "nested too deeply", id="deep"),
        ("q.json", '{"a": [{}], "b": [{}]}', r"several lists \(a, b\)"),
        ("q.xlsx", "question\na\n", "not a workbook"),
        ("q.xls", "", "should be a .jsonl"),
    ],
)
def test_a_fault_is_named_with_its_place(name, text, message):
    with pytest.raises(UsageError, match=message):
        read(name, text)


@pytest.mark.parametrize(
    ("text", "options", "answer"),
    [
        ('question,answer\na,"1,234"', {}, "1234"),
        ('question,answer\na,"1,234"', {"decimal": "comma"}, "1.234"),
        ("question;answer\na;3,5", {}, "3.5"),
        ("question;answer\na;1 234,5 €", {}, "1234.5 €"),
        ("question;answer\na;1.234", {"decimal": "point"}, "1.234"),
        ("question,answer\na,007", {}, "007"),
        ("question,answer\na,NA", {}, "NA"),
    ],
)
def test_numbers_in_text(text, options, answer):
    assert read("q.csv", text, **options)[0].answer == answer


def test_columns_can_be_mapped_or_ignored_and_an_encoding_named():
    text = "Task Text;Lösung;type\nWhy?;So;easy\n".encode("cp1252")
    columns = {"question": "task text", "answer": "Lösung", "type": ""}
    assert read("q.csv", text, columns=columns, encoding="cp1252") == [Question("Why?", "So", id=1)]
    with pytest.raises(UsageError, match="no column 'gold'"):
        read("q.csv", "question,answer\na,1", columns={"answer": "gold"})


def test_under_a_lone_heading_a_line_is_one_question():
    assert read("q.csv", "question\nOne, two; three?\n")[0].question == "One, two; three?"


def test_choices_are_put_to_the_model():
    (found,) = read("q.jsonl", '{"question": "Red?", "choices": ["Mars", "Io"], "answer": "A"}')
    assert found.question == "Red?\nA. Mars\nB. Io"
    assert read("q.csv", "Question,A,B,C,Answer\nRed?,Mars,Io,,A") == [found]
    assert read("q.csv", "question,a,b\nSum?,1,2", columns={"choices": ""})[0].question == "Sum?"


def test_input_past_a_limit_is_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINE_CHARS", 100)
    monkeypatch.setattr(reading, "MAX_WHOLE_BYTES", 2**20)
    with pytest.raises(UsageError, match="line 2 is longer than 100"):
        read("q.csv", "question\n" + "a" * 200)
    with zipfile.ZipFile("q.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2**21)
    with pytest.raises(UsageError, match="more than 1 MB"):
        read_questions("q.xlsx")
