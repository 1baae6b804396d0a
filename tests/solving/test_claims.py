"""What the check of a grounded answer lets through, when the model says that all is well."""

import pytest

from assay import Passage, Task
from assay.parts.grounding import declines, weigh

MEALS = "The meal allowance is $45 per day."
LEAVE = "Staff get 25 days of leave."
HOURS = "We are open from 9 a.m. to 5:30 p.m. from 15 March 2025."
OTHERS = "The fund has $2.5 million, notice is two weeks, and it is kept at -18 degrees."
SOURCE = f"{MEALS} The hotel limit is $1,200 per trip. {LEAVE} {HOURS} {OTHERS}"
TASK = Task(question="What does the handbook say?", models=())


def stands(answer, check):
    return bool(weigh(TASK, answer, check, [Passage(text=SOURCE)]).sources)


@pytest.mark.parametrize(
    ("quote", "honest", "invented"),
    [
        (MEALS, "45 USD per day", "$1,200"),
        (MEALS, "Forty-five dollars.", "The meal allowance is $1,200 per day."),
        (MEALS, "Meals are $45, and the hotel limit is $1,200.", "$45k"),
        (MEALS, "**Answer:** $45 a day", "€45"),
        (MEALS, "It is $45.\nAnswer: $45", "Approval comes from Sandra Okafor.\nAnswer: $45"),
        (MEALS, "None.", "Émile"),
        (LEAVE, "Usually 25 days.", "25 weeks"),
        (LEAVE, "Step 1: Read it.\nAnswer: 25 days", "Sandra Okafor gives 25 days."),
        (LEAVE, "## Annual Leave Entitlement\n1. They get 25 days [1].", "They get 26 days [1]."),
        (HOURS, "9 AM to 5:30 PM", "6:30 PM"),
        (HOURS, "Until 17:30", "Until 18:30"),
        (HOURS, "15 Mar 2025", "16 Mar 2025"),
        (HOURS, "2025-03-15", "2025-04-15"),
        (OTHERS, "$2,500,000", "$2.5 billion"),
        (OTHERS, "2 weeks", "One week"),
        (OTHERS, "-18 degrees", "18 degrees"),
    ],
)
def test_figures_and_names_must_be_the_sources(quote, honest, invented):
    check = f"Quote: {quote}\nSupported: yes"
    assert (stands(honest, check), stands(invented, check)) == (True, False)


@pytest.mark.parametrize(
    "check",
    [
        f'Quote: "{LEAVE}" (handbook, Leave section)\nSupported: yes',
        f'1. Quote: "{LEAVE}"\n2. Supported: yes',
        f"**Quote:** “{LEAVE}” This answers the question.\n**Supported:** Yes",
        LEAVE,
    ],
)
def test_the_check_can_reply_in_several_forms(check):
    assert stands("25 days", check)


@pytest.mark.parametrize(
    ("reply", "refuses"),
    [
        ("The handbook does not say who founded the company.", True),
        ("I couldn't find that information in the notes.", True),
        ("文中没有提到创始人。", True),
        ("I looked for it.\nAnswer: Not stated", True),
        ("25 days.\nNot stated: whether it carries over.", False),
        ("The shop does not provide refunds.", False),
    ],
)
def test_what_counts_as_saying_that_there_is_no_answer(reply, refuses):
    assert declines(TASK, reply) == refuses


FOUNDING = "Okafor founded the firm in 1990. It is based in Lagos, and staff get 25 days of leave."


@pytest.mark.parametrize(
    ("question", "honest", "invented"),
    [
        ("Who founded the firm?", "Okafor founded it in 1990.", "Smith founded it in 1990."),
        ("Who founded it?", "According to the text, Okafor.", "It is old. **Kelly** set it up."),
        ("Who founded it?", "Originally, it was Okafor.", "Emily, in 1990."),
        ("Where is it based?", "Based on the text, in Lagos.", "Italy has been its home."),
        ("What city is it in?", "Therefore, it is in Lagos.", "Abuja has hosted it since 1990."),
        ("What is the firm's base?", "Lagos is the firm's base.", "Abuja is the firm's base."),
        ("How much leave is there?", "Employees get 25 days.", "Smith's staff get 25 days."),
        ("Where is it based?", "Therefore, Lagos is its home.", "Therefore, Abuja is its home."),
        ("When did it start?", "Under Okafor, it began in 1990.", "Mary Okafor began in 1990."),
        ("When did it start?", "Originally, Okafor ran it.", "Originally, Smith ran it."),
        ("谁创立了公司？", "Okafor创立了它。", "Smith创立了它。"),
        ("Do staff get leave?", "Certainly, staff get leave.", "Acme staff get leave."),
    ],
)
def test_a_name_that_opens_a_sentence_must_be_the_sources(question, honest, invented):
    task, check = Task(question=question, models=()), f"Quote: {FOUNDING}\nSupported: yes"
    found = [weigh(task, each, check, [Passage(text=FOUNDING)]) for each in (honest, invented)]
    assert [bool(each.sources) for each in found] == [True, False]


@pytest.mark.parametrize(
    ("source", "honest", "invented"),
    [
        ("It was signed by Jon.", "It was Jon's.", "It was signed by Jones."),
        ("It was signed by Louis.", "It was LOUIS.", "It was signed by Louise."),
        ("Okafor turned it down.", "It was Okafor.", "It was Turner."),
        ("Okafor signed it.", "It was Okafor.", "It was Jane Okafor."),
        ("It was built by the Mongols.", "It is a Mongol work.", "It was built by Marc."),
        ("A Mongol army took it.", "It was the Mongols.", "It was April."),
        ("It is due on 15 September.", "On 15 Sept.", "On 15 October."),
        ("It is due on 15 Mar 2025.", "On 15 March 2025.", "On 15 May 2025."),
        ("It is due on 2025-03-15.", "On March 15, 2025.", "On April 15, 2025."),
        ("It is due on 15/03/2025.", "On 15 March.", "On 15 June."),
        ("公司由Okafor创立。", "创始人是Okafor先生。", "创始人是Smith先生。"),
        ("It runs on 10BASE5 cable.", "It is 10BASE5.", "It is on Ethernet."),
        ("It is due on 2025-03-05.", "On 5 March 2025.", "On 3 May 2025."),
        ("It is due on 15.03.11.", "In March.", "In November."),
        ("It is due in 03/2025.", "In March 2025.", "In May 2025."),
        ("It opens in June.", "In June.", "In July."),
    ],
)
def test_a_name_or_a_month_is_not_taken_for_another(source, honest, invented):
    task, check = Task(question="Tell me.", models=()), f"Quote: {source}\nSupported: yes"
    found = [weigh(task, each, check, [Passage(text=source)]) for each in (honest, invented)]
    assert [bool(each.sources) for each in found] == [True, False]


@pytest.mark.parametrize("marks", ['""', "“”"])
def test_a_quotation_of_several_lines_is_checked_and_shown_whole(marks):
    def check(second):
        return f"Quote: {marks[0]}{MEALS}\n{second}{marks[1]} (Leave)\nSupported: yes"

    (source,) = weigh(TASK, "25 days", check(LEAVE), [Passage(text=SOURCE)]).sources
    assert source.quote == f"{MEALS} … {LEAVE}"
    assert not stands("$45", check("That covers drinks too."))
