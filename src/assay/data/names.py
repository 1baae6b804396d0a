"""The names under which public sets and other tools keep each part of a question.

Of several that a row has, the first is read. All of its `CONTEXTS` are.
"""

import re

QUESTIONS = (
    *("question.stem", "question", "problem", "messages", "conversations"),
    *("body.messages", "body.input", "params.messages", "instruction", "input", "ctx"),
)
PASSAGES = (
    *("passage", "passages", "context", "contexts", "body", "article", "paragraph", "story"),
    *("document", "background", "scenario", "premise", "input"),
)
CONTEXTS = (
    *("task_prefix", "instruction", "instructions", "system_prompt", "body.instructions"),
    *("params.system", *PASSAGES),
)
SCORED_CHOICES = ("target_scores", "mc1_targets")  # these mark the right one too
CHOICES = ("choices", "question.choices", "options", "answer_choices", "endings", *SCORED_CHOICES)
ANSWERS = ("answer", "ideal", "answerkey", "answer_key", *SCORED_CHOICES, "answers.text")

# A column that may well be the gold, and could be something else.
LIKE_AN_ANSWER = re.compile(
    r"(?:\w+_)?(?:answers?|solution|gold|ground_truth)|(?:expected|correct|target|reference)"
    r"(?:_output|_option|_result|_label)?|(?:gold_|true_)?labels?|answer_(?:index|idx|text)"
    r"|mc\d_targets|final_decision|\bcop\b|答案"
)
