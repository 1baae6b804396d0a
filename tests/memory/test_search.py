import asyncio
import random

import pytest

from assay import Memory, UsageError, Workflow, solve
from assay.store.namespace import BLOCK
from assay.testing import ScriptedModel

NOTES = [
    {"title": "Salt Road", "text": "Salt Road is a 1971 film directed by Mira Olsk."},
    {"title": "Mira Olsk", "text": "Mira Olsk (1930 to 2001) grew up in Tarnby."},
    {"title": "Pine Road", "text": "Pine Road is a street with a bakery."},
    {"title": "Returns", "text": "Parcels can be sent back free within 30 days."},
    {"title": "index", "text": "The wifi password is on the fridge."},
    {"title": "盐路", "text": "《盐路》是一部由陈美兰执导的电影。"},
    {"title": "陈美兰", "text": "陈美兰出生于青岛，早年学习绘画。"},
    {"title": "退货", "text": "商品在三十天内可以免费退货。"},
]


class Topics:
    name = "topics"

    def embed(self, text):
        return [0.1, any(word in text for word in ("Parcels", "refund")), "film" in text]


@pytest.fixture
async def memory(location):
    opened = Memory()
    await opened.add(NOTES)
    return opened


async def found(memory, query, k=5, **options):
    return [(hit.title, hit.stage) for hit in await memory.search(query, k, **options)]


async def test_each_stage_finds_what_it_is_for(memory):
    assert await found(memory, "pine road!", 1) == [("Pine Road", "exact")]
    assert await found(memory, "sending a parcel") == [("Returns", "bm25")]
    hits = await found(memory, "Where was the director of Salt Road raised?", 2)
    assert (hits[0][0], hits[1]) == ("Salt Road", ("Mira Olsk", "graph"))
    assert await found(memory, "refund") == await found(memory, "") == []


async def test_chinese(memory):
    assert (await found(memory, "几天内能免费退？", 1))[0][0] == "退货"
    hits = await found(memory, "电影盐路的导演老家在哪里？", 2)
    assert (hits[0][0], hits[1]) == ("盐路", ("陈美兰", "graph"))


async def test_vectors_are_compared_only_with_the_same_embedders(location):
    memory = Memory(embedder=Topics())
    await memory.add(NOTES)
    assert await found(memory, "refund") == [("Returns", "vector")]
    assert (await memory.status())["embedded"] == len(NOTES)
    other = Topics()
    other.name = "other"
    assert await found(Memory(embedder=other), "refund") == []
    status = await Memory().status()
    assert (status["embedder"], status["stages"]) == (None, ["exact", "bm25", "graph"])


@pytest.mark.embedded
async def test_the_default_embedder_finds_a_paraphrase():
    pytest.importorskip("onnxruntime")
    memory = Memory(embedder="auto")
    await memory.add([*NOTES, "The automobile would not start on cold mornings."])
    (hit,) = await memory.search("car engine trouble in winter", 1)
    assert (hit.stage, hit.text[:14]) == ("vector", "The automobile")
    assert (await found(memory, "三十天内免费退货吗", 1))[0] == ("退货", "bm25")


async def test_adding_twice_adds_once_and_forgetting_removes_every_trace(memory):
    ids = await memory.add(NOTES)
    assert len(await memory.entries()) == len(NOTES)
    with pytest.raises(UsageError, match="no entry 'ffff'"):
        await memory.forget(ids[1], "ffff")
    assert (await memory.get(ids[1][:8])).title == "Mira Olsk"
    await memory.forget(ids[1])
    assert await found(memory, "Tarnby") == []
    assert "Mira Olsk" not in dict(await found(memory, "Mira Olsk"))


async def test_namespaces_are_apart(memory):
    other = Memory("team-b")
    await other.add(["Salt is sodium chloride."])
    assert [hit.text for hit in await other.search("salt")] == ["Salt is sodium chloride."]
    await other.clear()
    assert await other.search("salt") == []
    assert len(await memory.entries()) == len(NOTES)


