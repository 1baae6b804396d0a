"""Comparisons under a scripted judge, for the tests of what reports show of it."""

import json
import re

from oracle import answer_in, grade
from quiz import number_in

from assay import Arm, compare
from assay.testing import ScriptedModel
from assay.verifiers import Judge

FLIPS, TIES, FAILS = 0, 1, 2  # the numbers of the questions on which the judge does that


def judge(scores, reason="Answer {} is fuller."):
    """It prefers `good`, whatever `scores` it gives to each text alone."""

    def reply(request):
        if answer := answer_in(request):
            return grade(next(score for text, score in scores.items() if text in answer))
        n, first = number_in(request.prompt), re.search(r"<answer_A>\n(.*)", request.prompt)[1]
        winner = {FLIPS: "A", TIES: "tie"}.get(n, "A" if first == "good" else "B")
        said = {"reason": reason.replace("{}", winner), "winner": winner}
        return "Hm." if n == FAILS else json.dumps(said)

    return Judge(model=ScriptedModel(reply, name="lab:judge"))


def judged(grader, count=12, writers=(("alice", "bad"), ("bob", "good")), **options):
    arms = [
        Arm("single", name=name, models=ScriptedModel(text, name=f"lab:{name}"))
        for name, text in writers
    ]
    questions = [f"Item {n}?" for n in range(count)]
    return compare(questions, arms, grader=grader, baselines=False, **options)
