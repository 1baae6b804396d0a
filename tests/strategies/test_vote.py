import json
import math

import pytest

import assay
from assay import Reply, Tokens, solve, tool, verifiers
from assay.testing import ScriptedModel


def voting(replies, strategy="vote", question="q", kind="math", **options):
    return solve(question, strategy=strategy, kind=kind, models=ScriptedModel(replies), **options)


async def test_three_spellings_of_one_answer_end_the_vote():
    outcome = await voting(["Answer: 1/2", "So it is 0.5", r"$\frac{1}{2}$"])
    assert (outcome.short_answer, outcome.stop_reason, outcome.usage.calls) == ("1/2", "agreed", 3)
    assert (outcome.confidence, outcome.calibrated, outcome.confidence_source) == (
        1,
        False,
        "entropy",
    )


async def test_disagreement_draws_only_what_could_end_it_and_lowers_the_confidence():
    outcome = await voting([f"Answer: {each}" for each in "12222"])
    assert (outcome.short_answer, outcome.usage.calls) == ("2", 5)
    assert outcome.details["clusters"] == [{"answer": "2", "votes": 4}, {"answer": "1", "votes": 1}]
    assert outcome.confidence == pytest.approx(0.8**0.8 * 0.2**0.2)


async def test_an_empty_or_cut_off_reply_is_no_vote():
    cut = Reply("Answer: 9", Tokens(1, 1), "length")
    outcome = await voting([cut, cut, cut, " ", "Answer:", "Answer: 4"], "vote:n=6,stop=fixed")
    assert outcome.details["clusters"] == [{"answer": "4", "votes": 1}]
    assert (outcome.short_answer, outcome.confidence) == ("4", None)


async def test_in_a_sum_a_reply_with_no_number_is_no_vote():
    outcome = await voting(["I cannot say.", "I cannot say.", "It is 4."], "vote:n=3,stop=fixed")
    assert outcome.short_answer == "4"


async def test_a_tie_goes_to_the_shorter_reply():
    outcome = await voting(["Long thought. Answer: 1", "Answer: 2"], "vote:n=2")
    assert (outcome.short_answer, outcome.confidence) == ("2", pytest.approx(0.5))


async def test_it_gives_up_when_nothing_agrees():
    outcome = await voting([f"Answer: {number}" for number in range(24)])
    assert (outcome.stop_reason, outcome.usage.calls) == ("scattered", 8)


async def test_a_roster_takes_turns_and_each_sample_has_its_own_seed():
    models = [ScriptedModel("Answer: 1", name=name) for name in "ab"]
    outcome = await solve("q", strategy="vote:stop=fixed,n=5", models=models, seed=1)
    assert [each.model for each in outcome.history] == list("ababa")
    assert len({request.seed for model in models for request in model.requests}) == 5


async def test_an_answer_that_fails_the_verifier_cannot_win():
    replies = ["Answer: 1"] * 3 + ["Answer: 2"]
    outcome = await voting(replies, "vote:n=4", verifier=lambda text: "2" in text)
    assert (outcome.short_answer, outcome.status) == ("2", "verified")


async def test_records_agree_whatever_the_order_of_their_keys():
    replies = ['{"a": 1, "b": 2}', '{"b": 2, "a": 1}', '{"a":1,"b":2}']
    outcome = await voting(replies, kind="general", verifier=verifiers.schema({"type": "object"}))
    assert (json.loads(outcome.answer), outcome.confidence) == ({"a": 1, "b": 2}, 1)


def judge_by(word):
    """Two answers entail each other if both hold the word."""

    def reply(request):
        return json.dumps({"verdict": "implies" if request.prompt.count(word) == 2 else "neither"})

    return ScriptedModel(reply, name="judge")


async def test_the_judge_compares_sentences_and_short_answers_only_on_request():
    sentences = ["It is the city of Paris, I think.", "Most would say that it is Paris.", "Lyon"]
    options = {"strategy": "vote:n=3,stop=fixed", "kind": "general", "judge": judge_by("Paris")}

    async def votes(replies, **more):
        outcome = await voting(replies, **options, **more)
        return [each["votes"] for each in outcome.details["clusters"]], outcome.usage.calls

    assert await votes(sentences) == ([2, 1], 6)
    assert await votes(sentences, entailment="none") == ([1, 1, 1], 3)
    assert await votes(["Paris", "Paris, France", "Lyon"]) == ([1, 1, 1], 3)
    assert await votes(["Paris", "Paris, France", "Lyon"], entailment="judge") == ([2, 1], 6)


@pytest.mark.parametrize(
    ("answer", "expected"), [("1", 0.75**0.75 * 0.25**0.25), ("2", 0.25), ("3", 0)]
)
async def test_any_strategy_can_have_a_confidence_which_is_in_its_own_answer(answer, expected):
    replies = [f"Answer: {each}" for each in answer + "1112"]
    outcome = await voting(replies, "single", confidence=4)
    assert (outcome.short_answer, outcome.confidence) == (answer, pytest.approx(expected))
    assert outcome.details["entropy"] == pytest.approx(
        -0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    )


async def test_a_confidence_repeats_no_side_effect_and_survives_the_budget(caplog):
    model = ScriptedModel("Answer: 1")
    tools = [tool(name="pay")(lambda: 0), tool(name="look", effect="read")(lambda: 0)]
    outcome = await solve("q", models=model, tools=tools, confidence=True, budget_calls=3)
    assert [len(request.tools) for request in model.requests] == [2, 1, 1]
    assert (outcome.stop_reason, outcome.confidence) == ("answered", 1)
    assert "rests on 2 samples" in caplog.text


async def test_a_roster_of_one_model_under_two_names_gets_a_warning(server, caplog):
    endpoints = {"lab": assay.Endpoint(url=server.url)}
    await solve("q", strategy="vote", models=["openai:a", "lab:b"], endpoints=endpoints)
    assert not caplog.records
    await solve("q", strategy="vote", models=["openai:a", "lab:a"], endpoints=endpoints)
    assert "openai:a, lab:a names the same model" in caplog.text


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("general", "Answer:\n```sql\nselect {}\n```"),
        ("general", "**Answer:**\n- Paris\n- Town {}"),
        ("general", "Answer: The steps are:\n1. Take {}."),
        ("general", "```python\nx = {}\nprint('Answer:', x)\n```"),
        ("math", r"So $\boxed{{{}}}$ and $\boxed{{3}}$."),
        ("math", "**{}** is 17% of 240."),
        ("math", "### Final Answer\n\n**{}** apples (after 3 days)"),
    ],
)
async def test_replies_are_compared_by_all_of_their_answer(kind, reply):
    replies = [reply.format(number) for number in (1, 2, 1)]
    outcome = await voting(replies, "vote:n=3,stop=fixed", kind=kind, entailment="none")
    assert [each["votes"] for each in outcome.details["clusters"]] == [2, 1]


@pytest.mark.parametrize(
    "refusal", ["I'm sorry, I can't help.", "I cannot solve problem 3.", "抱歉"]
)
@pytest.mark.parametrize("kind", ["general", "math"])
async def test_a_refusal_is_no_vote(kind, refusal):
    outcome = await voting([refusal, refusal, "Answer: 4"], "vote:n=3,stop=fixed", kind=kind)
    assert outcome.short_answer == "4"
