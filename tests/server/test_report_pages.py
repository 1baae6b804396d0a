"""Reports, and what a job's page shows of them, in headless Chromium."""

import math
from itertools import combinations
from pathlib import Path

import pytest
from browsing import HTML, finish
from judged import FAILS, FLIPS, TIES, judge, judged
from playwright.sync_api import expect
from quiz import knowing, number_in, questions
from released import dump, records

import assay
from assay import Arm, ProviderError
from assay.testing import ScriptedModel

LONG = "lab:" + "Organisation/Model-360M-Instruct" * 4
NARROW = {"width": 390, "height": 800}


def compared(rows, arms=("single",), **options):
    return finish(assay.compare(rows, arms, **{"baselines": False} | options))


def alone(name, knows=lambda n: True, price=1):
    return Arm("single", name=name, models=knowing(f"lab:{name}", knows, price))


def pick(page, first, second):
    page.locator("#first").select_option(index=first)
    page.locator("#second").select_option(index=second)


def shown(page):
    return [number_in(each) for each in page.locator(".asked:visible").all_inner_texts()]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_in_the_file_each_question_shows_who_won_and_why(browser):
    writers = [("alice", "bad"), ("bob", "good"), ("carol", "bad")]
    grader = judge({"good": 8, "bad": 5}, "{} is fuller. " + HTML)
    finish(judged(grader, 4, writers)).write_report("r.html")
    page = browser.new_page()
    page.set_content(Path("r.html").read_text())
    expect(page.locator(".facts")).to_contain_text("lab:judge")
    pick(page, 1, 2)
    assert shown(page) == [FLIPS, FAILS, 3]
    marks = ["2 vs 1: flipped", "2 vs 1: not judged", "2 beats 1"]
    expect(page.locator("summary .chip:visible")).to_have_text(marks)
    for at in (FLIPS, 3):
        page.locator("summary").nth(at).click()
    flip, win = page.locator(".choice:visible").all()
    expect(flip.locator(".aside")).to_have_text(
        ["With 2 as A and 1 as B, it chose 2:", "With 1 as A and 2 as B, it chose 1:"]
    )
    expect(win.locator("h3")).to_have_text("2 bob beats 1 alice")
    expect(win.locator(".reason")).to_have_text([f"{it} is fuller. {HTML}" for it in "AB"])
    expect(page.locator(".question").nth(3)).to_contain_text("scored it 8 of 10")
    expect(page.locator(".question").nth(TIES)).not_to_contain_text("of 10")
    expect(page.locator("#unjudged")).to_be_hidden()
    pick(page, 3, 1)
    assert shown(page) == []
    pick(page, 2, 3)
    expect(page.locator("#unjudged")).to_be_visible()
    assert page.locator("#planted, img").count() == 0
    page.close()


def test_two_arms_are_picked_and_each_answer_opens_its_own_trial(view):
    replies = iter(["Answer: 7"] * 3 + ["Answer: 8"] * 99)
    model = ScriptedModel(lambda request: next(replies), name="lab:m")
    vote = compared([{"question": "Item 7?", "answer": 7}], ["vote"], models=model, baselines=True)
    arms = [alone("all"), alone("even", lambda n: n % 2 == 0), alone("low", lambda n: n < 3)]
    found = compared(questions(6), arms)
    page = view()
    page.goto(f"/runs/{found.run_id}/report")
    assert shown(page) == [1, 3, 4, 5]
    for first, second, differing in [(1, 2, [1, 3, 5]), (3, 2, [1, 4]), (2, 2, [])]:
        pick(page, first, second)
        assert shown(page) == differing
    pick(page, 1, 3)
    page.locator("#differing").uncheck()
    assert shown(page) == [*range(6)]
    page.locator("summary").first.click()
    expect(page.locator(".answer:visible h3")).to_have_text(["100% 1 all", "100% 3 low"])

    own, *_, matched = vote.questions[0].answers
    assert (own.run_id == matched.run_id, own.trial == matched.trial) == (True, False)
    for answer in (own, matched):
        page.goto(f"/runs/{vote.run_id}/report")
        page.locator("#differing").uncheck()
        page.locator("summary").click()
        heading = page.get_by_role("heading").filter(has_text=answer.arm).first
        heading.locator("..").get_by_role("link").click()
        current = page.locator("#trials [aria-current]")
        expect(current).to_have_attribute("href", f"?trial={answer.trial}")
        expect(page.locator("#answer")).to_have_text(answer.answer)
    vote.write_report("r.html")
    assert f"/runs/{own.run_id}?trial={own.trial}" in Path("r.html").read_text()


