"""The Memory page, in headless Chromium."""

from browsing import HTML, finish
from oracle import cast
from playwright.sync_api import expect

import assay
from assay import Memory


def test_every_entry_is_counted_reached_and_found_by_its_answer(view):
    async def fill():
        memory = Memory()
        await memory.add([{"title": f"Note {n}", "text": f"Shelf {n} is full."} for n in range(30)])
        await memory.teach(
            [
                {"question": f"Where is parcel {n}?", "answer": "Zürich" if n % 2 else "card_lost"}
                for n in range(130)
            ]
            + [{"question": "w" * 400, "answer": HTML}]
        )
        student = cast(["It is five.", "It is seven."])
        await assay.solve("Which?", strategy="panel", models=student, verifier=lambda a: "sev" in a)

    finish(fill())
    (page := view(viewport={"width": 390, "height": 700})).goto("/memory")
    entries, pager = page.locator("#entries .entry"), page.locator(".pager").first

    def search(words):
        page.get_by_label("Search").fill(words)
        with page.expect_navigation():
            page.get_by_role("button", name="Search").click()

    expect(page.locator("#kinds a")).to_have_text(
        ["all 162", "lessons 1", "notes 30", "examples 131"]
    )
    seen = set()
    for first, last in [(1, 50), (51, 100), (101, 150), (151, 162)]:
        expect(pager).to_contain_text(f"Entries {first} to {last} of 162")
        seen |= set(entries.evaluate_all("all => all.map(each => each.id)"))
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        if last < 162:
            pager.get_by_role("link", name="Next").click()
    assert len(seen) == 162

    search("ZÜRICH")
    expect(pager).to_contain_text("Matches 1 to 50 of 65")
    pager.get_by_role("link", name="Last").click()
    expect(entries).to_have_count(15)
    search("card_lost 128")
    expect(entries.locator("summary")).to_have_text(["example Where is parcel 128? → card_lost"])
    search("where parcel shelf")
    expect(entries).to_have_count(0)
    expect(page.locator("#nearest h2")).to_contain_text("the nearest 10")
    search("seven")
    expect(entries.locator(".chip")).to_have_text(["lesson"])
    search('"><a id=planted')
    expect(entries).to_contain_text([HTML])
    expect(page.locator("#planted")).to_have_count(0)
    search("%")
    expect(page.locator("#entries")).to_contain_text("No entry contains these words.")

    page.goto("/memory?kind=note&page=9")
    expect(pager).to_contain_text("Entries 1 to 30 of 30")
    search("1")
    expect(pager).to_contain_text("Matches 1 to 12 of 12")
    for path in ("/memory?kind=x", "/memory?page=x"):
        assert page.goto(path).status == 404
