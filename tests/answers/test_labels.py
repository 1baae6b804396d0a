import enum
import json
from pathlib import Path

import pytest

from assay import UsageError, compare_sync, feedback, solve, solve_sync, tune_sync
from assay.answers.label import LabelAnswer
from assay.core.labels import labels_of
from assay.data.label_list import read_labels
from assay.testing import ScriptedModel

LABELS = ["billing", "card_lost", "not spam", "spam", "C", "C++", "other"]


class Topic(enum.Enum):
    BILLING = "billing"
    DELIVERY = "delivery"


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('{"label": "billing"}', "billing"),
        ('```json\n{"label": "Billing"}\n```', "billing"),
        ("**Card lost**.", "card_lost"),
        ("Label: billing", "billing"),
        ("It mentions a card.\nAnswer: billing", "billing"),
        ("billing, because they ask about an invoice", "billing"),
        ("Not spam", "not spam"),
        ("C++", "C++"),
        ("c", "C"),
        ("C#", None),
        ("not billing", None),
        ("billing or spam", None),
        ("Billing. No, wait: spam.", None),
        ("billing: does not apply", None),
        ("billing\nspam", None),
        ("This is unlike billing.", None),
        ('{"label": "refund"}', None),
        ("billing?", None),
        ("billing: false", None),
        ("billing - unlikely", None),
        ("billing。不对", None),
    ],
)
def test_a_label_is_read_only_where_it_is_chosen(reply, label):
    assert LabelAnswer(labels_of(LABELS)).read(reply).value == label


def test_a_vote_gives_the_member_of_an_enum():
    model = ScriptedModel(['{"label": "delivery"}', "no idea", "Billing", "billing", "billing."])
    outcome = solve_sync("Why so dear?", labels=Topic, strategy="vote:n=5", models=model)
    assert (outcome.value, outcome.answer, outcome.status) == (Topic.BILLING, "billing", "answered")
    assert [each["votes"] for each in outcome.details["clusters"]] == [3, 1]
    hedged = ScriptedModel(["billing", "billing", "billing or delivery", "not billing"])
    assert (
        solve_sync("?", labels=Topic, strategy="vote:n=4,stop=fixed", models=hedged).confidence
        == 0.5
    )
    assert json.loads(json.dumps(outcome.to_dict()))["value"] == "billing"


def test_a_thousand_labels_hold_the_decoding_and_come_before_the_question():
    labels = {f"class {n}": f"about {n}" for n in range(1000)}
    model = ScriptedModel('{"label": "class 999"}')
    how = {"labels": labels, "strategy": "single", "models": model, "criteria": "tone"}
    assert [solve_sync(text, **how).value for text in ("First.", "Second.")] == ["class 999"] * 2
    first, second = model.requests
    assert first.schema["properties"]["label"]["enum"] == list(labels)
    assert first.prompt.removesuffix("First.") == second.prompt.removesuffix("Second.")
    assert "class 7: about 7" in first.prompt


def test_openai_is_asked_to_hold_to_them_strictly(server):
    server.respond = lambda body: '{"label": "2"}'
    assert solve_sync("Stars?", labels=[1, 2, 3], strategy="single").value == 2
    assert server.requests[0]["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize("strategy", ["single", "vote:n=3", "self-refine"])
def test_a_reply_with_no_label_is_a_failure(strategy):
    outcome = solve_sync("?", labels=LABELS, strategy=strategy, models=ScriptedModel("refund"))
    assert (outcome.status, outcome.value, outcome.short_answer) == ("failed", None, None)


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"labels": "a,b"}, "is a list"),
        ({"labels": ["a"]}, "at least two"),
        ({"labels": ["a", "b", " a"]}, "twice"),
        ({"labels": ["a", None]}, "text or a number"),
        ({"labels": range(10**9)}, "at most 1,000"),
        ({"labels": ["a", "b"], "schema": int}, "not both"),
    ],
)
def test_bad_labels_are_refused(given, says):
    with pytest.raises(UsageError, match=says):
        solve_sync("?", models=ScriptedModel([]), **given)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("l.txt", "\ufeffa b\r\n\r\n c \r\n"),
        ("l.txt", "a b, c\n"),
        ("l.txt", "# Topics\n- a b,\n- c\n"),
        ("l.txt", "a b：first\nc:"),
        ("l.json", '[{"label": "a b", "description": "first"}, {"label": "c"}]'),
        ("l.txt", "a b: first\nc: second"),
        ("l.json", '["a b", "c"]'),
        ("l.json", '{\n "a b": "first",\n "c": ""\n}'),
        ("l.json", '```json\n["a b", "c"]\n```'),
        ("l.csv", "Label;Description\na b;first\nc;\n"),
    ],
)
def test_a_file_of_labels_is_read_as_people_write_it(name, content):
    Path(name).write_text(content, newline="")
    labels = read_labels(f"@{name}")
    assert list(labels) == ["a b", "c"]
    assert labels["a b"] == "first" * ("first" in content)


@pytest.mark.parametrize(
    ("name", "content", "says"),
    [("l.txt", "a: first\nb", "could be its description"), ("l.csv", "a\nb", "the heading label")],
)
def test_a_file_that_could_mean_two_things_is_refused(name, content, says):
    Path(name).write_text(content)
    with pytest.raises(UsageError, match=says):
        read_labels(f"@{name}")


def tickets(count):
    return [{"question": f"{n} {LABELS[n % 2]}", "answer": LABELS[n % 2]} for n in range(count)]


def echo(request):
    return json.dumps({"label": request.prompt.split()[-1]})


def test_another_label_is_firmly_wrong_and_a_gold_must_be_a_label():
    how = {"labels": LABELS, "models": ScriptedModel("billing")}
    (arm,) = compare_sync(tickets(4), ["single"], **how).arms
    assert (arm.score, arm.wrong, arm.undecided) == (0.5, 2, 0)
    with pytest.raises(UsageError, match=r"not one of the labels\. Is it 'billing'"):
        compare_sync([{"question": "?", "answer": "biling"}], ["single"], **how)


def test_a_policy_brings_its_labels():
    model = ScriptedModel(echo)
    tune_sync(tickets(30), labels=LABELS, models=model, max_error=0.2).policy.save("p.toml")
    assert solve_sync("99 spam", policy="p.toml", models=model).value == "spam"
    with pytest.raises(UsageError, match="void: it was tuned with labels"):
        solve_sync("99 spam", policy="p.toml", models=model, labels=LABELS[::-1])


async def test_feedback_is_one_of_the_labels():
    outcome = await solve("1 spam", labels=LABELS, models=ScriptedModel(echo))
    assert (await feedback(outcome.run_id, answer="Spam")).correct
    assert not (await feedback(outcome.run_id, answer="not spam")).correct
    with pytest.raises(UsageError, match="not one of the labels"):
        await feedback(outcome.run_id, answer="spma")


@pytest.mark.embedded
def test_the_embedded_model_can_write_nothing_else(torch):
    how = {"models": "local:HuggingFaceTB/SmolLM2-135M-Instruct", "strategy": "single"}
    labels = ["zq-1", "zq-2"]
    assert solve_sync("Write a poem.", labels=labels, max_tokens=30, **how).value in labels
