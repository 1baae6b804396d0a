"""The review desk and the forms of feedback, in headless Chromium."""

import json
from pathlib import Path

from browsing import HTML, finish
from playwright.sync_api import expect
from quiz import PARITY, labelled, number_in, rating

import assay
from assay import Memory, Workflow
from assay.testing import ScriptedModel


def exported(cli, *flags):
    done = cli("feedback", "export", "labels.jsonl", *flags)
    assert done.returncode == 0, done.stderr
    return [json.loads(each) for each in Path("labels.jsonl").read_text().splitlines()]


def press(page, key):
    """Waits until the desk has dealt with it, and gives what it said."""
    page.locator("#said").evaluate("it => it.textContent = ''")
    page.keyboard.press(key)
    expect(page.locator("#said:not([aria-busy])")).not_to_be_empty()
    return page.locator("#said").inner_text()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).click()


def shown_item(page):
    return number_in(page.locator("#input").inner_text())


def batch_under_a_policy(rows=30):
    model = rating("m", unsure=0.4)
    tuning = finish(
        assay.tune(labelled(150), models=model, labels=PARITY, samples=1, max_error=0.1)
    )
    asked = [{"question": each["question"]} for each in labelled(rows, 1000)]
    return finish(assay.solve_many(asked, policy=tuning.policy, keep=None))


def test_rows_are_reviewed_by_keyboard_and_only_the_audit_measures(view, cli):
    found, page = batch_under_a_policy(), view()
    unsure = {1000 + at for at, each in enumerate(found) if each.status == "abstained"}
    page.goto(batch := f"/runs/{found.run_id}")
    expect(page.locator("#unsure .figure")).to_have_text(str(len(unsure)))
    follow(page, "Review them")
    first = shown_item(page)
    assert press(page, "u") == "There is nothing to undo."
    assert "marked wrong." in press(page, "w")
    assert shown_item(page) != first
    page.reload()
    assert "undone" in press(page, "u")
    assert shown_item(page) == first
    expect(page.locator("#progress")).to_have_text(f"0 of {len(unsure)}")
    assert "skipped" in press(page, "s")
    seen = set()
    for _ in range(len(unsure) - 1):
        seen.add(item := shown_item(page))
        press(page, str(item % 2 + 1))
    expect(page.locator("#done")).to_contain_text("1 skipped.")
    follow(page, "Go through the skipped rows")
    assert (shown_item(page), seen) == (first, unsure - {first})
    press(page, str(first % 2 + 1))
    expect(page.locator("#done")).to_contain_text("All are reviewed.")

    # Rows that a person picks are labels, and say nothing of the error rate.
    picked = next(at for at, each in enumerate(found) if each.status == "answered")
    page.goto(f"{batch}/rows/{picked + 1}")
    press(page, "w")
    expect(page.locator("#kept")).to_have_text("This is marked wrong.")
    page.goto(batch)
    expect(page.locator("#audit .figure")).to_have_text("unknown")
    expect(page.locator("#drift")).to_have_count(0)

    follow(page, "Audit at random")
    order = []
    for key in "aaw" + "a" * 7:
        order.append(shown_item(page))
        press(page, key)
    assert order != sorted(order)
    press(page, "w")
    press(page, "u")
    page.goto(batch)
    expect(page.locator("#audit .figure")).to_have_text("10% 95% interval 0.253% to 44.5%")
    expect(page.locator("#audit")).to_contain_text("The policy promised at most 10%.")
    expect(page.locator("#drift")).to_contain_text("1 of its 10 labelled answers is wrong")

    by_item = {number_in(it["question"]): it for it in exported(cli, "--run", found.run_id)}
    assert {it: by_item[it]["answer"] for it in unsure} == {it: PARITY[it % 2] for it in unsure}
    assert by_item.keys() == unsure | {*order} - {order[2]}
    sampled = [by_item[each]["assay_random_sample"] for each in order if each in by_item]
    assert sampled == [True] * 2 + [False] * 7


