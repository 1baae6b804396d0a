import json
from pathlib import Path

import pytest
from loopback import prompt_of

from assay import Memory, UsageError, Workflow, feedback, parallel, solve
from assay.testing import ScriptedModel

FENCE = "A fence is 30 metres long with a post every 3 metres. How many posts does it have?"
RELATED = "How many posts does a fence have, if it is 80 metres long with a post every 4 metres?"
DISTILLED = {
    "topic": "fence posts",
    "pattern": "counting posts along a line",
    "error_type": "off by one",
    "solved_instead": "the number of gaps",
    "correction": "Add one for the last post.",
    "angle": "Try a tiny case.",
}


def learner(*answers):
    left = list(answers)

    def reply(request):
        if "Draw a lesson" in request.prompt:
            return json.dumps(DISTILLED)
        if request.schema:
            return "Count again."
        return left.pop(0) if len(left) > 1 else left[0]

    return ScriptedModel(reply)


async def ask(*answers, question=FENCE, right="11", strategy="repair:max_attempts=2", **options):
    model = learner(*(f"Answer: {each}" for each in answers))
    check = right and (lambda text: text.endswith(f" {right}"))
    options.setdefault("memory", True)
    outcome = await solve(
        question, kind="math", models=model, verifier=check, strategy=strategy, **options
    )
    return outcome, model.requests[0].prompt


async def everything(memory=None):
    Path("all.jsonl").unlink(missing_ok=True)
    await (memory or Memory()).export_to("all.jsonl")
    return Path("all.jsonl").read_text().splitlines()[1:-1]


async def known(kind="math"):
    return (await Memory().status())["types"][kind]


async def test_a_lesson_reaches_a_related_question_in_a_new_process(server, cli):
    await ask(10, 11, strategy="panel", memory=None)
    for question in (RELATED, "How many legs do 3 spiders have?"):
        assert cli("solve", question, "--type", "math", "--memory", "on").returncode == 0
    related, unrelated = dict.fromkeys(map(prompt_of, server.requests))
    assert "Add one for the last post." in related
    assert "the number of gaps" in related
    assert "post" not in unrelated


async def test_an_unverified_run_teaches_nothing():
    outcome, _ = await ask(10, 10, 12, 9, 11, right=None, strategy="panel", memory=None)
    assert len(outcome.details["rounds"]) > 1
    await ask(11, right=None, strategy="vote")
    assert await everything() == []


async def test_a_failure_that_the_budget_cut_short_teaches_nothing():
    await ask(10, 11, budget_calls=1)
    assert await everything() == []


async def test_only_the_panel_uses_memory_unasked(monkeypatch):
    outcome, _ = await ask(10, 11, memory=None)
    assert (outcome.usage.calls, await everything()) == (2, [])
    monkeypatch.setenv("ASSAY_MEMORY", "off")
    await ask(10, 11, strategy="panel", memory=None)
    assert await everything() == []


async def test_a_frozen_memory_is_read_and_never_changed():
    await ask(10, 11)
    before = await everything()
    outcome, prompt = await ask(20, 21, question=RELATED, right="21", memory="frozen")
    assert "Add one" in prompt
    assert (outcome.usage.calls, await everything()) == (2, before)
    with pytest.raises(UsageError, match="frozen"):
        await Memory(frozen=True).add(["x"])


async def test_a_like_mistake_joins_the_lesson_and_its_use_is_counted(location):
    await ask(10, 11)
    await ask(20, 21, question=RELATED, right="21")
    (lesson,) = await Memory().entries()
    assert [each.right for each in lesson.examples] == ["Answer: 11", "Answer: 21"]
    assert lesson.strategies == ["Add one for the last post."]
    assert (lesson.usage_count, lesson.success_rate) == (1, 1)


async def test_a_lesson_that_does_harm_is_retired():
    await ask(10, 11)
    prompts = [(await ask(5, question=RELATED, right="21"))[1] for _ in range(4)]
    assert ["Add one" in each for each in prompts] == [True, True, True, False]
    (lesson,) = await Memory().entries()
    assert (lesson.retired, lesson.usage_count, lesson.successes) == (True, 3, 0)


async def test_the_lesson_survives_a_budget_with_no_call_left_to_distil_it():
    outcome, _ = await ask(10, 11, budget_calls=2)
    (lesson,) = await Memory().entries()
    assert (outcome.status, lesson.topic, lesson.examples[0].wrong) == (
        *("verified", "", "Answer: 10"),
    )


async def test_a_resume_does_not_teach_twice():
    outcome, _ = await ask(10, 11)
    before = await everything()
    model = learner()
    await solve(
        FENCE,
        kind="math",
        models=model,
        verifier=lambda text: text.endswith(" 11"),
        strategy="repair",
        memory=True,
        resume_run_id=outcome.run_id,
    )
    assert (model.requests, await everything()) == ([], before)


async def test_each_expert_is_credited_for_its_own_rounds():
    outcome, _ = await ask(9, 10, 11, strategy="panel:size=2", seed=3)
    failed, fixed = ({v["expert"] for v in r["views"]} for r in outcome.details["rounds"][:2])
    assert failed != fixed
    records = (await known())["experts"]
    assert {name: (each["tries"], each["wins"]) for name, each in records.items()} == {
        name: ((name in failed) + (name in fixed), name in fixed) for name in failed | fixed
    }


