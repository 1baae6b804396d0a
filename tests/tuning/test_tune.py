import tomllib
from collections import Counter
from pathlib import Path

import pytest
from quiz import knowing, number_in, questions

from assay import (
    Memory,
    Policy,
    ProviderError,
    Question,
    RequestError,
    UsageError,
    Workflow,
    compare,
    feedback,
    solve,
    tune,
    verifiers,
)
from assay.testing import ScriptedModel

QUICK = {"kind": "math", "max_error": 0.2, "samples": 3, "seed": 1}
TUNED = []


def pair():
    return knowing("cheap", lambda n: n % 2), knowing("dear", lambda n: n % 10, price=30)


async def tuned(model):
    return (await tune(questions(50), models=model, **QUICK | {"max_error": 0.1})).policy


@pytest.fixture
async def saved():
    """A policy's file, and its model, which knows three questions in four."""
    model = knowing("m", lambda n: n % 4)
    (await tuned(model)).save("p.toml")
    return model


@pytest.fixture
async def copied():
    """The same, tuned only once, for tests that do not need the run that tuned it."""
    if not TUNED:
        TUNED.append(await tuned(knowing("m", lambda n: n % 4)))
    TUNED[0].save("p.toml")
    return knowing("m", lambda n: n % 4)


async def test_easy_questions_go_to_the_cheap_model_and_hopeless_ones_are_declined():
    cheap, dear = pair()
    found = await tune(questions(100), models=[dear, cheap], **QUICK | {"max_error": 0.05})
    assert found.certified
    assert "at most 5% of those wrong, with 90% confidence" in found.summary
    assert str(found).splitlines()[-1] == found.summary == found.policy.promise
    assert (found.measured.questions, found.measured.wrong) == (75, 0)

    easy, hard, hopeless = [await solve(f"Item {n}?", policy=found.policy) for n in (501, 502, 510)]
    assert {each.model for each in easy.history} == {"cheap"}
    assert (easy.status, easy.short_answer, easy.calibrated) == ("answered", "501", True)
    assert (hard.status, hard.short_answer, hard.details["policy"]["stage"]) == (
        "answered",
        "502",
        2,
    )
    assert (hopeless.status, hopeless.stop_reason) == ("abstained", "unsure")
    assert hopeless.short_answer
    assert hopeless.confidence < 0.2 < 0.9 < easy.confidence

    compared = await compare(questions(4), policy=found.policy)
    assert {"one call, cheap", "one call, dear"} <= {each.name for each in compared.arms}


async def test_a_model_that_is_always_right_is_called_once():
    found = await tune(questions(40), models=[knowing("dear", price=9), knowing("cheap")], **QUICK)
    assert found.stages == ["one call to cheap; answer"]


async def test_other_goals_reuse_the_samples():
    models, how = pair(), QUICK | {"max_error": None}
    least = await tune(questions(100), models=models, min_accuracy=0.2, **how)
    assert (least.policy.models, least.measured.calls) == (["cheap"], 1)
    how |= {"models": models, "resume_run_id": least.run_id}
    most = await tune(questions(100), min_accuracy=0.75, **how)
    assert "at least 75%" in most.summary
    assert "dear" in most.policy.models
    small, large = [await tune(questions(100), mean_usd=usd, **how) for usd in (1e-4, 1e-2)]
    assert small.measured.usd <= 1e-4
    assert small.measured.accuracy < 0.7 < large.measured.accuracy
    assert large.to_dict()["policy"]["promise"]["min_accuracy"] < large.measured.accuracy
    assert "within that cost" in (await tune(questions(100), mean_tokens=1, **how)).summary
    assert all(max(Counter(it.prompt for it in each.requests).values()) == 3 for each in models)


async def test_too_few_questions_cost_nothing_and_repeats_do_not_count():
    found = await tune(questions(30) * 5, models=(model := knowing("m")))
    assert (found.certified, found.policy, model.requests) == (False, None, [])
    assert "it takes 55 different ones, and there are 30" in found.summary


async def test_a_confidently_wrong_model_gets_no_promise():
    found = await tune(questions(60), models=knowing("m", lambda n: n % 2, guesses=1), **QUICK)
    assert (found.certified, found.policy) == (False, None)
    assert (
        "confidently wrong. Where all 3 samples agree, 9 of 15 answers are wrong" in found.summary
    )


async def test_a_budget_is_kept_and_a_resume_pays_only_for_the_rest():
    model = knowing("m")
    first = await tune(questions(40), models=model, budget_calls=50, **QUICK)
    assert (first.certified, len(model.requests)) == (False, 50)
    assert "larger budget" in first.summary
    assert first.stopped
    second = await tune(questions(40), models=model, resume_run_id=first.run_id, **QUICK)
    assert (second.certified, len(model.requests), second.usage.calls) == (True, 120, 120)


async def test_a_small_budget_buys_fewer_samples_of_every_question():
    found = await tune(questions(40), models=knowing("m"), max_error=0.2, budget_calls=100)
    assert (found.certified, found.questions, found.usage.calls) == (True, 40, 80)
    assert "limits the samples to 2" in found.warnings[0]