def test_each_start_keeps_its_report_and_its_own_cost(view, monkeypatch):
    monkeypatch.setenv("ASSAY_CONCURRENCY", "1")
    arms = [alone("a", price=500), alone("b", price=500)]
    cut = compared(questions(4), arms, budget_calls=2)
    page = view()
    page.goto(f"/runs/{cut.run_id}")
    expect(page.locator(".conclusion")).to_contain_text("stopped early")
    expect(page.locator("#earlier-start")).to_have_count(0)
    whole = compared(questions(4), arms, resume_run_id=cut.run_id, budget_calls=99)
    page.reload()
    expect(page.locator(".said")).to_have_text(whole.advice)
    expect(page.locator(".figures .models")).to_have_text(["lab:a", "lab:b"])
    expect(page.locator("#report-list td.number")).to_have_text(
        ["6 calls, $0.081", "8 calls, $0.108", "2 calls, $0.027", "2 calls, $0.027"]
    )
    expect(page.locator("#history")).to_have_count(0)
    page.get_by_role("link", name="Report 1").click()
    expect(page.locator(".stopped")).to_contain_text(cut.stopped)
    page.get_by_role("link", name="other reports").click()
    page.get_by_role("link", name="Open the report").click()
    expect(page.locator(".advice")).to_have_text(whole.advice)
    expect(page.locator(".stopped")).to_have_count(0)
    for number in (0, 3, 10**30):
        assert page.goto(f"/runs/{cut.run_id}/reports/{number}").status == 404

    refusing = ScriptedModel(lambda request: ProviderError("No key."))
    with pytest.raises(ProviderError):
        compared(questions(4), models=refusing, resume_run_id=cut.run_id)
    page.goto(f"/runs/{cut.run_id}")
    expect(page.locator("#earlier-start")).to_contain_text("did not reach its end")


def test_a_certified_policy_keeps_its_report_and_says_when_it_has_drifted(view):
    model = knowing(HTML, lambda n: n % 15 and n < 100)
    how = {"models": model, "samples": 1}
    first = finish(assay.tune(questions(40), max_error=0.3, **how))
    page = view(viewport=NARROW)
    page.goto(f"/runs/{first.run_id}")
    expect(page.locator(".said")).to_have_text(f"certified {first.summary}")
    expect(page.locator(".figures .models")).to_have_text(HTML)
    again = finish(assay.tune(questions(40), min_accuracy=0.92, resume_run_id=first.run_id, **how))
    page.reload()
    expect(page.locator(".said")).to_have_text(f"not certified {again.summary}")
    assert (page.locator("#planted, img").count(), scrolls_sideways(page)) == (0, False)
    page.get_by_role("link", name="Report 1").click()
    expect(page.locator(".advice")).to_have_text(first.summary)
    assert not scrolls_sideways(page)

    async def mark_wrong():
        for n in range(100, 112):
            outcome = await assay.solve(f"Item {n}?", policy=first.policy)
            await assay.feedback(outcome.run_id, correct=False)

    finish(mark_wrong())
    page.goto(f"/runs/{first.run_id}")
    expect(page.locator("#report-list .chip")).to_have_text(["not certified", "drifted"])


def test_long_names_hide_no_verdict_and_no_point_hides_another(view):
    found = compared(questions(8), [alone(f"{LONG}{n}", lambda _, n=n: n) for n in range(4)])
    page = view(viewport=NARROW)
    for path, verdicts in [("", 3), ("/report", 6)]:
        page.goto(f"/runs/{found.run_id}{path}")
        boxes = [each.bounding_box() for each in page.get_by_text("better", exact=True).all()]
        assert [each["x"] + each["width"] <= 390 for each in boxes] == [True] * verdicts
        assert not scrolls_sideways(page)
    page.locator("summary").first.click()
    assert not scrolls_sideways(page)
    labels = [each.bounding_box() for each in page.locator("#quality .label circle").all()]
    assert len(labels) == 4
    for one, other in combinations(labels, 2):
        assert math.dist((one["x"], one["y"]), (other["x"], other["y"])) > one["width"]


def test_a_history_joins_only_scores_that_can_be_compared(view):
    first = compared(questions(4), models=knowing("old", lambda n: n < 2), tag="v1")
    compared(questions(4), models=knowing("new"), tag=HTML)
    compared(questions(4), models=knowing("untagged"))
    compared(questions(4, start=50), models=knowing("new"), tag="other data")
    compared(questions(5), models=knowing("new"), tag="v3")
    compared(questions(5), models=knowing("new"), tag="v3", grader="exact")
    page, refused = view(viewport=NARROW), []
    page.on("console", lambda message: refused.append(message.text))
    page.goto(f"/runs/{first.run_id}")
    history = page.locator("#history")
    expect(history.get_by_role("link")).to_have_text(["v1", HTML, "v3", "v3"])
    expect(history.locator("td b")).to_have_text(["50.0%", *["100.0%"] * 3])
    assert [history.locator(it).count() for it in ("circle", ".join", ".break")] == [4, 1, 2]
    expect(history.locator(".unlike")).to_contain_text(["gold answers changed", "grading changed"])
    assert (refused, page.locator("#planted, img").count()) == ([], 0)
    assert not scrolls_sideways(page)


def test_a_report_of_an_earlier_release_opens_and_its_advice_is_shown(view, store):
    store.unlink()
    dump.load(release := records.RELEASES[0], str(store))
    run_id = records.read(release / "runs.json")["jobs"]["compare"]
    advice = records.read(release / "results.json.gz")["jobs"]["compare"]["advice"]
    page = view()
    page.goto(f"/runs/{run_id}")
    expect(page.locator(".said")).to_have_text(advice)
    expect(page.locator("#report-list td.number")).to_have_text(["not recorded"] * 2)
    page.get_by_role("link", name="Open the report").click()
    expect(page.locator(".advice")).to_have_text(advice)