def test_one_of_many_labels_is_a_rival_or_is_found_by_typing(view, cli):
    labels = [
        HTML[:150],
        *(f"topic_{each}" for each in "abcdefghijk"),
        "lost_card_abroad",
        "lost_card",
    ]
    replies = ["topic_c", labels[0], "topic_c"]
    model, page = ScriptedModel(replies), view()
    asked = [{"text": HTML, "secret": "hidden"}]
    how = {"prompt": "Sort this: {text}", "strategy": "vote:n=3,stop=fixed", "labels": labels}
    found = finish(assay.solve_many(asked, models=model, **how))
    page.goto(f"/runs/{found.run_id}/rows/1")
    expect(page.locator("#input")).to_have_text(HTML)
    expect(page.locator(".choices button")).to_have_text(
        ["1 topic_c its choice, 2 votes", f"2 {labels[0]} 1 vote"]
    )
    assert "marked wrong. The right answer: </pre>" in press(page, "2")
    page.keyboard.press("e")
    page.keyboard.type("no such")
    assert "is not one of the labels" in press(page, "Enter")
    page.get_by_label("The right answer").fill("Lost card")
    assert press(page, "Enter").endswith("The right answer: lost_card")
    page.keyboard.press("/")
    page.keyboard.type("card")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowUp")
    assert press(page, "Enter").endswith("lost_card_abroad")
    press(page, "u")
    expect(page.locator("#kept")).to_contain_text("the right answer is lost_card.")
    assert page.title() != "hit"
    assert exported(cli) == [
        {"question": HTML, "text": HTML, "answer": "lost_card", "assay_random_sample": True}
    ]


def test_the_fields_of_a_record_are_corrected(view, cli):
    fields = {
        "zip": {"type": "string"},
        "total": {"type": "number"},
        "paid": {"type": "boolean"},
        "note": {"type": ["string", "null"]},
        "items": {"type": "array", "items": {"type": "string"}},
    }
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    record = {"zip": "01234", "total": 5, "paid": False, "note": "x", "items": ["a"]}
    model = ScriptedModel(lambda it: json.dumps(record) if "Bill" in it.prompt else "No idea.")
    asked, page = ["Bill 1", "Smudge"], view()
    found = finish(
        assay.solve_many(asked, models=model, strategy="single", schema=schema, keep=None)
    )
    page.goto(f"/runs/{found.run_id}/review/audit")
    page.keyboard.press("e")
    page.keyboard.type("09876")
    page.get_by_label("total").fill("12,5")
    assert press(page, "Enter") == "total should be a number, as in 1234.5."
    page.keyboard.press("Escape")
    assert "You have changed a field" in press(page, "a")
    page.get_by_label("paid").select_option("true")
    page.get_by_label("note").fill("")
    page.get_by_label("total").fill("12.5")
    assert "marked wrong" in press(page, "Enter")

    page.goto(f"/runs/{found.run_id}/rows/1")
    expect(page.get_by_label("zip")).to_have_value("09876")
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)
    page.goto(f"/runs/{found.run_id}/review/unsure")
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)
    assert "does not fit the schema" in press(page, "Enter")
    for name, text in {"zip": "1", "total": "0", "items": "[]"}.items():
        page.get_by_label(name).fill(text)
    page.get_by_label("paid").select_option("false")
    assert "marked wrong" in press(page, "Enter")
    assert [(each["answer"], each["assay_random_sample"]) for each in exported(cli)] == [
        ({"zip": "09876", "total": 12.5, "paid": True, "note": None, "items": ["a"]}, True),
        ({"zip": "1", "total": 0, "paid": False, "note": None, "items": []}, True),
    ]