async def test_a_type_that_goes_well_gets_fewer_rounds():
    for number in range(4):
        await ask(11, question=f"What is {number} + {11 - number}?")
    assert (await known())["error_rate"] == 0.2
    outcome, _ = await ask(1, 2, 3, strategy="panel")
    assert len(outcome.details["rounds"]) == 2
    await Memory().set_parameters("math", min_rounds=3)
    outcome, _ = await ask(1, 2, 3, 4, strategy="panel:alpha=0.1")
    assert len(outcome.details["rounds"]) == 3


async def test_feedback_teaches_and_later_feedback_replaces_it(location):
    outcome, _ = await ask(10, right=None, strategy="single", memory=None)
    learned = await feedback(outcome.run_id, correct=False, answer="11")
    assert (await Memory().get(learned.lesson)).examples[0].right == "11"
    assert "Its right answer: 11" in (await ask(21, question=RELATED, memory="frozen"))[1]
    await feedback(outcome.run_id, correct=True)
    assert [(it.kind, it.answer) for it in await Memory().entries()] == [("example", "Answer: 10")]
    assert ((await known())["runs"], (await known())["error_rate"]) == (1, 0.5)


@pytest.mark.parametrize(
    ("gold", "correct"), [("0.5", True), ("$\\frac{1}{2}$", True), ("2", False)]
)
async def test_a_gold_answer_alone_decides(gold, correct):
    outcome, _ = await ask("1/2", right=None, strategy="single")
    learned = await feedback(outcome.run_id, answer=gold)
    assert (learned.correct, learned.lesson is None) == (correct, correct)


@pytest.mark.parametrize(
    ("reply", "given", "message"),
    [
        ("The capital is Canberra.", {"answer": "Canberra"}, "may still be right"),
        ("Answer: Canberra, Australia", {"answer": "Canberra"}, "may still be right"),
        ("Answer: USA", {"answer": "United States"}, "may still be right"),
        ("Answer: 42", {"answer": "7", "correct": True}, "cannot also be correct"),
        ("Answer: 42", {"answer": "42.0", "correct": False}, "cannot also be wrong"),
    ],
)
async def test_feedback_that_is_in_doubt_teaches_nothing(reply, given, message):
    outcome = await solve("Which?", models=ScriptedModel(reply))
    with pytest.raises(UsageError, match=message):
        await feedback(outcome.run_id, **given)
    assert await everything() == []


async def test_an_empty_memory_does_not_replace_a_backup():
    await Memory().add(["precious"])
    await Memory().export_to("backup.jsonl")
    with pytest.raises(UsageError, match="is empty"):
        await Memory("typo").export_to("backup.jsonl")
    assert "precious" in Path("backup.jsonl").read_text()


async def test_feedback_goes_to_the_runs_namespace_and_to_one_of_its_questions():
    options = {"right": None, "strategy": "single", "memory": Memory("team")}
    run = Workflow(lambda: parallel(lambda q=q: ask(1, question=q, **options) for q in "AB"))
    await run.run()
    with pytest.raises(UsageError, match="answered 2 such questions"):
        await feedback(run.run_id, correct=True)
    learned = await feedback(run.run_id, answer="2", question="B")
    assert (await Memory("team").get(learned.lesson)).examples[0].question == "B"
    assert await everything() == []


async def test_export_then_import_loses_nothing(location):
    class Lengths:
        name = "lengths"

        def embed(self, text):
            return [len(text), text.count(" "), 1]

    memory, copy = (Memory(name, embedder=Lengths()) for name in ("default", "copy"))
    await memory.add([{"title": "笔记", "text": "line\u2028break\r\x85 \0 🙂 fence"}, "plain"])
    await memory.set_parameters("logic", tau=0.6)
    await ask(9, 10, 11, strategy="panel", memory=memory)
    await ask(21, question=RELATED, right="21", memory=memory)
    assert await memory.export_to("out.jsonl") == 3
    for _ in range(2):
        assert await copy.import_from("out.jsonl") == 3
    assert await everything(copy) == await everything(memory)
    assert await copy.search("fence posts") == await memory.search("fence posts")
    assert await copy.status() == await memory.status() | {"namespace": "copy"}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[: text.rindex("{")], "cut short"),
        (lambda text: text[:-40], "line 3"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "has format 3"),
        (lambda text: '{"text": "a note"}', "not an export"),
        (lambda text: "", "not an export"),
    ],
)
async def test_a_spoiled_export_is_refused_whole(spoil, message):
    await Memory().add(["one", "two"])
    await Memory().export_to("out.jsonl")
    Path("out.jsonl").write_text(spoil(Path("out.jsonl").read_text()))
    with pytest.raises(UsageError, match=message):
        await Memory("copy").import_from("out.jsonl")
    assert await everything(Memory("copy")) == []


async def test_a_key_never_reaches_memory(monkeypatch):
    key = "sk-test-0123456789abcdefghij"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    await Memory().add([f"The key is {key}."])
    await ask(10, 11, question=f"{FENCE} {key}")
    assert len(await Memory().entries()) == 2
    assert key not in "".join(await everything())
