"""A run's page, in headless Chromium."""

import asyncio
import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import launch
import pytest
import sqlalchemy as sa
from browsing import HTML, HURRY, NARROW, ask, assert_fits, edit_store, finish, latest_run
from loopback import completion, error, prompt_of, wait_until
from oracle import cast
from playwright.sync_api import expect

import assay
from assay import Workflow, agent, log, parallel, phase, workflow
from assay.store.database import open_database
from assay.store.deleting import delete_run
from assay.store.tables import runs, steps
from assay.testing import ScriptedModel


@pytest.fixture
def view(view):
    """Its pages look for changes five times as often."""

    def start(*flags, **context):
        (page := view(*flags, **context)).add_init_script(HURRY)
        return page

    return start


def say(text, **options):
    return partial(agent, text, model=ScriptedModel([text]), label=text, **options)


def ran(script, **options):
    finish((flow := Workflow(script, **options)).run())
    return flow.run_id


@contextmanager
def going(script, *gates):
    """A workflow that runs beside the test. Its gates open at the end."""
    flow = Workflow(script)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(flow.run_sync)
        try:
            wait_until(lambda: flow.usage.calls or ended.done())
            yield flow.run_id
        finally:
            for each in gates:
                each.set()
        ended.result()


def labels_in(groups):
    return [each.locator(".step summary b").all_text_contents() for each in groups.all()]


def test_each_fork_and_each_child_workflow_is_drawn_apart(view, cli):
    async def check_facts():
        phase("Read")
        await parallel([say("e"), say("f")])

    async def script():
        phase("Work")
        await parallel([say("a"), say("b")])
        await parallel([say("c"), say("d")])
        await workflow(check_facts)
        assay.register_workflow(HTML, say("g"))
        await workflow(HTML)

    run = ran(script)
    (page := view(**NARROW)).goto(f"/runs/{run}")
    assert labels_in(page.locator(".fork")) == [["a", "b"], ["c", "d"], ["e", "f"]]
    assert labels_in(page.locator(".phase .workflow")) == [["e", "f"], ["g"]]
    expect(page.locator(".workflow > summary b")).to_have_text(["check_facts", HTML])
    expect(page.locator(".workflow .phase > summary b")).to_have_text(["Read"])
    expect(page.locator("#unmarked, #planted")).to_have_count(0)
    assert_fits(page)
    shown = json.loads(cli("runs", "show", run, "--json").stdout)["steps"]
    assert not any({"groups", "start"} & each.keys() for each in shown)

    edit_store(steps.update().values(tags={"label": "old"}))
    page.reload()
    expect(page.locator(".step")).to_have_count(7)
    expect(page.locator("#unmarked")).to_contain_text("may hold the steps of several")


def test_a_long_run_shows_its_count_its_end_and_its_failures(view, server):
    go = threading.Event()
    server.respond = lambda body: {
        "refuse": error(400, "No such thing."),
        "ramble": completion("word " * 2000, finish="length"),
        "wait": lambda body: go.wait() and "done",
    }.get(prompt_of(body), '{"error": "length"}' * 500)

    async def script():
        for number in range(600):
            log(f"line {number}")
            if number == 550:
                await parallel([partial(agent, each) for each in ("refuse", "ramble", "fine")])
        await agent("wait")
        log("the end")

    page = view()
    with going(script, go) as run:
        page.goto(f"/runs/{run}")
        expect(page.locator("#step-counts a")).to_have_text(
            ["all 606", "running 1", "failed 2", "Go to the first failure"]
        )
        expect(page.locator("#step-pages")).to_contain_text("Steps 1 to 500 of 606")
        following = f"/runs/{run}{page.locator('#step-pages-latest').get_attribute('href')}"
        expect(page.locator("#step-pages-later")).to_have_attribute("href", "?from=500#steps")
        page.locator("#first-failure").click()
        expect(page.locator(".step:target .body")).to_be_in_viewport()
        page.locator("#steps-failed").click()
        expect(page.locator(".step .chip")).to_have_count(2)
        assert sorted(page.locator(".step .chip").all_text_contents()) == ["cut off", "error"]
        page.goto(following)
        expect(page.locator(".step").last).to_contain_text("running")
    expect(page.locator(".step").last).to_contain_text("the end")
    expect(page.locator("#step-pages")).to_contain_text("Steps 108 to 607 of 607")
    page.locator("#find").fill("RAMBLE")  # only in a prompt
    page.keyboard.press("Enter")
    expect(page.locator(".step .chip")).to_have_text(["cut off"])
    expect(page.locator("#step-pages")).to_have_text("Matches 1 to 1 of 1")


