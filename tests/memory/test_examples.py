"""Verified examples: teaching them, recalling them, and keeping them from a test."""

import json
import re
from pathlib import Path

import pytest

from assay import Memory, UsageError, compare, feedback, solve, solve_many, tune
from assay.memory.sameness import is_duplicate
from assay.testing import ScriptedModel

TEMPLATE = (
    "You work at the help desk of a large bank, and sort the messages that customers send. "
    "Read the customer message with care, and name the team that should handle it.\n\n{text}"
)
THINGS = "card loan mortgage cheque transfer pension overdraft statement password branch app fee"
TICKETS = [{"text": f"My {it} is wrong", "answer": f"team-{it}"} for it in THINGS.split()]


async def prompt_for(question, memory=None, **options):
    model = ScriptedModel("no idea")
    how = {"strategy": "single", "models": model, "memory": memory or "frozen"}
    await solve(question, **how | options)
    return model.requests[0].prompt


def answers_in(prompt):
    return re.findall(r"(?m)^Answer: (.*)", prompt)


async def test_the_nearest_examples_join_the_prompt_with_the_nearest_last(location):
    memory = Memory()
    ids = await memory.teach(TICKETS, prompt=TEMPLATE)
    assert await memory.teach(TICKETS, prompt=TEMPLATE) == ids
    assert (await memory.status())["examples"] == 12
    for options, shown in [({}, 5), ({"examples": 2}, 2), ({"examples": 0}, 0)]:
        prompt = await prompt_for("The pension seems wrong", prompt=TEMPLATE, **options)
        assert len(answers_in(prompt)) == shown
        assert answers_in(prompt)[-1:] == ["team-pension"][:shown]
        assert prompt.count("help desk") == 1
    assert (await memory.search("pension"))[0].kind == "example"


async def test_every_correction_of_a_templated_task_is_kept_and_recalled():
    model = ScriptedModel("Answer: team-other")
    outcomes = await solve_many(TICKETS, prompt=TEMPLATE, models=model, strategy="single")
    for ticket, outcome in zip(TICKETS, outcomes, strict=True):
        await feedback(outcome.run_id, correct=False, answer=ticket["answer"])
    status = await Memory().status()
    assert (status["lessons"], status["examples"]) == (12, 12)
    for ticket in TICKETS:
        prompt = await prompt_for(ticket["text"], prompt=TEMPLATE)
        assert answers_in(prompt)[-1] == ticket["answer"]
        assert re.search("Its right answer: (.*)", prompt)[1] == ticket["answer"]


async def test_sums_that_differ_only_in_numbers_or_signs_stay_apart():
    sums = {"120 plus 35": "155", "410 plus 77": "487", "120 + 35": "155.0", "120 - 35": "85"}
    for asked, right in sums.items():
        outcome = await solve(f"What is {asked}?", models=ScriptedModel("0"), strategy="single")
        await feedback(outcome.run_id, correct=False, answer=right)
    for asked, right in sums.items():
        prompt = await prompt_for(f"What is {asked}?")
        assert answers_in(prompt)[-1] == re.search("Its right answer: (.*)", prompt)[1] == right


async def test_a_later_answer_replaces_the_earlier_but_not_another_tasks(caplog):
    memory, row = Memory(), {"question": "The fee is too high", "team": "cards", "mood": "cross"}
    for column in ("team", "mood"):
        await memory.teach([row], columns={"answer": column})
    await memory.teach([row | {"team": "fees"}], columns={"answer": "team"})
    assert sorted(each.answer for each in await memory.entries()) == ["cross", "fees"]
    assert "it was 'cards'" in caplog.text
    how = {"labels": ["Cards", "Fees", "Loans"], "memory": memory, "strategy": "single"}
    assert answers_in(await prompt_for(row["question"], **how)) == ["Fees"]
    outcome = await solve(row["question"], models=ScriptedModel("Fees"), **how)
    await feedback(outcome.run_id, answer="Loans")
    assert sorted(each.answer for each in await memory.entries("example")) == ["Loans", "cross"]
    assert (await feedback(outcome.run_id, correct=False)).example  # the right answer stays
    assert (await feedback(outcome.run_id, correct=True)).withdrawn
    await feedback(outcome.run_id, correct=False)
    assert [each.answer for each in await memory.entries()] == ["cross"]


