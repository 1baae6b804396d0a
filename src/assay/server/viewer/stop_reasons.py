"""Why a strategy stopped, in words."""

_WHY = {
    "answered": "The strategy went through all its steps",
    "passed": "The answer passed the check",
    "max_attempts": "It made as many attempts as it may, and none was accepted",
    "budget": "The budget ran out before the strategy was done",
    "provider_error": "The provider failed before the strategy was done",
    "error": "An error ended it before there was an answer",
    "agreed": "One answer was far enough ahead in the vote",
    "max_samples": "The vote drew as many samples as it may",
    "scattered": "The samples disagreed so much that more would not have settled the vote",
    "no_answer": "No sample gave an answer that could vote",
    "good_enough": "The judge's score reached the threshold",
    "no_improvement": "The latest answer scored no better than the one before",
    "judge_failed": "The judge failed, so the answers could not be ranked",
    "synthesis_failed": "The request for a final answer failed, so this is an earlier one",
    "no_tension": "The opposing view found nothing to dispute",
    "max_rounds": "It went through as many rounds as it may",
    "max_calls": "It made as many calls as it may, and no answer reached the goal",
    "solved": "An answer reached the score that counts as solved",
    "max_depth": "The search went as deep as it may",
    "pruned": "No line of thought was good enough to go on with",
    "confirmed": "Evidence agrees with the answer",
    "repeated": "The student reached this answer twice, blind, but no calculation agrees with it",
    "confident": "The confidence reached the threshold for stopping",
    "low_entropy": "The round's samples mostly agreed",
    "entropy_stalled": "The samples agreed no more than in the round before",
    "unchanged": "The student repeated an earlier answer",
    "accepted": "The experts' review accepted the answer",
    "overruled": (
        "The review accepted the latest answer, but samples or evidence are against it. "
        "This is the best supported one"
    ),
    "unsure": "No stage of the policy was sure enough to answer",
    "changed": "The policy's function no longer asks as it did in tuning, so its promise is void",
    "no_sources": "Nothing was recalled or given that an answer could rest on",
    "not_stated": "The model found no answer in the sources",
    "unsupported": "The sources do not support the answer",
}
_BY_A_POLICY = {"confident": "A stage of the policy was sure enough to answer"}


def stop_reason_in_words(reason: str, by_a_policy: bool = False) -> str:
    """A user's own strategy can give any reason."""
    known = _WHY | _BY_A_POLICY if by_a_policy else _WHY
    return f"{known[reason]}." if reason in known else f"The strategy's reason is “{reason}”."
