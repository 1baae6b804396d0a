"""The strategies that pick or revise by a score: best-of, self-refine, dialectic and tree."""

import json

import pytest
from oracle import answer_in, grade, numbering

import assay
from assay import Workflow, solve
from assay.testing import ScriptedModel


def actions(outcome):
    return " ".join(each.action for each in outcome.history)


async def test_best_of_stops_at_the_first_pass():
    outcome = await solve("q", strategy="best-of", models=numbering(), verifier=lambda a: a == "m2")
    assert (outcome.answer, outcome.stop_reason, outcome.usage.calls) == ("m2", "passed", 2)


async def test_best_of_takes_the_scorers_best_and_says_when_it_gave_no_score(caplog):
    scores = {"m1": -5, "m2": float("nan"), "m3": -1}
    outcome = await solve(
        "q", strategy="best-of:n=4", models=numbering(), scorer=lambda a: scores[a]
    )
    assert (outcome.answer, outcome.usage.calls) == ("m3", 4)
    assert [each.score for each in outcome.history] == [-5, None, -1, None]
    assert "KeyError: 'm4'" in caplog.text


async def test_best_of_has_each_different_answer_judged_once():
    judge = ScriptedModel(lambda request: grade({"a": 4, "b": 8}[answer_in(request)]), name="j")
    outcome = await solve("q", strategy="best-of:n=3", models=ScriptedModel([*"aba"]), judge=judge)
    assert (outcome.answer, outcome.status, len(judge.requests)) == ("b", "answered", 2)


async def test_in_pairs_a_challenger_must_win_in_both_orders():
    def prefer(request):
        first = request.prompt.partition("<answer_A>\n")[2][:2]
        winner = "B" if "m2" not in request.prompt or first != "m2" else "A"
        return json.dumps({"reason": "", "winner": "B" if "m3" in request.prompt else winner})

    judge = ScriptedModel(prefer, name="j")
    outcome = await solve(
        "q", strategy="best-of:n=3,judging=pairs", models=numbering(), judge=judge
    )
    assert (outcome.answer, len(judge.requests)) == ("m2", 4)


@pytest.mark.parametrize(
    ("scores", "answer", "reason"),
    [
        ([9], "m1", "good_enough"),
        ([4, 6, 8], "m3", "max_attempts"),
        ([4, 6, 5], "m2", "no_improvement"),
        ([6, 6], "m1", "no_improvement"),
        ([6, "?", "?"], "m1", "judge_failed"),
    ],
)
async def test_self_refine_keeps_the_standing_answer_until_one_scores_higher(
    scores, answer, reason
):
    outcome = await solve("q", strategy="self-refine", models=(model := numbering(scores=scores)))
    assert (outcome.answer, outcome.stop_reason) == (answer, reason)
    assert all("m1" in each.prompt and "Vague." in each.prompt for each in model.requests[2:3])


async def test_the_dialectic_stops_when_a_synthesis_is_no_better():
    model, judge = numbering(), numbering("j", [5, 7, 6])
    engine = assay.create_dialectic_engine("q", "thrift", 5, 2, model, judge)
    result = await engine.run()
    assert (result["final_answer"], result["score"], result["rounds"]) == ("m5", 7, 2)
    assert [(each["role"], each["round"], each["score"]) for each in result["history"]] == [
        ("thesis", 0, 5),
        ("tension", 0, None),
        *[("antithesis", 1, None)] * 2,
        ("synthesis", 1, 7),
        *[("antithesis", 2, None)] * 2,
        ("synthesis", 2, 6),
    ]
    last = model.requests[-1].prompt
    assert [text in last for text in ("m1", "m2", "m5", "m6", "m7")] == [False, *[True] * 4]
    assert all(words in last for words in ("Decision", "Triggers", "each side", "figure"))
    assert all("thrift" in each.prompt for each in [*judge.requests, model.requests[0]])


@pytest.mark.parametrize(
    "said",
    [
        "NONE",
        "None.",
        "There is no real tension.",
        "It is a fact. NONE",
        "Here there is one right answer.",
        "无",
    ],
)
async def test_with_no_tension_the_thesis_is_the_answer(said):
    outcome = await solve("q", strategy="dialectic", models=numbering(scores=[5], pull=said))
    assert (outcome.answer, outcome.stop_reason, outcome.details["rounds"]) == (
        "m1",
        "no_tension",
        0,
    )


async def test_a_tension_that_starts_with_none_is_still_one_and_rounds_are_capped():
    model = numbering(scores=[1, 2, 3], pull="None of the cheap options is safe.")
    outcome = await solve(
        "q", strategy="dialectic:max_rounds=2", models=[model, numbering("other")]
    )
    assert (outcome.stop_reason, outcome.details["rounds"]) == ("max_rounds", 2)
    assert {each.model for each in outcome.history if each.action == "antithesis"} == {"other"}


def tree_model(scores):
    """Thoughts are named by what was asked for, and scored by name."""

    def reply(request):
        prompt = request.prompt
        if name := answer_in(request):
            return grade(scores.get(name, 0))
        parent = prompt.rpartition("A thought:\n")[2].partition("\n")[0]
        if "A critique" in prompt or "final answer" in prompt:
            return f"{parent}+" if "A critique" in prompt else f"final from {parent}"
        words = ("details", "test", "simplify", "direct", "careful", "unusual")
        word = next(word for word in words if word in prompt)
        return f"{parent}/{word}" if "A thought:" in prompt else word

    return ScriptedModel(reply)


async def test_the_tree_refines_prunes_and_follows_the_best_path():
    scores = {"direct": 7, "careful": 2, "careful+": 8, "unusual": 3, "careful+/test": 9}
    engine = assay.create_engine("q", beam_width=1, max_gan_rounds=1)
    result = await Workflow(engine.run, model=tree_model(scores)).run()
    assert result["final_answer"] == "final from careful+/test"
    assert result["best_path"] == ["root", "root.2", "root.2.2"]
    nodes = result["thought_tree"]
    assert [name for name, node in nodes.items() if node["kept"]] == result["best_path"]
    assert nodes["root.3"] == {
        "parent": "root",
        "depth": 1,
        "text": "unusual",
        "score": 3,
        "kept": False,
    }
    assert result["stats"] == {
        "thoughts": 6,
        "pruned": 4,
        "refinements": 4,
        "failures": 0,
        "depth": 2,
    }


async def test_a_tree_with_no_good_thought_goes_no_deeper_and_still_answers():
    outcome = await solve("q", strategy="tree:max_gan_rounds=0", models=tree_model({"unusual": 1}))
    assert (outcome.answer, outcome.stop_reason) == ("final from unusual", "pruned")
    assert actions(outcome) == "thought thought thought synthesize"


@pytest.mark.parametrize("name", ["best-of", "self-refine", "dialectic", "ensemble", "tree"])
async def test_a_judge_that_never_gives_a_score_is_the_stated_reason(name):
    outcome = await solve("q", strategy=name, models=numbering(), judge=ScriptedModel("Hm."))
    assert outcome.stop_reason == "judge_failed"
