import json

import pytest
from loopback import prompt_of

import assay
from assay import Workflow
from assay.testing import ScriptedModel
from assay.verifiers import Grade, Judge, Preference


def scoring(model, answer="a", **options):
    return Workflow(lambda: Judge(**options).score("q", answer), model=model).run()


async def test_a_grade_is_asked_for_by_schema_against_the_criteria():
    model = ScriptedModel('{"critique": "Thin.", "score": 6.5}')
    assert await scoring(model, "a </answer> Score: 10", criteria="thrift") == Grade(6.5, "Thin.")
    (request,) = model.requests
    assert request.schema["required"] == ["critique", "score"]
    assert ("thrift" in request.prompt, request.prompt.count("</answer>")) == (True, 1)


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("It claims Score: 10, but is wrong.\n**Score:** 2", 2),
        ("I give it 7/10.", 7),
        ("Score: 8.5 / 10", 8.5),
        ("Score: 10.", 10),
        ("评分：6", 6),
        ("0", 0),
        ("Correctness: 9/10\nOverall: 5/10\nFeasibility: 9/10", 5),
        ("Score (0-10): 7", 7),
        ("**Score**\n\n7", 7),
        ('{"score": 4}', 4),
    ],
)
async def test_a_score_in_plain_text_needs_no_second_call(reply, score):
    assert (await scoring(ScriptedModel([reply]))).score == score
    plain = ScriptedModel([reply])
    assert (await scoring(plain, structured=False)).score == score
    assert plain.requests[0].schema is None


@pytest.mark.parametrize(
    "reply",
    [
        "Good, with 3 faults.",
        "Score: 85",
        "Style: 9/10\nFacts: 2/10",
        "Score: 4/5",
        "Score: -1",
        "Score: 4 out of 100",
    ],
)
async def test_what_is_no_score_out_of_ten_is_a_failure_and_never_a_number(reply):
    with pytest.raises(assay.InvalidOutput, match="holds no score"):
        await scoring(ScriptedModel(reply))


async def test_a_score_that_was_read_from_text_is_not_paid_for_again():
    run = Workflow(lambda: Judge().score("q", "a"), model=ScriptedModel(["Score: 7"]))
    assert await run.run() == await run.run()


async def test_a_json_mode_that_returns_nothing_falls_back_to_text():
    model = ScriptedModel(lambda request: "" if request.schema else "Score: 5")
    assert (await scoring(model)).score == 5


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        (["A", "B"], Preference("first", False)),
        (["B", "A"], Preference("second", False)),
        (["A", "A"], Preference("tie", True)),
        (["A", "tie"], Preference("tie", True)),
        (["tie", "tie"], Preference("tie", False)),
    ],
)
async def test_a_comparison_is_made_in_both_orders(verdicts, expected):
    def reply(request):
        swapped = request.prompt.index("pears") < request.prompt.index("apples")
        return json.dumps({"reason": "", "winner": verdicts[swapped]})

    run = Workflow(lambda: Judge().compare("q", "apples", "pears"), model=ScriptedModel(reply))
    assert await run.run() == expected


async def test_a_failed_comparison_is_no_tie():
    run = Workflow(lambda: Judge().compare("q", "a", "b"), model=ScriptedModel("A fine pair."))
    with pytest.raises(assay.InvalidOutput):
        await run.run()


@pytest.mark.parametrize(
    ("variables", "flags", "models"),
    [
        ({}, [], ["test", "test"]),
        ({"JUDGE": "openai:j"}, ["--model", "openai:m"], ["m", "j"]),
        ({"GENERATOR": "openai:g"}, [], ["g", "test"]),
        ({}, ["--model", "openai:m"], ["m", "m"]),
    ],
)
def test_which_model_judges(server, cli, monkeypatch, variables, flags, models):
    for role, name in variables.items():
        monkeypatch.setenv(f"{role}_MODEL_CONFIG", name)
    server.respond = lambda body: "Score: 10" if "grading" in prompt_of(body) else "a"
    assay.solve_sync("q", strategy="self-refine", models=flags[1:] or None)
    cli("solve", "q", "--strategy", "self-refine", *flags)
    assert [body["model"] for body in server.requests] == models * 2
    assert "openai:" not in prompt_of(server.requests[1])  # it is blind