def test_a_request_is_lost_only_once_the_start_that_sent_it_is_gone(view, server, cli):
    page, go = view(), threading.Event()
    server.respond = server.hang
    start = partial(launch.python, "-m", "assay")
    head, first = page.locator("#head"), page.locator(".step", has_text="answer").first

    def told():
        listed = json.loads(cli("runs", "list", "--json").stdout)[0]
        shown = json.loads(cli("runs", "show", run, "--json").stdout)
        assert shown["usage"] == listed["usage"]
        by_step = sum(each["usage"]["lost_calls"] for each in shown["steps"])
        return listed["status"], listed["usage"]["lost_calls"], by_step, listed["in_flight"]

    with start("solve", "--strategy", "single", "What is 6 x 7?", fork=False) as process:
        try:
            wait_until(lambda: server.requests)
            page.goto(f"/runs/{(run := latest_run().id)}")
            first.locator("summary").click()
            expect(first.locator(".body")).to_contain_text("This request is in flight.")
            expect(head).to_contain_text("1 request in flight")
            assert "lost" not in page.locator("main").inner_text() + cli("runs", "show", run).stdout
            assert told() == ("running", 0, 0, 1)
        finally:
            os.kill(process.pid, signal.SIGKILL)  # and it is not waited for, so it is a zombie
        expect(head.locator(".chip")).to_have_text("interrupted")
    expect(first.locator(".body")).to_contain_text("This request was lost")
    expect(head).to_contain_text(f"assay runs resume {run}")
    assert told() == ("interrupted", 1, 1, 0)

    server.respond = lambda body: go.wait() and "Answer: 42"
    with start("runs", "resume", run):
        try:
            expect(head).to_contain_text("1 lost request, 1 request in flight")
            expect(page.locator(".step .chip")).to_have_text(["lost", "running"])
            expect(page.locator(".axis").last).to_contain_text("Resumed")
            assert told() == ("running", 1, 1, 1)
        finally:
            go.set()
    expect(head.locator(".chip")).to_have_text("answered")

    with open_database(os.environ["ASSAY_STORE"]) as database:
        delete_run(database, run)
    expect(page.locator("main")).to_contain_text(f"There is no run '{run}'")
    expect(head).to_have_count(0)


def test_a_run_whose_pid_was_reused_is_interrupted_and_one_elsewhere_says_so(view):
    run, page = ran(say("a")), view()
    page.goto(f"/runs/{run}")
    edit_store(runs.update().values(status="running", updated_at=time.time()))
    expect(page.locator("#head .chip")).to_have_text("running")
    edit_store(runs.update().values(updated_at=1e9))  # before this process began
    expect(page.locator("#head .chip")).to_have_text("interrupted")
    edit_store(runs.update().values(host="another-machine"))
    expect(page.locator("#elsewhere")).to_contain_text("It runs on another-machine")
    expect(page.locator("#returned")).to_have_count(0)
    page.route("**/*", lambda route: route.fulfill(status=503))
    expect(page.locator("#away")).to_be_visible()


def test_an_update_keeps_selection_scroll_focus_and_typing(view, server):
    gates = {"second": threading.Event(), "last": threading.Event()}
    long_reply = "\n".join(f"line {number}" for number in range(200))
    server.respond = lambda body: "Answer: 42" if "6 x 7" in prompt_of(body) else long_reply

    async def script():
        async def second():
            await asyncio.to_thread(gates["second"].wait)
            await agent("second", label="second")

        await parallel([partial(agent, "first", label="first"), second])
        await asyncio.to_thread(gates["last"].wait)

    page = view(viewport={"width": 900, "height": 400})
    with going(script, *gates.values()) as run:
        page.goto(f"/runs/{run}")
        page.locator(".step summary").click()
        (box := page.locator(".step pre").last).evaluate("box => box.scrollTop = 900")
        box.select_text()
        page.locator(".step summary").focus()
        page.evaluate("scrollTo(0, 200)")
        selected = page.evaluate("String(getSelection())")
        assert "line 199" in selected
        gates["second"].set()  # which moves the open step into a new group
        expect(page.locator(".fork .step")).to_have_count(2)
    expect(page.locator("#head .chip")).to_have_text("finished")
    expect(page.locator(".step summary").first).to_be_focused()
    assert (box.evaluate("box => box.scrollTop"), page.evaluate("String(getSelection())")) == (
        900,
        selected,
    )
    assert page.evaluate("scrollY") >= 200

    page.goto("/")
    (search := page.locator("section input[type=search]")).press_sequentially("half typ")
    asked = ask(page, "single")
    expect(page.locator("section")).to_contain_text("6 x 7")
    page.keyboard.type("ed")
    expect(search).to_have_value("half typed")

    page.goto(f"/runs/{asked}")
    (typed := page.get_by_label("The right answer")).press_sequentially("4")
    page.request.post("/v1/feedback", data={"run_id": asked, "correct": True})
    expect(page.locator("#feedback output")).to_have_text("Recorded as right.")
    page.keyboard.type("3")
    expect(typed).to_have_value("43")


