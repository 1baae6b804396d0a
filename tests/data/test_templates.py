import datetime
import json
from pathlib import Path

import pytest
from loopback import prompt_of
from quiz import number_in

from assay import Policy, Question, UsageError, compare, read_questions, solve, solve_many, tune
from assay.data.label_list import read_labels
from assay.testing import ScriptedModel

ROW = {"Text": "a {other} b", "other": "o", "Amount ($)": 5.0, "tags": ["x", "é"], "empty": None}


@pytest.mark.parametrize(
    ("prompt", "asked"),
    [
        ("Say {text}", "Say a {other} b"),
        ("{ TEXT }{other}", "a {other} bo"),
        ("{amount ($)} {tags} {tags[1]} [{empty}]", '5 ["x", "é"] é []'),
        ('{other} as {"a": {"b": 1}} or {}', 'o as {"a": {"b": 1}} or {}'),
        ('{other} as {{"a": {{"b": 1}}}}', 'o as {"a": {"b": 1}}'),
        ('{"a": {other}}', '{"a": o}'),
        ("{{{other}}} \\boxed{{x}} {{other}}", "{o} \\boxed{x} {other}"),
    ],
)
def test_a_template_is_filled_once_and_other_braces_are_text(prompt, asked):
    assert read_questions([ROW], prompt=prompt)[0].question == asked


def test_a_date_is_shown_in_iso_form():
    row = {"a": datetime.datetime(2026, 3, 4), "b": datetime.datetime(2026, 3, 4, 5, 6)}
    assert read_questions([row], prompt="{a} {b}")[0].question == "2026-03-04 2026-03-04 05:06:00"


@pytest.mark.parametrize(
    ("prompt", "asked"),
    [
        ("Pick: {question} Now.", "Pick: Red?\nA. Mars\nB. Io\n Now."),
        ("{choices}\n{question}", "A. Mars\nB. Io\nRed?"),
        ("{question} {options.0} or {options.1}", "Red? Mars or Io"),
    ],
)
def test_choices_follow_the_question_unless_the_template_places_them(prompt, asked):
    row = {"input": "Red?", "options": ["Mars", "Io"], "answer": 0}
    (found,) = read_questions([row], prompt=prompt, first_choice=0)
    assert (found.question, found.answer) == (asked, "A")


def test_a_tables_own_type_column_is_not_taken_for_ours():
    rows = [{"body": "x", "type": "Incident"}, {"body": "y", "type": "code"}]
    assert [each.kind for each in read_questions(rows, prompt="{body}")] == [None, None]
    assert (
        read_questions([{"question": "x", "type": "code"}], prompt="Do {question}")[0].kind
        == "code"
    )


TABLE = [
    {"text": f"t{n}", "team": "ab"[n % 2], "team_name": "AB"[n % 2], "m": {"g": "a"}}
    for n in range(4)
]


@pytest.mark.parametrize(
    ("prompt", "gold", "cause"),
    [
        ("{txet}", "team", r"no column 'txet'. It has text, team, team_name, m. Is it text\?"),
        (["{text}", "{text} {body}"], "team", "no column 'body'"),
        ("{text} {Team}", "team", "holds the gold answer"),
        ("{text} {m}", "m.g", "holds the gold answer"),
        ("{text} {m.g}", "m", "holds the gold answer"),
        ("{text} {team_name}", "team", "gives the gold answer in every row"),
        ("Classify it.", "team", "shows no column"),
        ("Classify {{text}}", "team", "shows no column"),
        ("{m} {{text}}", "team", r"To show that column, write \{text\}"),
        (["{text}", " {text}"], "team", "Two prompts are the same"),
    ],
)
@pytest.mark.parametrize("job", [compare, tune])
async def test_a_bad_template_is_refused_before_any_call(job, prompt, gold, cause):
    model = ScriptedModel("a")
    with pytest.raises(UsageError, match=cause):
        await job(TABLE, prompt=prompt, columns={"answer": gold}, models=model)
    assert not model.requests


