"""The queries behind the lists and the review's queues, in SQLite and PostgreSQL."""

from quiz import knowing

from assay import Memory, solve, solve_many
from assay.learning.given_answers import answer_of_row
from assay.learning.label_export import export_labels
from assay.learning.verdicts import record_verdict
from assay.memory.browsing import matching_entries
from assay.runtime.settings import Settings
from assay.store.database import open_database
from assay.store.listing import ROW_SORTS, RUN_SORTS, ListQuery, listed_rows, listed_runs
from assay.store.queues import QueueProgress, next_in_queue, queue_progress
from assay.store.step_lists import steps_containing


async def test_lists_and_queues_agree_with_what_was_done(location, tmp_path):
    asked = ["Item 1? nul \0 Straße", f"Item 2? {'long ' * 2000}", "Item 3? a_b\\"]
    how = {"models": knowing("m"), "strategy": "single"}
    job = (await solve_many(asked, keep=None, **how)).run_id
    alone = (await solve("Item 4?", verifier=lambda _: False, **how)).run_id
    with open_database(location) as database:

        def numbers(**query):
            found = listed_rows(database, job, ListQuery(**{"sort": "row"} | query))
            return [row.number for row, _ in found.items]

        first = next_in_queue(database, job, "audit", -1)
        settings, given = Settings().with_environment(), answer_of_row(database, first)
        for correct, answer in ((True, None), (False, "7")):
            await record_verdict(settings, given, correct, answer, "audit")
        assert queue_progress(database, job, "audit") == QueueProgress(3, 1, 1, 1)
        assert queue_progress(database, job, "unsure") == QueueProgress(0, 0, 0, 0)
        assert next_in_queue(database, job, "audit", -1).draw > first.draw
        assert numbers(status="marked wrong") == [first.number]
        assert [numbers(search=each) for each in ("STRASSE", "_", "\\")] == [[1], [3], [3]]
        assert numbers(sort="tokens", descending=True)[0] == 2
        assert all(sorted(numbers(sort=each)) == [1, 2, 3] for each in ROW_SORTS)
        for sort in RUN_SORTS:
            listing = listed_runs(database, None, ListQuery(sort=sort))
            assert listing.counts == {"failed": 1, "finished": 1}
            assert listing.items[0].id == (job if sort == "started" else alone)
        member = listed_rows(database, job, ListQuery(sort="row")).items[0][0].run_id
        hits = [steps_containing(database, member, it) for it in ('"1? NUL" strasse', '"nul item"')]
        assert [bool(each) for each in hits] == [True, False]
        assert export_labels(database, tmp_path / "labels.jsonl").rows == 1


async def test_memory_is_searched_as_the_lists_are(location):
    await Memory().add(["Die Straße ist lang.", "The road is long."])
    with open_database(location) as database:
        found = [
            matching_entries(database, "default", each, "", range(9)).counts["note"]
            for each in ("STRASSE", '"road is"', '"is road"', "is")
        ]
    assert found == [1, 1, 0, 2]