def test_an_ended_run_is_not_read_again_until_it_changes(view):
    run, page, asked = ran(say("a")), view(), []
    page.goto(f"/runs/{run[:8]}")
    page.on("request", lambda each: asked.append(each.url.rpartition("/")[2]))
    while asked.count("version") < 3:
        page.wait_for_event("requestfinished")
    assert set(asked) <= {"version", "icon.svg"}


def test_clusters_count_the_samples_that_had_no_vote(view, server):
    server.script("Answer: 4", "Answer: 4", "Answer: 5", f"No idea {HTML}", error(400, "Too odd."))
    voted = assay.solve_sync(
        "2 + 2?", strategy="vote:n=5,stop=fixed", kind="math", verifier=lambda it: "5" not in it
    )
    (page := view(**NARROW)).goto(f"/runs/{voted.run_id}")
    expect(page.locator("#details h2")).to_have_text("Clusters 5 samples, of which 3 had no vote")
    expect(page.locator("#clusters td.number")).to_have_text(["2 of 5", *["1 of 5"] * 3])
    reasons = ["no vote: failed", "no vote: failed the check", "no vote: no answer to read"]
    assert sorted(page.locator(".uncounted .chip").all_text_contents()) == reasons
    expect(page.locator(".uncounted", has_text="to read")).to_contain_text(HTML)
    expect(page.locator("#stop-reason")).to_contain_text("drew as many samples as it may")
    assert_fits(page)

    del (as_released := voted.to_dict())["details"]["uncounted"]
    edit_store(runs.update().values(result=as_released))
    page.reload()
    assert sorted(page.locator(".uncounted .chip").all_text_contents()) == reasons

    server.script("No idea.")
    silent = assay.solve_sync("2 + 2?", strategy="vote:n=2,stop=fixed", kind="math")
    page.goto(f"/runs/{silent.run_id}")
    expect(page.locator("#clusters td.number")).to_have_text(["2 of 2"])
    expect(page.locator("#stop-reason")).to_contain_text("No sample gave an answer")


def test_an_experts_view_is_shown_whole(view):
    student = cast(["It is 5.", "It is 7."], feedback="A long view. " * 150 + "x" * 300)
    panel = assay.solve_sync(
        "Which?", strategy="panel", models=student, verifier=lambda it: it.endswith("7.")
    )
    (page := view(**NARROW)).goto(f"/runs/{panel.run_id}")
    sizes = page.locator("dd").evaluate_all("all => all.map(e => [e.scrollHeight, e.clientHeight])")
    assert max(sizes)[0] > 400
    assert all(whole == shown for whole, shown in sizes)
    expect(page.locator(".decision")).to_have_text("It stopped here: The answer passed the check.")
    assert_fits(page)


def test_each_trial_of_a_shared_member_has_its_own_address(view):
    replies = iter(["Answer: 2", "Answer: 1"])
    model = ScriptedModel(lambda request: next(replies, "Answer: 2"), name="small")
    rows = [{"question": f"{n} + {2 - n}?", "answer": 2} for n in range(2)]
    job = finish(assay.compare(rows, ["vote"], models=model, kind="math")).run_id
    with open_database(os.environ["ASSAY_STORE"]) as database, database.transaction() as connection:
        trials = connection.execute(sa.select(steps).where(steps.c.kind == "trial")).all()
    shared = max({it.run_id for it in trials}, key=[it.run_id for it in trials].count)
    own = [each for each in trials if each.run_id == shared]
    assert len({str(each.output["outcome"]["details"]) for each in own}) > 1
    page = view(**NARROW)
    for each in own:
        page.goto(f"/runs/{shared}?trial={each.key}")
        outcome = each.output["outcome"]
        expect(page.locator("#answer")).to_have_text(outcome["answer"])
        votes = [it["votes"] for it in outcome["details"]["clusters"]]
        shares = [f"{it} of {sum(votes)}" for it in votes]
        expect(page.locator("#clusters td.number")).to_have_text(shares)
        expect(page.locator("#trials [aria-current] b")).to_contain_text(each.tags["label"])
    page.locator("#trials a").first.click()
    expect(page.locator("#trials a").first).to_have_attribute("aria-current", "true")
    assert_fits(page)
    assert page.goto(f"/runs/{shared}?trial=none").status == 404
    page.goto(f"/runs/{job}")
    order = page.locator("section").evaluate_all("all => all.map(each => each.id)")
    assert order.index("reports") < order.index("members") < order.index("steps")
