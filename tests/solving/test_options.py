"""Every field of `SolveOptions`, and every model setting, is held to the same rules.

The fields are not listed here, so one that is added later is covered too.
"""

import asyncio
import inspect
import json
from dataclasses import replace
from pathlib import Path
from typing import get_args, get_type_hints

import pytest
from quiz import knowing, number_in, questions

import assay
from assay import Expert, Policy, UsageError, compare, solve, tune
from assay.core.option import options_in
from assay.core.task import TaskOptions
from assay.data.question import Question
from assay.jobs.method import Method
from assay.recipes.config import load_config
from assay.runtime.launch import Launch
from assay.runtime.settings import ModelSettings
from assay.solving.options import SolveOptions, described

FIELDS = options_in(SolveOptions)
# Tried in turn, after the values that a field's type lists. Each pair is of one sort.
CANDIDATES = [
    ({"vote.ending": "End well."}, {"vote.ending": "End badly."}),
    ({"top_k": 1, "stop": None}, {"top_k": 2}),
    ([Expert("vet", "doses")], [Expert("vet", "diets")]),
    (0.25, 0.5),
    (50, 60),
    ("none", "judge"),
    ("single", "vote"),
    ("on", "frozen"),
    (["a"], ["b"]),
    (True, False),
]
BY_TYPE = {
    "AttachedFile": ([__file__], [assay.__file__]),
    "Labels": (list(range(14)), list(range(15))),
    "Schema": ({"type": "integer"}, {"type": "number"}),
    "Callable": (lambda answer: True, lambda answer: bool(answer)),
    "Model": (knowing("x"), knowing("y")),
}
# These mean nothing without another option.
BESIDE = {"free_text": {"schema": {"type": ["object", "integer"]}}}
# These need sources or tests, and replies to suit. Their own tests cover what is left out here.
APART = ("grounded", "show_tests")


def setting(name, value):
    return {**BESIDE.get(name, {}), name: value}


def two_values(name):
    """Two that the field takes, and that are not its default."""
    if name == "prompt":
        return "{question}", "Say: {question}"
    kind = get_type_hints(SolveOptions)[name]
    listed = [
        it for each in (kind, *get_args(kind)) for it in get_args(each) if isinstance(it, str)
    ]
    typed = [pair for word, pair in BY_TYPE.items() if word in str(kind)]
    for pair in [*typed, *[listed[1:2] + listed[-1:]] * bool(listed), *CANDIDATES]:
        try:
            taken = [SolveOptions.of(**{name: each}) for each in pair]
        except UsageError:
            continue
        if taken[0].given():
            return pair
    raise AssertionError(f"Add values that {name} can take to CANDIDATES.")


async def identity(**given):
    launch = Launch.of({})
    method = Method(SolveOptions.of(**{"models": knowing("m"), **given}), launch.settings)
    async with launch.prepared({"name": "test"}) as run:
        return method.identity(run, Question("Item 1?"))


@pytest.mark.parametrize("name", [name for name in FIELDS if name != "show_tests"])
async def test_a_changed_option_makes_another_trial(name):
    first, second = two_values(name)
    found = [await identity(**given) for given in ({}, setting(name, first), setting(name, second))]
    assert found[0] != found[1] != found[2]
    assert found[1] == await identity(**setting(name, first))


@pytest.mark.parametrize("name", [name for name in options_in(TaskOptions) if name not in APART])
async def test_a_changed_option_reaches_the_strategy_and_is_asked_again(name):
    async def telling(task):
        seen = json.dumps(described(getattr(task, name)))
        return await assay.agent(f"{task.question} {seen}", model=task.models[0])

    model, run_id, calls = knowing("m"), None, []
    first, second = two_values(name)
    for value in (first, first, second, first):
        how = {"models": model, "baselines": False, "resume_run_id": run_id}
        how |= setting(name, value)
        run_id = (await compare(questions(1), [telling], grader="exact", **how)).run_id
        calls.append(len(model.requests))
    assert calls == [1, 1, 2, 2]