def test_a_verdict_is_not_carried_over_to_an_answer_that_has_changed(view):
    def run(reply, **more):
        model = ScriptedModel(reply, name=reply)
        return finish(assay.solve_many(["6 x 7?"], models=model, strategy="single", **more))

    first, page = run("Answer: 42"), view()
    page.goto(batch := f"/runs/{first.run_id}")
    follow(page, "Audit at random")
    press(page, "Enter")
    page.goto(f"{batch}/rows/1")
    run("Answer: 41", resume_run_id=first.run_id)
    assert "answered this row anew" in press(page, "a")
    page.goto(batch)
    expect(page.locator("#audit .figure")).to_have_text("unknown")
    follow(page, "Audit at random")
    expect(page.locator("#kept")).to_have_text("Its earlier answer was marked right.")
    page.keyboard.press("e")
    page.keyboard.type("42")
    press(page, "Enter")
    page.goto(batch)
    expect(page.locator("#audit .figure")).to_have_text("100% of all the answered rows")


def test_typing_ahead_judges_no_row_and_undo_spares_anothers_verdict(view, cli):
    asked, model = [f"City {each}?" for each in range(9)], ScriptedModel("Answer: Rome")
    run = finish(assay.solve_many(asked, models=model, strategy="single", keep=None)).run_id
    page, held = view(), []
    page.goto(f"/runs/{run}/review/audit")
    row = page.locator("#desk").get_attribute("data-row")
    page.evaluate("performance.now = () => window.clock ?? 0")
    page.route("**/verdict", lambda route: held.append(route), times=1)
    with page.expect_request("**/verdict"):
        page.keyboard.type("aeO")
    expect(page.locator("#ignored")).to_be_visible()
    held[0].continue_()
    expect(page.locator("#said:not([aria-busy])")).to_contain_text("marked right")
    page.keyboard.type("ttawa 1 us\n")
    assert [each["answer"] for each in exported(cli)] == ["Rome"]

    other = page.context.new_page()
    other.goto(f"/runs/{run}/rows/{row}")
    other.keyboard.type("eOslo")
    press(other, "Enter")
    page.evaluate("window.clock = 1000")
    assert "since been marked wrong; the right answer is Oslo" in press(page, "u")
    assert [each["answer"] for each in exported(cli)] == ["Oslo"]


def test_feedback_is_shown_again_and_a_second_press_keeps_its_lesson(view, cli):
    model, page = ScriptedModel("Answer: 42"), view()
    run = finish(assay.solve("Half of 85?", models=model, strategy="single", kind="math")).run_id
    page.goto(f"/runs/{run}")
    box, said = page.get_by_label("The right answer"), page.locator(".feedback output")
    box.press("Enter")
    page.reload()
    expect(said).to_be_empty()
    box.fill("42.5")
    page.get_by_role("button", name="Wrong").click()
    expect(said).to_have_text("Recorded as wrong, with a lesson.")
    page.reload()
    expect(box).to_have_value("42.5")
    expect(page.locator("[aria-pressed=true]")).to_have_text("Wrong")
    expect(said).to_have_text("Recorded as wrong, with a lesson.")
    box.fill("")
    page.get_by_role("button", name="Wrong").click()
    expect(box).to_have_value("42.5")
    (lesson,) = finish(Memory().entries("lesson"))
    shown = f"Feedback:\nHalf of 85?: wrong; the right answer is 42.5 (lesson {lesson.id})"
    assert shown in cli("runs", "show", run).stdout
    page.get_by_role("button", name="Right").click()
    expect(said).to_have_text("Recorded as right. Its earlier lesson is taken back.")
    assert finish(Memory().entries("lesson")) == []


def test_every_answer_of_a_workflow_takes_feedback(view, cli):
    async def script():
        for number in range(55):
            await assay.solve(f"Item {number % 54}?", strategy="single")

    run, page = Workflow(script, model=ScriptedModel("Answer: 1")), view()
    finish(run.run())
    page.goto(f"/runs/{run.run_id}")
    expect(page.locator("#feedback .pager")).to_contain_text("Answers 1 to 50 of 55")
    follow(page, "Later answers")
    repeated = page.locator(".feedback").last
    repeated.get_by_label("The right answer").fill("0")
    page.keyboard.press("Enter")
    expect(repeated.locator("output")).to_contain_text("Recorded as wrong")
    (said,) = json.loads(cli("runs", "show", run.run_id, "--json").stdout)["feedback"]
    assert (said["question"], said["given"], said["answer"]) == ("Item 0?", "1", "0")
