"""Ten open-ended design and decision problems, each with the criteria that it is judged on."""

from assay.data.question import Question

_PROBLEMS = {
    "clinic-bookings": (
        "A chain of 12 physiotherapy clinics double-books about 30 appointments a week, because "
        "its website and its front desks write to separate calendars that sync every five minutes. "
        "It has two developers and cannot close for a changeover. What should it build, and in "
        "what order?",
        "removes the race instead of shortening it; a changeover with no downtime and a way back; "
        "fits two developers; says how success is measured",
    ),
    "ferry-tickets": (
        "A ferry company sells 4,000 tickets a day and scans them at six piers, two of which lose "
        "their network for up to three hours. Copied tickets cost it about 2% of revenue. Design "
        "the ticket check.",
        "works offline; limits reuse of a ticket across piers; keeps boarding under three seconds "
        "a passenger; states what fraud remains and whether it is worth stopping",
    ),
    "bakery-oven": (
        "A bakery with a profit of 90,000 a year sells out by 11:00 on most days. It can buy a "
        "second oven for 60,000, add a night shift for 45,000 a year, or raise its prices. Its "
        "lease ends in 20 months. What should it do?",
        "one clear decision; uses the figures and the lease; tests demand cheaply before spending; "
        "names what would change the decision",
    ),
    "night-pages": (
        "Five engineers share an on-call rota and are woken 14 times a month. A third of those "
        "pages need action. One engineer has resigned over it, and the largest customer's contract "
        "promises 99.9% availability. Give a plan for the next 90 days.",
        "cuts pages without hiding real outages; relates to the availability promise; steps with "
        "owners and dates; measurable targets",
    ),
    "sensor-archive": (
        "A water utility gets a 200-byte reading every ten seconds from each of 50,000 sensors. "
        "Operators query the last two days constantly, and a regulator may ask for any reading of "
        "the last seven years, with a week's notice. Design the storage at low cost.",
        "correct estimates of volume; separates the two kinds of use; loses no reading that the "
        "regulator can ask for; no more parts than it needs",
    ),
    "school-places": (
        "A town has 1,200 school starters and eight schools, three of them oversubscribed. Places "
        "go first to those who rank a school first, so parents who are honest about a popular "
        "school often lose their second choice too. Propose a better way to assign places.",
        "makes honest ranking safe; deals with siblings, distance and ties; can be explained to "
        "parents; admits who loses by the change",
    ),
    "payroll-rewrite": (
        "A firm pays 8,000 people with a 25-year-old program that has no tests. Its only "
        "maintainer retires in 14 months. A vendor offers a replacement in 12 months, and the "
        "firm's own developers want 24 to rewrite it. What should the firm do?",
        "one clear decision; captures the maintainer's knowledge in time; proves that pay is "
        "unchanged before switching; a fallback if the schedule slips",
    ),
    "library-fines": (
        "A city library collects 110,000 a year in late fines and spends 40,000 collecting them. "
        "Unpaid fines block 9,000 cards, mostly in poor districts. The council fears that books "
        "will not come back without fines. Recommend a policy, and a way to test it.",
        "weighs access against returns and money; a trial that could show the policy wrong; "
        "specific measures and thresholds; feasible for a council",
    ),
    "api-limits": (
        "A public API has 3,000 customers. Three of them send 70% of its traffic in bursts that "
        "slow it for everyone, and pay 40% of its revenue. There are no limits now, and contracts "
        "need 60 days' notice of a change. Design the limits and their introduction.",
        "protects small customers soon; keeps the large ones; a concrete algorithm, figures and "
        "responses; respects the notice period",
    ),
    "vaccine-fridges": (
        "Forty rural health posts keep vaccines in fridges. Power fails about twice a week for up "
        "to 18 hours, and 11% of doses are thrown away. There is 50,000 to spend once, and almost "
        "nothing for upkeep. How should it be spent?",
        "finds out why doses are wasted before assuming it; stays within the budget for forty "
        "posts; needs little upkeep; never risks giving a spoiled dose",
    ),
}


def design_problems() -> list[Question]:
    return [Question(text, id=name, criteria=goal) for name, (text, goal) in _PROBLEMS.items()]