def hard():
    """Only `agreeable` gets an answer out of it, so that the policy has a whole strategy."""
    return assay.testing.ScriptedModel(
        lambda it: str(number_in(it.prompt) if "Please" in it.prompt else -1), name="m"
    )


async def agreeable(task):
    return await assay.agent(f"Please: {task.question}", model=task.models[0])


async def tuned(**given):
    how = {"models": hard(), "max_error": 0.5, "samples": 1, "strategies": [agreeable]}
    (await tune(questions(14), **how | given)).policy.save("p.toml")
    return {"models": how["models"], "policy": "p.toml", "strategy": agreeable}


@pytest.mark.parametrize("name", [name for name, it in FIELDS.items() if it.pin != "never"])
async def test_an_option_that_a_policy_was_not_tuned_with_voids_it(name):
    how = await tuned()
    assert (await solve("Item 1?", **how)).calibrated
    asked = len(how["models"].requests)
    with pytest.raises(UsageError, match=r"void|has its own strategy|Pass it again"):
        await solve("Item 1?", **how | {name: two_values(name)[0]})
    assert len(how["models"].requests) == asked


@pytest.mark.parametrize(
    "name", [name for name, it in FIELDS.items() if it.pin == "value" and name not in APART]
)
async def test_a_policy_brings_the_value_that_it_was_tuned_with_and_takes_no_other(name):
    first, second = two_values(name)
    how = await tuned(**setting(name, first))
    model = how["models"]
    tuning = next(each for each in model.requests if each.prompt == "Please: Item 1?")
    for given in ({}, {name: first}):
        assert (await solve("Item 1?", **how, **given)).calibrated
        assert model.requests[-1] == tuning
    assert name in Policy.load("p.toml")._document.setup.pins
    with pytest.raises(UsageError, match=f"void: it was tuned with {name} = "):
        await solve("Item 1?", **how, **{name: second})


def test_only_what_cannot_change_a_policys_accuracy_is_left_unpinned():
    assert [name for name, it in FIELDS.items() if it.pin == "never"] == [
        "logprobs",
        "seed",
        "confidence",
        "provider_batch",
    ]


@pytest.mark.parametrize("name", FIELDS)
def test_every_option_is_a_keyword_and_a_plain_one_is_a_setting(name):
    only_solve = name in ("strategy", "confidence")
    for function in [solve, assay.solve_sync] + [compare, tune] * (not only_solve):
        assert name in inspect.signature(function).parameters
    if isinstance(value := two_values(name)[0], str | int | float):
        Path("assay.toml").write_text(f"{name} = {json.dumps(value)}")
        config = load_config()
        assert config.options.get(name, getattr(config, name, None)) == value


@pytest.mark.parametrize("name", ModelSettings.model_fields)
async def test_a_changed_model_setting_makes_another_trial_and_voids_a_policy(name, monkeypatch):
    how, before = await tuned(), await identity()
    monkeypatch.setenv(f"ASSAY_{name.upper()}", str(not getattr(ModelSettings(), name)))
    assert await identity() != before
    with pytest.raises(UsageError, match=f"void: it was tuned with {name} = "):
        await solve("Item 1?", **how)


async def test_a_changed_expert_voids_a_policy():
    first, second = two_values("experts")
    how = await tuned(experts=first)
    assert (await solve("Item 1?", **how, experts=first)).calibrated
    with pytest.raises(UsageError, match="void: an expert has changed"):
        await solve("Item 1?", **how, experts=second)


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(
        TypeError, match=r"compare\(\) got an unexpected keyword argument 'strategy'"
    ):
        asyncio.run(compare(questions(1), strategy="vote"))


def test_an_unset_option_is_in_no_digest():
    assert SolveOptions().given() == {}
    assert replace(SolveOptions(), seed=0).given() == {"seed": 0}