async def test_rows_that_disagree_are_both_kept_and_bad_rows_teach_nothing(caplog):
    memory = Memory()
    await memory.teach([{"question": "Hi", "answer": it} for it in ("a", "b", None)])
    assert len(await memory.entries()) == 2
    assert "different answers" in caplog.text
    assert "no answer (1)" in caplog.text
    for rows, why in [
        (["Hi"], "has an answer"),
        ([{"question": "A", "answer": "b"}, {}], "no question"),
    ]:
        with pytest.raises(UsageError, match=why):
            await memory.teach(rows)
    assert len(await memory.entries()) == 2


async def test_an_example_of_another_task_says_so_and_an_unlike_one_stays_out():
    await Memory().teach(
        [{"text": "good morning", "answer": "bonjour"}], prompt="In French: {text}"
    )
    assert "asked as: In French" in await prompt_for("good morning", prompt="In German: {text}")
    assert await prompt_for("How deep is the sea?") == "How deep is the sea?"


async def test_examples_crowd_out_no_note():
    memory = Memory()
    await memory.add([{"title": "Fees", "text": "A card fee is refunded within a week."}])
    await memory.teach(
        [{"question": f"Is card fee {n} refunded?", "answer": "yes"} for n in range(50)]
    )
    assert "within a week" in await prompt_for("Is a card fee refunded?")


@pytest.mark.parametrize("memory", ["frozen", "separate"])
async def test_a_question_under_test_never_sees_itself_or_its_duplicate(memory):
    copies = ["My card is wrong", "my CARD is wrong!", "Subject: help\nMy card is wrong"]
    await Memory().teach([{"question": it, "answer": "SECRET"} for it in copies])
    await Memory().teach([{"question": "The card was wrong twice", "answer": "other"}])
    model = ScriptedModel(lambda it: "SECRET" if "FAULT" in it.prompt else "unknown")
    outcome = await solve(copies[0], prompt=TEMPLATE, models=model, strategy="single")
    await feedback(outcome.run_id, correct=False, answer="SECRET")
    model.requests.clear()
    how = {"prompt": TEMPLATE, "models": model, "memory": memory, "repeats": 2, "baselines": False}
    rows = [{"text": copies[0], "answer": "SECRET"}]
    await compare(rows, ["repair"], verifier=lambda it: (it == "SECRET", "FAULT"), **how)
    asked = [each.prompt for each in model.requests if not each.schema]
    assert not any("SECRET" in each for each in asked)
    assert ("Answer: other" in asked[0]) == (memory == "frozen")


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("a: one two\nb: three", "b: three\na: one two", True),
        ("退货要多久才能到账", "请问，退货要多久才能到账？", True),
        ("Charged twice", "subject: Charged twice\nbody: Please help", True),
        ("Charged twice", "Which team should have it? Charged twice", True),
        ("lost card", "I found my lost card again", False),
        ("context: a long shared text\nq: who", "context: a long shared text\nq: when", False),
    ],
)
def test_what_counts_as_a_duplicate(first, second, same):
    assert is_duplicate(first, second) == is_duplicate(second, first) == same


async def test_a_policy_takes_its_examples_along_and_is_not_tuned_on_them():
    rows = [
        {"question": f"{it} trouble {n}", "answer": it}
        for it in ("card", "loan")
        for n in range(20)
    ]
    await (memory := Memory()).teach(rows[::10])
    model = ScriptedModel(lambda it: "card" if "case:\ncard" in it.prompt else "loan")
    how = {"models": model, "labels": ["card", "loan"], "samples": 1, "max_error": 0.2}
    found = await tune(rows, memory="frozen", examples=1, **how)
    assert (found.questions, "as examples (4)" in found.warnings[0]) == (36, True)
    found.policy.save("p.toml")
    await memory.clear()
    assert (await solve("loan again", policy="p.toml", models=model)).value == "loan"
    assert answers_in(model.requests[-1].prompt) == ["loan"]


async def test_nearest_answers_with_no_call_and_else_with_one():
    await Memory().teach(TICKETS, columns={"question": "text"})
    how = {"strategy": "nearest", "models": ScriptedModel("Ask me.")}
    near, far = [await solve(it, **how) for it in ("My loan is wrong again", "Is it raining?")]
    assert [(it.answer, it.usage.calls) for it in (near, far)] == [("team-loan", 0), ("Ask me.", 1)]