async def test_failed_requests_are_reported_and_asked_again_on_a_resume():
    down = True

    def reply(request):
        n = number_in(request.prompt)
        return RequestError("Overloaded.") if down and n < 5 else f"Answer: {n}"

    model = ScriptedModel(reply, name="m")
    first = await tune(questions(40), models=model, **QUICK)
    assert "Failures in m (15)" in first.warnings[0]
    down = False
    second = await tune(questions(40), models=model, resume_run_id=first.run_id, **QUICK)
    assert (second.warnings, second.measured.coverage, len(model.requests)) == ([], 1, 135)
    with pytest.raises(ProviderError):
        await tune(questions(40), models=ScriptedModel(lambda _: ProviderError("No.")), **QUICK)


async def test_a_named_strategy_is_chosen_when_only_it_works(caplog):
    def reply(request):
        return f"Answer: {number_in(request.prompt) if 'failed' in request.prompt else 'unsure'}"

    how = {"models": ScriptedModel(reply), "verifier": lambda text: "unsure" not in text}
    found = await tune(questions(40), strategies=["repair:max_attempts=2"], **how, **QUICK)
    assert found.stages == ["repair:max_attempts=2 with scripted; answer"]
    found.policy.save("p.toml")
    outcome = await solve("Item 77?", policy="p.toml", **how)
    assert (outcome.status, outcome.short_answer, outcome.calibrated) == ("verified", "77", True)
    with pytest.raises(UsageError, match=r"void: the prompt repair\.revise has changed"):
        await solve("Item 77?", policy="p.toml", prompts={"repair.revise": "{question}"}, **how)
    with pytest.raises(UsageError, match="void: it was tuned with a check"):
        await solve("Item 77?", policy="p.toml", models=how["models"])
    with pytest.raises(UsageError, match="void: this check asks"):
        await solve("Item 77?", policy="p.toml", **how | {"verifier": verifiers.schema(int)})
    assert "is not the one" not in caplog.text
    await solve("Item 77?", policy="p.toml", **how | {"verifier": bool})
    assert "The check is not the one" in caplog.text


@pytest.mark.parametrize(
    ("data", "how", "message"),
    [
        (["No label?"] * 40, {}, "needs labels"),
        ([*questions(40), {"question": "No label?"}], {}, "Question 41: There is no answer"),
        ([*questions(40), Question("x", "1", verifier=bool)], {}, "has a check"),
        ([*questions(40), Question("Item 1?", "2")], {}, "Question 41 repeats .* Question 2"),
        (questions(40), {"strategies": [divmod]}, "function of one argument"),
        (questions(40), {"strategies": ["repair"]}, "needs a check"),
        (questions(40), {"samples": 41}, "at most 40"),
        (questions(40), {"mean_usd": 1}, "needs a price"),
    ],
)
async def test_what_cannot_be_tuned_is_refused_before_a_call(data, how, message):
    with pytest.raises(UsageError, match=message):
        await tune(data, models=ScriptedModel([]), **QUICK | how)


async def test_the_report_has_both_plots_and_keeps_text_as_text():
    found = await tune(questions(60), models=knowing("<b>", lambda n: n % 4), **QUICK)
    found.write_report("r.html")
    page = Path("r.html").read_text()
    assert (page.count("<svg"), "<b>" in page, "&lt;b&gt;" in page) == (2, False, True)
    assert [(each.right, each.confidence > 0.5) for each in found.calibration] == [
        (0, False),
        (1, True),
    ]
    assert found.curve[0].error == 0 < 0.1 < found.curve[-1].error


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"kind": "logic"}, "type math, not logic"),
        ({"instructions": "Be brief."}, "instructions is new"),
        ({"max_tokens": 99}, "max_tokens is new"),
        ({"prompts": {"format.math": "Guess."}}, "format.math has changed"),
        ({"memory": True}, "without memory"),
        ({"verifier": bool}, "without a check"),
        ({"tools": [number_in]}, "without the tool number_in"),
        ({"models": knowing("other")}, "Other models"),
    ],
)
async def test_a_change_voids_the_promise_before_a_call(copied, change, why):
    with pytest.raises(UsageError, match=why) as raised:
        await solve("Item 1?", policy="p.toml", **{"models": copied} | change)
    assert ("void" in str(raised.value), copied.requests) == (True, [])


