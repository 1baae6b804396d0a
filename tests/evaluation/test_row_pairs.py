"""Which of today's rows are a baseline's."""

from pathlib import Path

import pytest

from assay import Question, read_questions
from assay.data.gold import gold_text
from assay.evaluation.baseline_file import StoredQuestion
from assay.evaluation.grading_terms import tests_digest as digest
from assay.evaluation.row_pairs import own_key, pair_rows


def table(texts, **columns):
    return [
        {"text": text, "answer": text[0], **{name: each[at] for name, each in columns.items()}}
        for at, text in enumerate(texts)
    ]


def paired(before, now, old_prompt="{text}", prompt="Say: {text}"):
    old = read_questions(before, prompt=old_prompt)
    stored = [
        StoredQuestion(
            id=each.id,
            question=each.question,
            gold=gold_text(each.answer),
            answers=[],
            key=own_key(each),
            hidden_tests=digest(each),
        )
        for each in old
    ]
    questions = {str(at): each for at, each in enumerate(read_questions(now, prompt=prompt))}
    unprompted = lambda: [] if old_prompt else read_questions(now)  # noqa: E731
    return pair_rows(stored, list(old[0]._row.shown), questions, unprompted)


def ids(found):
    return {int(row): each.id for row, each in found.paired.items()}


@pytest.mark.parametrize("prompt", ["Now: {text}", "{note}: {text}", "{note}"])
def test_rows_that_moved_pair_whatever_the_prompt_shows(prompt):
    found = paired(table("abc", note="xxx"), table("cab", note="yyy"), prompt=prompt)
    assert ids(found) == {0: 3, 1: 1, 2: 2}


def test_a_renamed_column_and_a_baseline_with_no_prompt_pair():
    renamed = [{"body": it, "more": "x", "answer": it} for it in "ba"]
    assert ids(paired(table("ab"), renamed, prompt="{more} {body}")) == {0: 2, 1: 1}
    passages = [{"context": it, "question": "Which?", "answer": "x"} for it in "ab"]
    assert ids(paired(passages, passages[::-1], None, "{question} {context}")) == {0: 2, 1: 1}


def test_rows_that_came_went_or_have_another_gold_are_set_apart():
    now = table("dbca")
    now[2]["answer"] = "z"
    found = paired(table("abce"), now)
    assert ids(found) == {1: 2, 3: 1}
    assert (found.added, found.gold_changed) == (["0"], ["2"])
    assert [each.id for each in found.removed] == [4]


def test_rows_with_one_text_pair_by_their_golds_and_only_once():
    found = paired(table("aa", answer="xy"), table("aaa", answer="yxx"))
    assert (ids(found), found.added) == ({0: 2, 1: 1}, ["2"])


def test_a_records_order_is_no_change_of_gold_but_a_hidden_test_is():
    before = table("ab", answer=['{"a": 1, "b": 2}', "x"], hidden_tests=["", "assert f(1)"])
    now = table("ab", answer=[{"b": 2, "a": 1}, "x"], hidden_tests=["", "assert f(2)"])
    found = paired(before, now)
    assert (ids(found), found.gold_changed) == ({0: 1}, ["1"])


@pytest.mark.parametrize(
    ("old_ids", "new_ids", "reworded"),
    [
        (["k", "l", "m"], ["k", "l", "m"], ["2"]),
        ([70, 12, 31], [70, 12, 31], ["2"]),
        ([None] * 3, [None] * 3, []),
        ([0, 1, 2], [0, 1, 2], []),
        (["k", "l", "m"], ["l", "k", "m"], []),
        (["k", "m", "m"], ["k", "m", "m"], []),
    ],
)
def test_an_edited_text_pairs_only_by_an_id_that_stays_with_its_row(old_ids, new_ids, reworded):
    found = paired(table(["a", "b", "c"], id=old_ids), table(["a", "b", "c!"], id=new_ids))
    assert (found.reworded, len(found.paired)) == (reworded, 2 + len(reworded))


def test_a_column_that_happens_to_hold_an_old_question_does_not_take_its_place():
    found = paired(table("abc"), table(["a", "b", "new"], answer="abc"))
    assert (ids(found), found.added) == ({0: 1, 1: 2}, ["2"])


def test_another_table_with_the_same_ids_does_not_pair():
    names = ["q1", "q2", "q3", "q4"]
    found = paired(table("abcd", id=names, answer="yynn"), table("efgh", id=names, answer="yyny"))
    assert (found.paired, len(found.added)) == ({}, 4)


def test_a_file_goes_by_what_it_holds():
    for name, text in {"a": "one", "b": "one", "c": "two"}.items():
        Path(name).write_text(text)
    first, moved, other = (own_key(Question("What?", files=[name])) for name in "abc")
    assert first == moved != other


def test_a_row_that_is_there_twice_does_not_unpair_the_edited_ones():
    before = table([f"a{n}" for n in range(20)], id=[f"k{n}" for n in range(20)])
    now = [each | {"text": each["text"] + "!" * (at < 8)} for at, each in enumerate(before)]
    found = paired(before, [*now, now[-1]])
    assert (len(found.paired), len(found.reworded), found.added) == (20, 8, ["20"])