async def test_the_gold_of_ready_made_questions_is_hidden_too():
    model = ScriptedModel("Answer: 1")
    with pytest.raises(UsageError, match="holds the gold answer"):
        await compare([Question("q", "1")], prompt="{question} {answer}", models=model)
    read = read_questions(TABLE, prompt="{text}", columns={"answer": "team"})
    with pytest.raises(UsageError, match="gold answer"):
        await compare(read, prompt="{team}", models=model)
    await compare([Question("q", "1")], prompt="Say {question}", models=model)
    assert model.requests[0].prompt.startswith("Say q")


async def test_any_other_column_that_equals_the_gold_is_warned_of(caplog):
    rows = [{"word": each, "answer": each} for each in "ab"]
    await compare(rows, prompt="Say {word}", models=ScriptedModel("a"))
    assert "{word}, which gives the gold answer in every row" in caplog.text


async def test_a_batch_may_show_a_column_named_answer():
    model = ScriptedModel("yes")
    await solve_many([{"answer": "4"}], prompt="Is {answer} even?", models=model)
    assert model.requests[0].prompt == "Is 4 even?"


async def test_a_column_of_labels_is_not_passed_over_for_a_judge():
    with pytest.raises(UsageError, match="--column answer=team"):
        await compare(TABLE, prompt="{text}", labels=["a", "b"], models=ScriptedModel("a"))


def items(count):
    return [{"n": f"{n}", "answer": n} for n in range(1, count + 1)]


def polite():
    """It is right only if it is asked nicely."""

    def reply(request):
        asked = number_in(request.prompt)
        return f"Answer: {asked if 'Please' in request.prompt else -len(model.requests)}"

    return (model := ScriptedModel(reply, name="m"))


RIVALS = {"curt": "Item {n}?", "nice": "Please: Item {n}?"}


async def test_rival_prompts_are_arms():
    found = await compare(items(12), prompt=RIVALS, models=polite())
    assert [(each.name, each.score) for each in found.arms] == [("curt", 0), ("nice", 1)]
    assert [(it.arm, it.baseline, it.verdict) for it in found.comparisons] == [
        ("nice", "curt", "better")
    ]


async def test_an_arms_baselines_are_asked_in_its_own_words():
    found = await compare(items(3), ["vote"], prompt=RIVALS, models=polite())
    assert {each.name: each.score for each in found.arms if "nice" in each.name} == {
        "nice": 1,
        "one call, nice": 1,
        "vote of 3, nice (matched)": 1,
    }
    assert not any(each.score for each in found.arms if "nice" not in each.name)


async def test_a_reply_is_graded_against_the_choices_that_its_arm_showed():
    rows = [{"x": "Mars", "y": "Io", "answer": "Mars"}]
    prompts = ["Red?\nA. {x}\nB. {y}", "Red?\nA. {y}\nB. {x}"]
    found = await compare(rows, prompt=prompts, models=ScriptedModel("Answer: A"))
    assert [each.score for each in found.arms] == [1, 0]


async def test_a_policy_pins_the_prompt_that_won_and_a_batch_asks_with_it():
    model = polite()
    found = await tune(items(40), prompt=RIVALS, models=model, samples=1, max_error=0.2)
    assert (found.certified, found.prompt) == (True, "nice")
    assert "asks with nice" in str(found)
    found.policy.save("p.toml")
    how = {"policy": Policy.load("p.toml"), "models": model}
    answered = await solve_many([{"n": 101}, {"n": 102}], **how)
    assert [(it.short_answer, it.calibrated) for it in answered] == [("101", True), ("102", True)]
    assert (await solve("7", **how)).short_answer == "7"
    with pytest.raises(UsageError, match="void: it was tuned with prompt"):
        await solve_many([{"n": 1}], prompt=RIVALS["curt"], **how)
    with pytest.raises(UsageError, match="no column 'n'"):
        await solve_many([{"question": "Item 1?"}], **how)
    beside = await compare(items(3), ["single"], **how, baselines=False)
    assert [each.score for each in beside.arms] == [1, 1]
    beside = await compare(items(3), ["single"], prompt=RIVALS["curt"], **how, baselines=False)
    assert [each.score for each in beside.arms] == [0, 1]


