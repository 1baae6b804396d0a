"""A user's table in, and the same table out with its answers."""

import csv
import datetime
import enum
import json
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
from loopback import prompt_of
from pydantic import BaseModel

import assay
from assay import UsageError, compare, solve_many
from assay.testing import ScriptedModel

CELLS = [
    "007",
    " padded ",
    "1.50",
    "1e5",
    "NA",
    "",
    "+44 20 7946 0000",
    "-5",
    'a "b"\r\nc',
    "\né,😀",
]


@pytest.fixture
def batch(cli, server):
    server.respond = lambda body: f"On {prompt_of(body)}"
    return lambda data, out, *flags: cli("batch", data, "--prompt", "{text}", "--out", out, *flags)


@pytest.fixture
def pandas():
    return pytest.importorskip("pandas")


@pytest.fixture
def arrow():
    pytest.importorskip("pyarrow.parquet")
    return pytest.importorskip("pyarrow")


def echo():
    return ScriptedModel(lambda request: f"On {request.prompt}")


def table(path):
    if path.endswith(".parquet"):
        return pytest.importorskip("pyarrow.parquet").read_table(path).to_pylist()
    with open(path, encoding="utf-8-sig", newline="") as file:
        return [*csv.DictReader(file)] if path.endswith(".csv") else [*map(json.loads, file)]


@pytest.mark.parametrize("out", ["o.csv", "o.jsonl", "o.parquet"])
def test_kept_columns_come_through_exactly(batch, out):
    with open("t.csv", "w", newline="") as file:
        rows = [[f"0{n}", f"t{n}", cell, "open"] for n, cell in enumerate(CELLS)]
        csv.writer(file).writerows([["id", "text", "Zip Code", "status"], *rows])
    done = batch("t.csv", out, "--keep", "all")
    assert (done.returncode, "yours is kept as input_status" in done.stderr) == (0, True)
    found = table(out)
    assert [list(each.values())[:4] for each in found] == rows
    assert list(found[0])[:5] == ["id", "text", "Zip Code", "input_status", "question"]
    assert (found[3]["answer"], found[3]["status"]) == ("On t3", "answered")


def test_a_row_that_cannot_be_asked_keeps_its_columns(batch):
    Path("t.csv").write_text("text,ref,other\nx,01,a\n,02,b\n")
    assert batch("t.csv", "o.csv", "--keep", "REF").returncode == 1
    found = table("o.csv")
    assert [(it["ref"], it["status"]) for it in found] == [("01", "answered"), ("02", "failed")]
    assert "other" not in found[0]


def test_an_unknown_column_to_keep_is_refused_before_any_call(batch, server):
    Path("t.csv").write_text("text,ref\nx,1\n")
    done = batch("t.csv", "o.csv", "--keep", "ref,rfe")
    assert (done.returncode, "no column 'rfe' to keep" in done.stderr) == (2, True)
    assert not server.requests


def test_json_keeps_its_digits_and_rows_may_lack_a_column(batch):
    first = '{"text": "x", "n": 12345678901234567890.10, "o": {"p": [1.50, null]}'
    Path("t.jsonl").write_text(first + '}\n{"text": "y", "late": true}\n')
    batch("t.jsonl", "o.jsonl", "--keep", "all")
    assert Path("o.jsonl").read_text().startswith(first + ', "late": null, "id": 1')
    assert table("o.jsonl")[1]["late"] is True


def test_a_workbooks_codes_dates_and_repeated_headings_are_kept(batch):
    book = openpyxl.Workbook()
    book.active.append(["text", "zip", "day", "note", "note", None])
    book.active.append(["x", 501, datetime.datetime(2026, 3, 4), "a", "b", "c"])
    book.active["B2"].number_format = "00000"
    book.save("t.xlsx")
    batch("t.xlsx", "o.csv", "--keep", "all")
    assert list(table("o.csv")[0].items())[1:6] == [
        *[("zip", "00501"), ("day", "2026-03-04 00:00:00")],
        *[("note", "a"), ("note_2", "b"), ("column_6", "c")],
    ]


