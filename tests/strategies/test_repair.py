from pathlib import Path

import pytest

import assay
from assay import Reply, Verdict, create_repair_engine, solve
from assay.testing import ScriptedModel


def is_42(answer):
    return answer == "42", f"{answer} is off"


async def test_it_stops_at_the_first_pass_having_shown_every_failure():
    model = ScriptedModel(["40", "41", "```\n42\n```", "never asked"])
    outcome = await solve("6 x {7}?", verifier=is_42, models=[model])
    assert (outcome.status, outcome.answer, outcome.stop_reason) == ("verified", "42", "passed")
    assert [each.action for each in outcome.history] == ["answer", "revise", "revise"]
    assert all(part in model.requests[2].prompt for part in ("6 x {7}?", "40 is off", "41 is off"))
    assert outcome.usage.calls == 3


@pytest.mark.parametrize(
    ("replies", "check"),
    [
        (["wrong one", "wrong  one\n"], lambda a: (a == "42", repr(a))),
        (
            ["wrong one", "wrong two"],
            lambda a: (a == "42", f"<x at 0x{len(a)}f> took 0.{ord(a[-1])}s"),
        ),
    ],
    ids=["same answer", "same failure"],
)
async def test_when_stuck_it_starts_afresh(replies, check):
    model = ScriptedModel([*replies, "42"])
    outcome = await solve("q", verifier=check, models=[model])
    assert outcome.history[-1].action == "restart"
    assert "wrong" not in model.requests[2].prompt
    assert model.requests[2].temperature > 0


async def test_a_bare_false_is_not_the_same_failure():
    outcome = await solve("q", verifier=lambda _: False, models=[ScriptedModel(list("abcde"))])
    assert "restart" not in [each.action for each in outcome.history]


async def test_fresh_starts_differ_from_each_other():
    model = ScriptedModel("41")
    await solve("q", verifier=is_42, models=[model], seed=3)
    fresh = model.requests[2:]
    assert len({each.prompt for each in fresh}) == len({each.seed for each in fresh}) == 3


async def test_it_rotates_through_the_models_and_returns_the_best():
    models = [ScriptedModel(["2", "7", "1"], name="a"), ScriptedModel(["8", "3"], name="b")]
    outcome = await solve("q", verifier=lambda a: Verdict(False, a, int(a) / 10), models=models)
    assert [each.model for each in outcome.history] == list("ababa")
    assert (outcome.status, outcome.answer, outcome.stop_reason) == ("failed", "8", "max_attempts")


async def test_long_feedback_keeps_its_error():
    noise = "".join(f"line {number}\n" for number in range(20_000))
    model = ScriptedModel(["1", "2"])
    await solve(
        "q",
        strategy="repair:max_attempts=2",
        verifier=lambda _: (False, f"{noise}ValueError: the real cause\n{noise}"),
        models=[model],
    )
    assert "ValueError: the real cause" in model.requests[1].prompt
    assert len(model.requests[1].prompt) < 4000


async def test_a_cut_off_reply_is_neither_an_answer_nor_a_wrong_one():
    model = ScriptedModel([Reply("42", finish="length"), "42"])
    first, second = (await solve("q", verifier=is_42, models=[model])).history
    assert (first.verdict, "cut off" in first.error, second.verdict.passed) == (None, True, True)


async def test_with_no_answer_at_all_it_raises():
    with pytest.raises(assay.EmptyReply):
        await solve("q", verifier=is_42, models=[ScriptedModel("")])


async def test_out_of_budget_it_returns_its_best_and_can_be_resumed():
    options = {"verifier": is_42, "models": [ScriptedModel(["40", "41", "42"])]}
    short = await solve("q", budget_calls=2, **options)
    assert (short.status, short.answer, short.stop_reason) == ("failed", "40", "budget")
    whole = await solve("q", budget_calls=3, resume_run_id=short.run_id, **options)
    assert (whole.status, whole.usage.calls) == ("verified", 3)


async def test_a_provider_that_fails_midway_does_not_lose_the_answer(caplog):
    model = ScriptedModel(["41", assay.ProviderError("no credit")])
    outcome = await solve("q", verifier=is_42, models=[model])
    assert (outcome.answer, outcome.stop_reason) == ("41", "provider_error")
    assert "no credit" in caplog.text


async def test_the_engine():
    model = ScriptedModel(["41", "42"])
    result = await create_repair_engine("q", is_42, models=[model], solution_format="Digits.").run()
    assert (result["final_answer"], result["passed"], result["attempts"]) == ("42", True, 2)
    assert result["history"][0] == {
        "attempt": 1,
        "passed": False,
        "model": "scripted",
        "answer": "41",
        "feedback": "41 is off",
    }
    assert all(request.prompt.endswith("Digits.") for request in model.requests)
    with pytest.raises(assay.UsageError, match="not both"):
        create_repair_engine("q", is_42, model_config="openai:a", models=["openai:b"])


async def test_a_model_that_rejects_the_question_loses_its_turns():
    broken = ScriptedModel(lambda _: assay.RequestError("invalid model"), name="broken")
    outcome = await solve("q", verifier=is_42, models=[broken, ScriptedModel(["1", "2", "42"])])
    assert (outcome.status, len(broken.requests)) == ("verified", 1)
    with pytest.raises(assay.RequestError):
        await solve("q", verifier=is_42, models=[broken])
    assert len(broken.requests) == 2


async def test_a_fresh_start_drops_the_code_and_keeps_what_the_tests_showed():
    Path("test_it.py").write_text("from solution import f\n\ndef test_f():\n    assert f(2) == 4\n")
    crashes, odd = "def f(n):\n    return n / 0", "def f(n):\n    return n + 1"
    model = ScriptedModel([crashes, crashes, odd, "def f(n):\n    return n * 2"])
    check = assay.verifiers.pytest_file("test_it.py")
    outcome = await solve("Write f.", verifier=check, models=model)
    assert [each.action for each in outcome.history] == ["answer", "revise", "restart", "revise"]
    for prompt in (each.prompt for each in model.requests[2:]):
        assert (prompt.count("ZeroDivisionError: division"), "f(2) == 4" in prompt) == (1, True)
        assert "n / 0" not in prompt


async def test_the_tests_can_be_shown_from_the_start_but_never_hidden_ones():
    model, how = ScriptedModel("def f(): return 1"), {"baselines": False, "resume_run_id": None}
    rows = [{"question": "Write f.", "tests": "assert f() > 0", "hidden_tests": "assert f() < 99"}]
    for shown in (False, True):
        found = await assay.compare(rows, ["repair"], models=model, show_tests=shown, **how)
        how["resume_run_id"] = found.run_id
        assert ("f() > 0" in model.requests[-1].prompt) == shown
    assert "99" not in repr(model.requests)
    with pytest.raises(assay.UsageError, match="needs a file of tests"):
        await solve("q", verifier=is_42, models=model, show_tests=True)
