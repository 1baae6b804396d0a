import pytest
from oracle import numbering

import assay
from assay import create_reflection_engine, solve


async def test_the_stages_are_spread_over_the_roster_and_nobody_reviews_their_own():
    result = await create_reflection_engine("q", roster=[numbering("a"), numbering("b")]).run()
    history = result["history"]
    assert [each["stage"] for each in history] == [
        *["gather"] * 4,
        "frame",
        *["critique"] * 4,
        "synthesize",
    ]
    assert [each["label"] for each in history[:4]] == [
        "broad",
        "critical",
        "practitioner",
        "opposing stakeholder",
    ]
    assert "".join(each["model"] for each in history) == "abab" + "a" + "baba" + "a"
    assert (result["final_answer"], result["heterogeneous"]) == (history[-1]["text"], True)


@pytest.mark.parametrize("restricted", [False, True])
async def test_access_lists_decide_what_each_stage_sees(restricted):
    writer, framer, critic, last = map(numbering, ["view", "frame", "crit", "last"])
    await create_reflection_engine(
        "q",
        roster=[numbering("spare")],
        angles=["a {lawyer}", "成本"],
        angle_models={"a {lawyer}": writer, "成本": writer},
        frame_model=framer,
        critique_model=critic,
        synthesize_model=last,
        use_access_lists=restricted,
    ).run()

    def sees(request):
        texts = ("view1", "view2", "frame1", "crit1", "crit2")
        return " ".join(text for text in texts if text in request.prompt)

    assert "a {lawyer}" in writer.requests[0].prompt
    seen = [sees(each) for each in (*framer.requests, *critic.requests, *last.requests)]
    if restricted:
        assert seen == ["view1 view2", "view1", "view2", "frame1 crit1 crit2"]
    else:
        assert seen == [
            "view1 view2",
            *["view1 view2 frame1"] * 2,
            "view1 view2 frame1 crit1 crit2",
        ]


async def test_the_rival_comes_from_another_model_and_reaches_the_synthesis(caplog):
    first, second = numbering("a"), numbering("b")
    result = await assay.create_quality_workflow_engine(
        "q", "adversarial", roster=[first, second]
    ).run()
    rival, final = result["history"][-2:]
    assert (result["mode"], rival["stage"], rival["model"], final["model"]) == (
        "adversarial",
        "rival",
        "b",
        "a",
    )
    assert rival["text"] in first.requests[-1].prompt
    assert not caplog.records

    alone = await solve("q", strategy="adversarial", models=first)
    assert not alone.details["heterogeneous"]
    assert "the rival is that same model" in caplog.text


async def test_the_quality_engine_runs_a_dialectic_too():
    engine = assay.create_quality_workflow_engine(
        "q", "dialectic", roster=[numbering(scores=[5, 4])]
    )
    result = await engine.run()
    assert [each["stage"] for each in result["history"]] == [
        "thesis",
        "tension",
        "antithesis",
        "synthesis",
    ]
    with pytest.raises(assay.UsageError, match="mode must be"):
        assay.create_quality_workflow_engine("q", "vote")


async def test_a_synthesis_that_fails_the_check_gives_way_to_a_view_that_passed():
    outcome = await solve(
        "q", strategy="reflection", models=numbering(), verifier=lambda a: a == "m2"
    )
    assert (outcome.answer, outcome.status) == ("m2", "verified")


async def test_a_model_for_an_angle_that_is_not_there_is_refused():
    engine = create_reflection_engine("q", roster=[numbering()], angle_models={"bord": numbering()})
    with pytest.raises(assay.UsageError, match="'bord', which is not among"):
        await engine.run()


@pytest.mark.parametrize(
    ("question", "asked", "not_asked"),
    [
        ("应该租车还是买车？", "调整信号：", "Triggers:"),
        ("Faut-il louer ou acheter un vélo ?", "headings in the language", "调整信号"),
        ("Rent or buy?", "Triggers:", "headings in the language"),
    ],
)
async def test_a_decisions_headings_are_in_the_language_of_the_question(question, asked, not_asked):
    await solve(question, strategy="reflection:angles=a", models=(model := numbering()))
    assert (asked in model.requests[-1].prompt, not_asked in model.requests[-1].prompt) == (
        True,
        False,
    )