async def test_an_edit_voids_the_promise_but_layout_does_not(saved, monkeypatch):
    file, text = Path("p.toml"), Path("p.toml").read_text()
    file.write_bytes(("\ufeff# Mine\n" + text.replace(" = ", "=")).replace("\n", "\r\n").encode())
    assert (await solve("Item 1?", policy=file, models=saved)).calibrated
    monkeypatch.setenv("ASSAY_DISABLE_THINKING", "1")
    with pytest.raises(UsageError, match="disable_thinking = false"):
        await solve("Item 1?", policy=file, models=saved)
    for old, new, why in [
        ("max_error = 0.1", "max_error = 0.01", "edited"),
        ("lead = 2", "lead = 1", "edited"),
        ("version = 1", "version = 2", "version 2"),
        ("lead = 2", "", "either samples and lead"),
        ("format =", "form =", "not a policy"),
    ]:
        file.write_text(text.replace(old, new))
        with pytest.raises(UsageError, match=why):
            Policy.load(file)
    file.write_text(text[: text.index("[promise]")] + text[text.index("[[stages]]") :])
    outcome = await solve("Item 1?", policy=file, models=saved, instructions="Be brief.")
    assert (outcome.status, outcome.calibrated) == ("answered", False)


def test_a_policy_of_version_1_opens():
    policy = Policy.load(Path(__file__).with_name("policy_1.toml"))
    assert (policy.models, policy.promise[:13]) == (["cheap", "dear"], "Answers about")


async def test_a_policy_that_is_cut_short_abstains_and_resumes(saved):
    cut = await solve("Item 1?", policy="p.toml", models=saved, budget_calls=1)
    assert (cut.status, cut.stop_reason, cut.short_answer) == ("abstained", "budget", "1")
    assert not cut.calibrated
    whole = await solve("Item 1?", policy="p.toml", models=saved, resume_run_id=cut.run_id)
    assert (whole.status, whole.usage.calls) == ("answered", 2)
    inside = await Workflow(lambda: solve("Item 1?", policy="p.toml", models=saved)).run()
    assert inside.calibrated


async def test_memory_is_a_snapshot_that_travels_with_the_policy(location, monkeypatch):
    model, memory = knowing("m"), Memory()
    await memory.add([{"title": "Item", "text": "Item numbers are whole."}])
    wrong = await solve(
        "Item 3?", models=ScriptedModel("Answer: 4"), strategy="single", kind="math"
    )
    await feedback(wrong.run_id, answer="3")
    found = await tune(questions(40), models=model, memory=memory, **QUICK)
    assert found.warnings == ["Questions that memory has lessons from (1) are left out."]
    found.policy.save("p.toml")

    await memory.add([{"title": "Item", "text": "Item numbers are added later."}])
    for store in (location, "elsewhere.db"):
        monkeypatch.setenv("ASSAY_STORE", store)
        outcome = await solve("Item 99?", policy="p.toml", models=model)
        prompt = model.requests[-1].prompt
        assert (outcome.calibrated, "are whole" in prompt, "later" in prompt) == (True, True, False)
    assert (await feedback(outcome.run_id, answer="98")).namespace == "default"
    (snapshot,) = (name for name in (await Memory().status())["namespaces"] if "snapshot" in name)
    with pytest.raises(UsageError, match="frozen"):
        await Memory(snapshot, frozen=False).add(["More."])
    (beside,) = Path().glob("memory-*.jsonl")
    beside.write_text(beside.read_text().replace("whole", "odd"))
    with pytest.raises(UsageError, match=r"void.*edited"):
        Policy.load("p.toml")


async def test_labels_are_checked_against_the_promise(location, saved, caplog, monkeypatch):
    monkeypatch.setenv("ASSAY_MEMORY", "off")

    async def label(n, correct):
        outcome = await solve(f"Item {n}?", policy="p.toml", models=saved)
        await feedback(outcome.run_id, correct=not correct)
        return (await feedback(outcome.run_id, correct=correct)).drift

    assert (await label(4, False)).labelled == 0  # it abstained
    await label(1, True)
    drift = await label(2, False)
    assert (drift.labelled, drift.wrong, drift.detected) == (2, 1, False)
    assert [(await label(n, False)).detected for n in (3, 5, 6, 7)][-1]
    caplog.clear()
    await solve("Item 1?", policy="p.toml", models=saved)
    assert "has drifted: 5 of its 6" in caplog.text
    run = tomllib.loads(Path("p.toml").read_text())["promise"]["run"]
    with pytest.raises(UsageError, match="out of date"):
        await tune(questions(50), models=saved, resume_run_id=run, **QUICK)
    (await tune(questions(50), models=saved, **QUICK | {"max_error": 0.1})).policy.save("p.toml")
    assert (await label(1, True)).labelled == 1


def test_saving_replaces_only_a_policy():
    Path("q.csv").write_text("question\n")
    with pytest.raises(UsageError, match="not a policy"):
        Policy.load(Path(__file__).with_name("policy_1.toml")).save("q.csv")


async def test_a_policy_is_an_arm_whose_abstentions_are_counted_apart(saved):
    found = await compare(questions(20, 100), ["single"], policy="p.toml", models=saved)
    single, policy = found.arms[:2]
    assert (single.score, single.wrong, single.abstained) == (0.75, 5, 0)
    assert (policy.name, policy.score, policy.wrong, policy.abstained) == ("p.toml", 0.75, 0, 5)
    assert "abstained 5 times" in str(found)
    assert len({each.prompt.partition("?")[2] for each in saved.requests}) == 1