async def test_solve_fills_a_template_from_a_text_or_a_row():
    model = ScriptedModel("ok")
    await solve("x {y}", prompt="Say {text}", models=model)
    await solve({"A": 1, "b": "x"}, prompt="{a} {b}", models=model)
    await solve('{"a": 1, "b": "x"}', prompt="{a} {b}", models=model)
    assert [each.prompt for each in model.requests] == ["Say x {y}", "1 x", "1 x"]
    for question, prompt, cause in [
        ("x", "{a} {b}", "several columns"),
        ({"a": 1}, "{a} {b}", r"shows \{b\}"),
        ("x", "Hello", "would be lost"),
        ("x", ["{a}", "{b}"], "Give one prompt"),
    ]:
        with pytest.raises(UsageError, match=cause):
            await solve(question, prompt=prompt, models=model)


@pytest.mark.parametrize(
    "flags",
    [
        ["batch", "--out", "o.csv"],
        ["batch", "--out", "o.csv", "--labels", "a,b", "--instructions", "Be exact."],
        *(
            ["batch", "--out", "o.csv", "--strategy", it]
            for it in ("vote", "best-of", "self-refine")
        ),
        ["batch", "--out", "o.csv", "--check", "true"],
        ["batch", "--out", "o.csv", "--type", "math"],
        ["compare", "--column", "answer=team"],
        [
            "tune",
            "--column",
            "answer=team",
            "--out",
            "p.toml",
            "--max-error",
            "0.9",
            "--samples",
            "1",
        ],
    ],
    ids=" ".join,
)
def test_the_first_prompt_is_shown_as_it_is_then_sent(flags, cli, server):
    server.script("a")
    rows = "".join(f"t{n},{'ab'[n % 2]},x\n" for n in range(14))
    Path("t.csv").write_text(f"Text,team,Sent By\n{rows}")
    command = [flags[0], "t.csv", "--prompt", "Sort {text}", *flags[1:]]
    estimated = cli(*command, "--estimate", "--json")
    shown = json.loads(estimated.stdout)
    assert not server.requests
    assert shown["unused_columns"][-1] == "Sent By"
    assert "  | Sort t0" in estimated.stderr
    cli(*command)
    first = next(each for each in server.requests if "Sort t0" in prompt_of(each))
    (prompt,) = shown["first_prompts"]
    assert prompt["exact"]
    assert [it["content"] for it in first["messages"]] == [
        *filter(None, [prompt["system"], prompt["text"]])
    ]


def test_prompts_from_files_take_their_names_and_an_edit_is_a_new_comparison(cli, server):
    server.script("a")
    Path("t.csv").write_text("text,team\nx,a\ny,b\n")
    Path("old.txt").write_text("{text}\r\n")
    command = ["compare", "t.csv", "--prompt", "@old.txt", "--prompt", "@new.txt", "--json"]
    command += ["--labels", "@t.csv:team", "--column", "answer=team"]
    runs = []
    for text in ("Sort {text}", "File {text}", "Sort {text}"):
        Path("new.txt").write_text(text)
        found = json.loads(cli(*command).stdout)
        runs.append(found["run_id"])
    assert [each["name"] for each in found["arms"]] == ["old", "new"]
    assert runs[0] == runs[2] != runs[1]


def test_the_command_and_the_settings_fill_a_template(cli, server):
    server.script("ok")
    Path("note.txt").write_text("Hello")
    cli("solve", "--prompt", "Sum it up.", "--file", "note.txt")
    Path("assay.toml").write_text('prompt = "{a} and {b}"')
    cli("solve", '{"a": 1, "b": 2}')
    assert [prompt_of(each).splitlines()[-1] for each in server.requests] == [
        "Sum it up.",
        "1 and 2",
    ]
    assert "give the question as" in cli("solve", "x").stderr


