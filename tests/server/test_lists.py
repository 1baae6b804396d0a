"""The lists of runs and of a batch's rows, in headless Chromium."""

import json
from pathlib import Path

from browsing import HTML, finish
from playwright.sync_api import expect
from quiz import knowing, number_in, questions

import assay
from assay import Price
from assay.testing import ScriptedModel


def tabs(page):
    return page.locator(".tabs a")


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


async def fussy(task):
    if "broken" in task.question:
        raise ValueError("No good")
    return await assay.agent(task.question)


def test_a_batch_shows_its_rows_as_its_latest_start_found_them(view):
    def run(lines, **more):
        Path("rows.jsonl").write_text("\n".join(lines))
        model = ScriptedModel(lambda it: f"Reply {number_in(it.prompt):03}", price=Price(1, 1))
        return finish(
            assay.solve_many("rows.jsonl", models=model, strategy=fussy, keep=None, **more)
        )

    def line(number, more=""):
        return json.dumps({"id": f"T-{number}", "question": f"Item {number}?{more}"})

    lines = [line(each) for each in range(1, 61)]
    lines[4:9] = line(5, " broken"), "{oops", '{"id": "T-7"}', line(8, " ÉTÉ 100%"), line(9, HTML)
    found, page = run(lines), view()
    page.goto("/")
    expect(page.locator(".list")).to_contain_text("57 answered, 2 unreadable, 1 error")
    page.get_by_role("link", name="1 error").click()
    expect(tabs(page)).to_have_text(["all 60", "answered 57", "unreadable 2", "error 1"])
    expect(page.locator("#rows tbody tr")).to_contain_text(["T-5 row 5 Item 5? broken ValueError"])
    tabs(page).get_by_text("unreadable").click()
    expect(page.locator("#rows .bad")).to_contain_text(["line 6", "line 7"])
    tabs(page).get_by_text("all").click()
    expect(page.locator(".pager")).to_contain_text("1 to 50 of 60")
    expect(page.locator("#row-9")).to_contain_text(HTML[:100])
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#rows .id a").first).to_have_text("T-51")
    page.locator("th").get_by_text("answer").click()
    page.locator("[aria-sort=ascending]").get_by_text("answer").click()
    expect(page.locator("#rows tbody tr").first).to_contain_text("Reply 060")
    for text, found_id in {"été": "T-8", "%": "T-8", "t-31": "T-31", '"reply 042"': "T-42"}.items():
        search(page, text)
        expect(page.locator("#rows .id a")).to_have_text([found_id])

    lines[4] = line(5)
    run([*lines, *map(line, range(61, 101))], resume_run_id=found.run_id, budget_calls=58)
    page.goto(f"/runs/{found.run_id}")
    expect(tabs(page)).to_have_text(["all 100", "answered 58", "not asked 40", "unreadable 2"])
    expect(page.locator("#head")).to_contain_text("58 calls")
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/", f"/runs/{found.run_id}", f"/runs/{found.run_id}/rows/9"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_runs_are_filtered_searched_and_sorted(view):
    model, page = knowing("m"), view()
    finish(assay.solve("Item 7?", models=model, strategy="vote:n=3,stop=fixed"))
    finish(assay.solve("Item 8?", models=model, strategy="single", verifier=lambda _: False))
    finish(assay.solve("Item 9?", models=ScriptedModel("Answer: Zürich"), strategy="single"))
    job = finish(assay.compare(questions(4), ["single"], models=[model], baselines=False)).run_id
    page.goto("/")
    expect(tabs(page)).to_have_text(["all 4", "answered 2", "failed 1", "finished 1"])
    names = page.locator(".list .what:first-child a")
    page.locator("th").get_by_text("calls").click()
    expect(names).to_have_text(["the list", "Item 7?", "Item 8?", "Item 9?"])
    page.locator("th").get_by_text("cost").click()
    page.locator("[aria-sort=descending]").get_by_text("cost").click()
    expect(names).to_have_text(["Item 8?", "Item 7?", "the list", "Item 9?"])  # unknown comes last
    tabs(page).get_by_text("failed").click()
    expect(names).to_have_text(["Item 8?"])
    search(page, "ZÜRICH")
    expect(page.locator(".pager")).to_contain_text("Nothing matches.")
    tabs(page).get_by_text("all").click()
    expect(names).to_have_text(["Item 9?"])
    page.goto(f"/runs/{job}?q=item+2%3F")
    expect(names).to_have_text(["Grading: Item 2?", "Item 2?"])
    tuned = finish(assay.tune(questions(14), models=model, samples=1, max_error=0.6)).run_id
    page.goto(f"/runs/{tuned}?q=sampling")
    expect(tabs(page)).to_have_text(["all 14", "sampled 14"])
    expect(page.locator(".list .what .aside").first).to_have_text("tune sampling by m")
    for query in ("sort=words", "page=x", f"q={'a' * 201}"):
        assert page.goto(f"/?{query}").status == 404
    assert page.goto("/?status=%00&q=%00&page=99").ok
