"""The viewer, in headless Chromium."""

import threading
from pathlib import Path

from browsing import HTML, finish
from loopback import Server
from oracle import cast, lookup, solver
from playwright.sync_api import expect
from quiz import knowing, questions

import assay
from assay import Memory, ToolCall, Workflow, agent, parallel, phase
from assay.testing import ScriptedModel


def test_a_question_is_asked_followed_live_and_marked(view, server):
    go = threading.Event()
    server.script("Answer: 41", "Answer: 42", lambda body: go.wait() and "Answer: 41")
    page = view()
    page.goto("/")
    page.get_by_label("Question").fill("What is 6 x 7?")
    page.get_by_label("Strategy").fill("nonsense")
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("output")).to_contain_text("no strategy or policy 'nonsense'")
    page.get_by_label("Strategy").fill("vote:n=3,stop=fixed")
    page.get_by_label("Type").select_option("math")
    page.get_by_role("button", name="Ask").click()

    expect(page.locator("#steps [data-status=running]")).to_have_count(1)
    expect(page.locator("#head")).not_to_contain_text("lost")
    opened = page.locator(".step", has_text="Answer: 42").first
    opened.locator("summary").click()
    expect(opened.locator("pre").first).to_contain_text("What is 6 x 7?")
    go.set()
    expect(page.locator("#head .chip")).to_have_text("answered")
    expect(opened.locator("pre").first).to_be_visible()
    expect(page.locator("#clusters td.number")).to_have_text(["2 of 3", "1 of 3"])
    expect(page.locator("#clusters td.what")).to_have_text(["41", "42"])

    page.get_by_role("button", name="Right").click()
    expect(page.locator("output")).to_have_text("Recorded as right.")
    page.get_by_label("The right answer").fill("42")
    page.get_by_role("button", name="Wrong").click()
    expect(page.locator("output")).to_have_text("Recorded as wrong, with a lesson.")
    page.get_by_role("link", name="Memory").click()
    expect(page.locator(".entry")).to_contain_text(["Its right answer: 42", "example"])
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("tr", has_text="6 x 7").locator("td.number")).to_have_text(
        ["3", "45", "cost unknown"]
    )


def test_every_page_shows_its_facts_and_keeps_html_as_text(view):
    async def script():
        phase("Gather")
        user = ScriptedModel([ToolCall("lookup"), HTML], name=HTML)
        await parallel(
            [
                lambda: agent(HTML, model=user, tools=[lookup], label="finder"),
                lambda: agent("b", model=ScriptedModel(["b\ud800\x00"]), label=HTML),
            ]
        )
        phase(HTML)
        return await agent("c", model=ScriptedModel([HTML]), label="writer")

    async def fill_the_store():
        await (flow := Workflow(script, meta={"name": HTML, "description": HTML})).run()
        await Memory().add([{"title": HTML, "text": HTML}])
        student = cast([f"{HTML} It is 5.", f"{HTML} It is 7."], feedback=HTML)
        panel = await assay.solve(
            HTML, strategy="panel", models=student, verifier=lambda a: (a.endswith("7."), HTML)
        )
        rows = [*questions(3), {"question": f"{HTML} Item 9?", "answer": 9}]
        compared = await assay.compare(rows, ["single", "vote"], models=knowing("m"))
        odd = await assay.solve(HTML, strategy=own, models=student)
        return flow.run_id, panel.run_id, odd.run_id, compared

    async def own(task):
        return assay.Outcome(answer="a", details={"rounds": [3], "clusters": ["a", "b"]})

    flow, panel, odd, compared = finish(fill_the_store())
    page = view()

    def look(path):
        page.goto(path)
        for each in page.locator(".step, .entry").all():
            each.locator("summary").click()
            expect(each.locator(".body, pre").first).to_be_visible()
        assert HTML in page.locator("body").text_content()
        assert (page.title() == "hit", page.locator("#planted, img").count()) == (False, 0)

    look("/")
    look(f"/runs/{flow}")
    expect(page.locator(".phase > summary b")).to_have_text(["Gather", HTML])
    expect(page.locator(".phase .agent .step summary b")).to_have_text(
        ["finder", "lookup", "finder"]
    )
    look(f"/runs/{panel}")
    assert page.locator("#answer").text_content() == f"{HTML} It is 7."
    expect(page.locator("#round-2 :is(del, ins)")).to_have_text(["5", "7"])
    expect(page.locator(".round .chip")).to_have_text(["failed", "passed", "the final answer"])
    expect(page.locator("#round-1 dt")).to_have_count(4)
    look(f"/runs/{odd}")
    expect(page.locator("#head")).to_contain_text("solve own")
    look("/memory")
    expect(page.locator(".experts td:nth-child(3)")).to_have_text(["1", "1", "1"])
    look("/memory?q=planted")
    look(f"/runs/{compared.run_id}")
    expect(page.locator("#members .chip[data-status=answered]")).to_have_count(8)
    look(page.get_by_role("link", name="Open the report").get_attribute("href"))
    expect(page.locator(".advice")).to_have_text(compared.advice)
    for path in ("/runs/<b>", f"/runs/{flow}/steps/{10**30}", "/?page=x", "/memory?namespace=<"):
        assert page.goto(path).status == 404


def test_the_key_guards_the_viewer_and_another_page_cannot_borrow_it(view, server, monkeypatch):
    monkeypatch.setenv("ASSAY_SERVER_KEY", "sesame-1234")
    page = view(http_credentials={"username": "", "password": "sesame-1234"})
    assert page.goto("/").status == 200
    home = page.url
    stranger = page.context.browser.new_context(base_url=home)
    for path in ("/", "/memory", "/runs/a", "/runs/a/report", "/static/live.js"):
        for headers in ({}, {"authorization": "Basic Omd1ZXNz"}, {"authorization": "Basic é"}):
            assert stranger.request.get(path, headers=headers).status == 401

    other = page.context.new_page()
    with Server() as elsewhere:
        other.goto(elsewhere.url)
        with other.expect_response(f"{home}ask") as refused:
            other.evaluate(
                """url => fetch(url, {method: "POST", mode: "no-cors", credentials: "include",
                body: '{"question": "q"}'}).catch(() => {})""",
                f"{home}ask",
            )
    assert (refused.value.status, server.requests) == (403, [])
    page.get_by_label("Question").fill("What is 6 x 7?")
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("#answer")).to_have_text("Answer: 42")


def test_a_page_shows_the_panels_evidence_and_an_answers_sources(view):
    panel = assay.solve_sync(
        "7 x 18?", strategy="panel", kind="math", models=solver([120, 126], ["No.", 126])
    )
    Path("facts.txt").write_text(quote := "Write <b>126</b> on the crate.")
    grounded = assay.solve_sync(
        "What?", files=["facts.txt"], grounded=True, models=ScriptedModel(quote)
    )
    (page := view()).goto(f"/runs/{panel.run_id}")
    expect(page.locator("#round-1 dt").first).to_have_text("heuristic-solver failed")
    expect(page.locator("#round-1 dt").nth(1)).to_have_text(
        "logic-analyst: disagrees, by calculation"
    )
    page.goto(f"/runs/{grounded.run_id}")
    expect(page.locator(".source")).to_have_text(f"facts.txt {quote}")