def test_a_kept_formula_stays_text_in_csv_and_the_user_is_told(batch):
    Path("t.jsonl").write_text('{"text": "x", "=h": "=1+1"}')
    assert "1 kept cell for a formula" in batch("t.jsonl", "o.csv", "--keep", "all").stderr
    assert table("o.csv")[0]["'=h"] == "'=1+1"


def test_parquet_keeps_its_types(batch, arrow):
    columns = {
        "text": ["x", "y"],
        "sum": [Decimal("1.50"), None],
        "tags": [[1], []],
        "raw": [b"\xff", b""],
    }
    arrow.parquet.write_table(source := arrow.table(columns), "t.parquet")
    assert batch("t.parquet", "o.parquet", "--keep", "all").returncode == 0
    assert arrow.parquet.read_table("o.parquet").select(list(columns)) == source
    Path("t.parquet").write_text("text\nx\n")
    assert "not a Parquet file" in batch("t.parquet", "p.csv").stderr


def test_a_stopped_rerun_leaves_a_longer_parquet_file(batch, arrow):
    Path("t.csv").write_text("text\na\nb\nc\n")
    batch("t.csv", "o.parquet")
    done = batch("t.csv", "o.parquet", "--fresh", "--budget-calls", "1")
    assert (done.returncode, "left as it was" in done.stderr, len(table("o.parquet"))) == (
        3,
        True,
        3,
    )


def test_abstentions_can_be_allowed_and_failures_cannot(batch):
    Path("unsure.py").write_text(
        "from assay import Outcome\nasync def f(task):\n"
        "    return Outcome(answer='x', status=task.question)"
    )
    for statuses, exits in [("abstained", [1, 0]), ("abstained\nfailed", [1, 1])]:
        Path("t.csv").write_text(f"text\n{statuses}\n")
        command = "t.csv", "o.csv", "--strategy", "unsure.py:f"
        assert [batch(*command, *it).returncode for it in ([], ["--allow-abstain"])] == exits


@pytest.mark.parametrize("library", ["pandas", "polars", "lazy", "pyarrow"])
async def test_a_frames_rows_are_asked_and_not_its_column_names(library):
    columns = {"question": ["a", "b"], "answer": ["On a", None]}
    module = pytest.importorskip("polars" if library == "lazy" else library)
    make = {"pyarrow": "table", "lazy": "LazyFrame"}.get(library, "DataFrame")
    frame = getattr(module, make)(columns)
    assert [each.answer for each in await solve_many(frame, models=echo())] == ["On a", "On b"]
    assert [(it.question, it.answer) for it in assay.read_questions(frame)] == [
        ("a", "On a"),
        ("b", None),
    ]
    found = await compare(frame, ["single"], limit=1, models=ScriptedModel("Answer: On a"))
    assert found.arms[0].score == 1

    async def script():
        return await assay.pipeline(frame, lambda row: row)

    assert await assay.Workflow(script).run() == [
        {"question": "a", "answer": "On a"},
        {"question": "b", "answer": None},
    ]


async def test_a_pandas_frame_comes_back_with_its_index_and_types(pandas):
    frame = pandas.DataFrame(
        {
            "text": ["c", None, "a"],
            "n": pandas.array([2**60 + 1, None, 3], dtype="Int64"),
            "status": pandas.Categorical(["x", "y", "x"]),
            "small": pandas.array([0.1, 0.2, 0.3], dtype="float32"),
        },
        index=[30, 10, 30],
    )
    joined = (await solve_many(frame, prompt="{text}{n}", models=echo())).to_pandas()
    assert joined["answer"].tolist() == [f"On c{2**60 + 1}", "", "On a3"]
    assert joined["error"].notna().tolist() == [False, True, False]
    kept = joined[["text", "n", "input_status", "small"]].set_axis(frame.columns, axis=1)
    pandas.testing.assert_frame_equal(kept, frame)
    assert (await solve_many(frame, prompt="{small}", models=echo()))[0].answer == "On 0.1"


