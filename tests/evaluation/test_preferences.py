"""With the judge, a result says who won each question and why, and shows no score against that."""

from pathlib import Path

from judged import FAILS, FLIPS, TIES, judge, judged

AGREEING, CONTRARY = {"good": 8, "bad": 5}, {"good": 3, "bad": 9}


async def test_each_question_has_the_choice_and_the_reason_for_each_order():
    found = await judged(judge(AGREEING), count=4, repeats=2)
    results = [[(it.repeat, it.result) for it in each.preferences] for each in found.questions]
    assert results == [[(0, it), (1, it)] for it in ("flipped", "tied", "failed", "won")]
    orders = [each["preferences"][0]["orders"] for each in found.to_dict()["questions"]]
    assert orders[3] == [
        {"first": "bob", "winner": "bob", "reason": "Answer A is fuller."},
        {"first": "alice", "winner": "bob", "reason": "Answer B is fuller."},
    ]
    winners = [[each["winner"] for each in orders[at]] for at in (FLIPS, TIES, FAILS)]
    assert winners == [["bob", "alice"], [None, None], []]
    assert (found.judge, "80.0%" in str(found)) == ("lab:judge", True)


async def test_scores_that_contradict_the_verdict_are_only_in_the_json():
    found = await judged(judge(CONTRARY), by="question")
    assert (found.comparisons[0].verdict, found.arms[1].score) == ("better", 0.3)
    assert "so the scores are only in the JSON" in found.warnings[-1]
    found.write_report("r.html")
    for shown in (str(found), Path("r.html").read_text()):
        assert not [it for it in ("30.0%", "90.0%", "NET", " of 10") if it in shown]


async def test_against_a_baseline_the_lost_rows_are_those_that_the_judge_chose_against():
    before = await judged(judge(CONTRARY), writers=[("one", "good")])
    now = await judged(judge(CONTRARY), writers=[("one", "bad")], baseline=before, fail_if="worse")
    assert (now.gate.status, now.questions[3].preferences[0].result) == ("failed", "lost")
    assert "90.0%" not in str(now)
    now.write_junit("junit.xml")
    assert Path("junit.xml").read_text().count("Lower on") == now.comparisons[0].losses == 9
    now.write_report("r.html")
    assert "one (baseline) beats" in Path("r.html").read_text()


async def test_the_report_says_why_the_judge_was_not_asked():
    writers = [("a", "good"), ("b", "good"), ("c", lambda request: ValueError("broken"))]
    (await judged(judge(AGREEING), 1, writers)).write_report("r.html")
    page = Path("r.html").read_text()
    assert "not asked: the answers are the same" in page
    assert "not asked: c gave no answer" in page
