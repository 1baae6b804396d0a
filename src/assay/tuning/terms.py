"""The terms that a tuning's report uses, each with its meaning."""

from assay.tuning.figures import TuningFigures
from assay.tuning.verdict import percent

# Each is explained if the report's stages or curve have its words.
_OF_STAGES = {
    "lead": "how many votes one answer has more than the next",
    "agreement": "a vote's lead divided by the samples drawn, or a strategy's own confidence",
    "probability": "what the model gave the tokens of its answer. It ranks answers, and no more",
    "margin": "how far the classifier's first label is ahead of its second, from 0 to 1",
    "abstain": "give the best guess with the status abstained, outside the promise",
}
_OF_STATUSES = {
    "failed its test": "it was within the limit here, but by so little that it may be luck",
    "not tested": "testing stops at the first failure, and one before it failed",
}


def terms_of(found: TuningFigures) -> dict[str, str]:
    goal, terms = found.goal, {}
    if found.measured and goal.match:
        terms["agreeing"] = f"the same answer as one call to {goal.match}, which can itself err"
    elif found.measured:
        terms["answered"] = "the share of the questions not abstained on, also called coverage"
    if found.measured:
        terms["calls, tokens, money"] = "means for one question. They are estimates, not promises"
    stages = [*found.stages, *(it for each in found.frontier for it in each.stages)]
    words = " ".join([*stages, *(each.name for each in found.curve)])
    terms |= {term: meaning for term, meaning in _OF_STAGES.items() if term in words}
    if found.frontier:
        terms["frontier"] = "the policies that no certified one beats in both results and cost"
        terms["certified"] = "it passed an exact test on answers that had no part in choosing it"
    statuses = {each.status for each in found.frontier}
    terms |= {term: meaning for term, meaning in _OF_STATUSES.items() if term in statuses}
    terms[f"{percent(goal.confidence_level)} confidence"] = (
        f"at most {percent(1 - goal.confidence_level)} of tunings certify a policy that breaks "
        "the limit"
    )
    return terms