async def test_a_series_and_a_named_index(pandas):
    series = pandas.Series(["x", "y"], index=pandas.Index(["k", "j"], name="id"), name="text")
    for rows in (series, series.to_frame()):
        joined = (await solve_many(rows, prompt="{text}", models=echo())).to_pandas()
        assert joined["answer"].to_dict() == {"k": "On x", "j": "On y"}
    assert assay.read_questions(series.to_frame(), prompt="{text}")[0].id == "k"


class Team(enum.Enum):
    BUG = "bug"
    BILL = "bill"


class City(BaseModel):
    name: str


async def test_values_are_typed_and_a_resume_pays_nothing():
    model = ScriptedModel('"bug"')
    how = {"labels": Team, "models": model, "strategy": "single"}
    found = await solve_many((text for text in "aab"), **how)
    again = await solve_many(["b", "a"], **how, resume_run_id=found.run_id)
    assert [each.value for each in (*found, *again)] == [Team.BUG] * 5
    assert (len(model.requests), found.usage.calls, found.to_dicts()[0]["value"]) == (3, 3, "bug")
    records = assay.solve_many_sync(["a"], schema=City, models=ScriptedModel('{"name": "Oslo"}'))
    assert records[0].value == City(name="Oslo")
    pytest.importorskip("polars")
    assert records.to_polars()["value"].to_list() == [{"name": "Oslo"}]


async def test_every_row_has_an_outcome_when_the_budget_stops_it(caplog):
    found = await solve_many(list("abcdef"), models=echo(), budget_calls=2)
    assert len(found) == 6
    assert [(it.status, it.stop_reason) for it in found].count(("failed", "budget")) == 4
    assert all(it.answer in ("", f"On {text}") for it, text in zip(found, "abcdef", strict=True))
    assert found.stopped
    assert found.run_id in caplog.text


async def test_a_column_that_is_left_out_with_no_template_is_warned_of(caplog):
    await solve_many([{"question": "a", "Details": "b"}], models=echo())
    assert "does not see: Details" in caplog.text
    with pytest.raises(UsageError, match="Its columns are text"):
        await solve_many([{"text": "a"}], models=echo())


async def test_in_a_notebook_text_stays_text():
    found = await solve_many([f"<b>{n}</b>" for n in range(12)], models=echo())
    assert "12 rows: 12 answered" in repr(found)
    for page in (found._repr_html_(), found[1]._repr_html_()):
        assert "On &lt;b&gt;1&lt;/b&gt;" in page
        assert "<b>1" not in page


async def test_a_table_keeps_long_numbers_beside_gaps_and_values_of_several_kinds(pandas):
    pytest.importorskip("polars")
    long, day = 1234567890123456789, datetime.date(2026, 3, 4)
    rows = [
        {"text": "a", "ref": long, "mixed": long, "closed": day},
        {"text": "b", "ref": None, "mixed": 0.5, "closed": "pending"},
    ]
    found = await solve_many(rows, prompt="{text}", models=echo())
    first = found.to_pandas().to_dict("records")[0]
    assert (first["ref"], first["mixed"], first["closed"]) == (long, long, day)
    assert found.to_polars().row(0)[1:4] == (long, str(long), "2026-03-04")


async def test_the_estimate_allows_for_a_long_list_of_labels():
    labels, estimates = [f"a rather long label, number {n}" for n in range(300)], []
    how = {"labels": labels, "strategy": "single", "on_estimate": estimates.append}
    found = await solve_many(["a", "b"], models=ScriptedModel(labels[0]), **how)
    assert estimates[0].tokens[0] == pytest.approx(found.usage.input_tokens, rel=0.02)