@pytest.mark.parametrize(("shown", "gold"), [("answer_idx", "answer"), ("answer", "answer_idx")])
async def test_a_choices_letter_gives_away_its_text(shown, gold):
    row = {"question": "q", "options": {"A": "x", "B": "y"}, "answer": "y", "answer_idx": "B"}
    how = {"columns": {"answer": gold}, "models": ScriptedModel("B")}
    with pytest.raises(UsageError, match="gives the gold answer"):
        await compare([row], prompt=f"{{question}} {{{shown}}}", **how)


@pytest.mark.parametrize("column", ["ends_so", "renamed"])
async def test_a_column_that_gives_the_gold_away_otherwise_is_warned_of(column, caplog):
    rows = [
        {"text": f"{it} {n}", "ends_so": f"{n}: {it}", "renamed": ord(it), "answer": it}
        for n, it in enumerate("ab" * 5)
    ]
    await compare(rows, prompt=f"{{text}} {{{column}}}", models=ScriptedModel("a"))
    assert (caplog.text.count("gives the gold"), f"{{{column}}}" in caplog.text) == (1, True)


async def test_the_gold_is_found_in_a_cell_of_json_and_in_a_copy_with_gaps():
    rows = [
        {
            "text": f"t{n}",
            "m": f'{{"a": {{"team": "{it}"}}, "n": {n}}}',
            "by": it * bool(n),
            "team": it,
        }
        for n, it in enumerate("ab" * 5)
    ]
    how = {"columns": {"answer": "team"}, "models": ScriptedModel("a")}
    with pytest.raises(UsageError, match=r"\{m.a.team\}, which gives the gold answer in every row"):
        await compare(rows, prompt="{text} {m}", **how)
    found = await compare(rows, prompt="{text} {by}", **how)
    assert "{by}, which gives the gold answer in 9 rows" in found.warnings[0]


def test_a_column_may_be_called_by_a_sign_and_a_quoted_key_is_not_sent_as_typed():
    rows = [{"#": 7, "m": {"k": "v"}}]
    assert (
        read_questions(rows, prompt='No. {#} as {"k": ["v"]}')[0].question
        == 'No. 7 as {"k": ["v"]}'
    )
    with pytest.raises(UsageError, match="has no column"):
        read_questions(rows, prompt='{#} {m["k"]}')


def test_a_shown_column_named_tests_need_not_be_python():
    assert read_questions([{"tests": "ran ping"}], prompt="{tests}")[0].verifier is None


async def test_a_policy_notices_other_columns_joining_its_questions(caplog):
    rows = [{"question": f"Please: Item {n}?", "passage": "p", "answer": n} for n in range(30)]
    model = polite()
    found = await tune(rows, models=model, samples=1, max_error=0.2)
    found.policy.save("p.toml")
    how = {"policy": "p.toml", "models": model}
    await solve_many(rows[:1], **how)
    assert "void" not in caplog.text
    await solve_many([{"question": "Item 1?"}], **how)
    assert "In tuning, passage joined each question, and here none does" in caplog.text
    with pytest.raises(UsageError, match="void: it was tuned without criteria"):
        await solve_many([rows[0] | {"criteria": "VIP"}], **how)


async def test_spellings_of_one_number_are_one_class(caplog):
    rows = [{"question": f"q{n}", "answer": ["01", "1", "2"][n % 3]} for n in range(30)]
    found = await compare(rows, ["single"], models=ScriptedModel("Answer: 1"))
    assert found.arms[0].classes.kappa == pytest.approx(0)
    assert "01 and 1 are graded as one number" in caplog.text


def test_labels_from_a_column_are_one_however_they_are_typed(caplog):
    Path("t.csv").write_text(
        "text,Team\n" + "".join(f"t,{it}\n" for it in ["bug", "A*", "BUG", "bug.", "", "A"])
    )
    assert list(read_labels("@t.csv:team")) == ["A", "A*", "bug"]
    assert "'BUG' is taken for the label 'bug'" in caplog.text