async def test_the_order_of_adding_and_forgetting_does_not_change_scores():
    chance = random.Random(0)
    words = [f"word{letter}" for letter in "abcdfghijklm"] + ["Ann Lee", "Bo Ray", "Cy Fox"]
    notes = [f"{' and '.join(chance.choices(words, k=6))} {n}" for n in range(BLOCK + 40)]
    whole, piecemeal = Memory("whole"), Memory("piecemeal")
    await whole.add(notes[20:])
    dropped = (await piecemeal.add(notes[:-60]))[:20]
    for note in notes[-60:]:
        await piecemeal.add([note])
    await piecemeal.forget(*dropped)
    for query in ("worda wordb Ann Lee", f"wordc {BLOCK + 39}", "7 wordd"):
        assert await piecemeal.search(query, 10) == await whole.search(query, 10) != []


async def test_writers_at_once_lose_nothing(location):
    await asyncio.gather(*(Memory().add([f"common note {n}", "common to all"]) for n in range(8)))
    assert len(await Memory().search("common", 20)) == 9


async def test_any_text_is_only_text(location):
    memory, text = Memory(), 'nul \0 \'; drop table -- %_ "AND" NEAR(* 🙂 zebra'
    await memory.add([{"title": text, "text": text}])
    assert [(hit.title, hit.text) for hit in await memory.search(text)] == [(text, text)]


async def test_a_long_document_is_found_by_its_passage():
    memory, filler = Memory(), "Nothing happens in this paragraph. " * 30
    parts = [f"Part {n}. {filler}" for n in range(20)]
    parts[13] += "The valve is behind the boiler."
    await memory.add([{"title": "Manual", "text": "\n\n".join(parts)}])
    (hit,) = await memory.search("where is the valve", 1)
    assert "behind the boiler" in hit.text
    assert len(hit.text) <= 3000
    assert "\n\n".join(each.text for each in await memory.entries()).split() == (
        " ".join(parts).split()
    )


async def test_triples_link_notes_that_have_no_capitals():
    def extract(request):
        ends = ("ibuprofen", "warfarin") if "ibuprofen" in request.prompt else ("warfarin", "clots")
        return '{{"triples": [{{"subject": "{}", "relation": "r", "object": "{}"}}]}}'.format(*ends)

    notes = ["ibuprofen interacts with warfarin", "warfarin prevents clots"]
    plain, linked = Memory("plain"), Memory("linked")
    await plain.add(notes)
    await linked.add(notes, extract=ScriptedModel(extract))
    assert len(await plain.search("ibuprofen")) == 1
    assert [hit.stage for hit in await linked.search("ibuprofen")] == ["bm25", "graph"]


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        (["fine", {"title": "t"}], "Note 2 should look like"),
        (["fine", {"text": " "}], "note 2 is empty"),
        (["fine", {"text": 5}], "note 2"),
        (5, "not as int"),
    ],
)
async def test_a_bad_note_is_named_and_nothing_is_added(notes, message):
    with pytest.raises(UsageError, match=message):
        await Memory().add(notes)
    assert await Memory().entries() == []


@pytest.mark.parametrize(
    ("question", "shown"),
    [
        ("Where did the director of Salt Road grow up?", ["Mira Olsk", "Tarnby"]),
        ("商品可以免费退货吗？", ["三十天"]),
        ("How many days are in a leap year?", []),
        ("Which road leads to Rome?", []),
        ("一年有多少天？", []),
        ("退货有几天？", ["三十天"]),
        ("Can I return my parcel?", ["30 days"]),
        ("Write a function that returns the index of the largest item.", []),
    ],
)
async def test_only_what_is_relevant_reaches_the_prompt(memory, question, shown):
    model = ScriptedModel("ok")
    await solve(question, models=model, memory=memory)
    prompt = model.requests[0].prompt
    assert all(each in prompt for each in shown)
    assert (prompt == question) == (not shown)


async def test_a_resume_sees_what_was_recalled_the_first_time(memory):
    model = ScriptedModel("ok")

    def script():
        return solve("Is sending parcels back free?", models=model, memory=memory)

    run = Workflow(script)
    await run.run()
    await memory.add(["Sending parcels back is no longer free."])
    await Workflow(script, resume_run_id=run.run_id).run()
    assert len(model.requests) == 1