async def test_an_export_has_its_examples_and_says_that_it_is_newer():
    await Memory().teach(TICKETS, prompt=TEMPLATE)
    await Memory().export_to("all.jsonl")
    assert json.loads(Path("all.jsonl").read_text().splitlines()[0])["version"] == 2
    await (copy := Memory("copy")).import_from("all.jsonl")
    assert await copy.entries() == await Memory().entries()
    assert answers_in(await prompt_for("My app is wrong", copy))[-1] == "team-app"


def test_the_command_teaches_a_table(cli):
    Path("t.csv").write_text("text,team\nMy card is lost,cards\nA loan please,loans\n")
    words = "memory", "teach", "t.csv", "--column", "question=text", "--column", "answer=team"
    assert "Added 2 examples" in cli(*words).stderr
    assert "2 already there" in cli(*words).stderr
    assert "2 examples" in cli("memory", "status").stdout
    assert cli("memory", "teach", "t.csv").returncode == 2


@pytest.mark.embedded
@pytest.mark.usefixtures("transformers")
async def test_the_multilingual_embedder_finds_chinese_by_meaning(caplog):
    rows = [
        ("我的银行卡丢了", "cards"),
        ("我想申请房屋贷款", "loans"),
        ("如何修改登录密码", "login"),
    ]
    memory = Memory(embedder="multilingual")
    await memory.teach([{"question": text, "answer": team} for text, team in rows])
    for query in ("买房需要借钱", "I need a mortgage"):
        assert (await memory.search(query, stages=["vector"]))[0].text.endswith("loans")
    await Memory(embedder="auto").search("mortgage")
    assert "has vectors from" in caplog.text


async def test_tuning_leaves_out_rows_that_were_taught_with_more_columns_or_fewer():
    rows = [
        {"subject": f"Case {n}", "body": f"Text {n}", "shop": "A", "answer": "x"} for n in range(9)
    ]
    await Memory().teach(rows[:2], prompt="{subject} {body} {shop}")
    await Memory().teach(rows[2:5], prompt="{subject}")
    how = {"models": ScriptedModel("x"), "memory": "frozen", "prompt": "{subject} {shop}"}
    assert (await tune(rows, **how)).questions == 4


async def test_examples_of_two_tasks_with_the_same_labels_are_told_apart():
    row, how = (
        {"text": "The server is down", "urgent": "yes", "spam": "no"},
        {"labels": ["yes", "no"]},
    )
    for task in ("urgent", "spam"):
        await Memory().teach([row], prompt=f"{task}? {{text}}", columns={"answer": task})
        await Memory("bare").teach([row], columns={"question": "text", "answer": task})
    assert answers_in(await prompt_for(row["text"], prompt="spam? {text}", **how)) == ["no"]
    assert "for: spam)\nAnswer: no" in await prompt_for(row["text"], Memory("bare"), **how)


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
async def test_an_import_keeps_the_later_of_two_answers(order):
    for answer in ("old", "new"):
        await Memory().teach([{"question": "Reset my card", "answer": answer}])
        await Memory().export_to(answer)
    for each in order:
        await Memory("copy").import_from(each)
    assert [each.answer for each in await Memory("copy").entries()] == ["new"]


async def test_teaching_a_new_answer_takes_back_the_lesson_of_the_old():
    outcome = await solve("Reset my card", models=ScriptedModel("cards"), strategy="single")
    await feedback(outcome.run_id, correct=False, answer="payments")
    await Memory().teach([{"question": "Reset my card", "answer": "login"}])
    assert "payments" not in await prompt_for("Reset my card")


async def test_nearest_gives_no_other_rows_record_and_is_known_to_be_free():
    await Memory().teach([{"question": "Ann, 31, Paris", "answer": {"age": 31}}])
    how = {"models": ScriptedModel('{"age": 45}'), "schema": {"type": "object"}}
    assert (await solve("Bob, 45, Rome", strategy="nearest", **how)).value == {"age": 45}
    await Memory().teach(TICKETS, columns={"question": "text"})
    rows = [{"question": f"Problem with {it}", "answer": f"team-{it}"} for it in ("loan", "card")]
    how = {"models": how["models"], "labels": [each["answer"] for each in TICKETS]}
    assert (await compare(rows, ["single", "nearest"], **how)).advice.startswith("Use nearest")
