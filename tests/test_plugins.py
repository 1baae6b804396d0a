"""Installed packages add strategies, graders and providers through entry points."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parent.parent / "examples/plugin"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as pip does. The example's is installed from the start."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))

    def add(name, groups):
        (info := site / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        lines = (
            f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in points.items())
            for group, points in groups.items()
        )
        (info / "entry_points.txt").write_text("".join(lines))

    shutil.copy(EXAMPLE / "assay_example_plugin.py", site)
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    add("example", project["entry-points"])
    return add


def test_a_package_adds_a_strategy_a_grader_and_a_provider(install, cli):
    Path("q.csv").write_text("question,answer\nCapital of Norway?,Oslo\nOf Peru?,Lima\n")
    arms = "--strategy", "plain", "--strategy", "recheck:times=2", "--no-baselines"
    done = cli(
        "compare", "q.csv", *arms, "--grader", "contains", "--model", "canned:oslo", "--json"
    )
    found = json.loads(done.stdout)
    assert found["grader"] == "contains"
    figures = [(it["models"], it["score"], it["usage"]["calls"]) for it in found["arms"]]
    assert figures == [(["canned:oslo"], 0.5, 2), (["canned:oslo"], 0.5, 6)]
    assert "8 to 26 calls" in done.stderr


def test_its_prompts_can_be_replaced_and_its_options_are_checked(install, cli, server):
    Path("assay.toml").write_text('[prompts]\n"recheck.again" = "{question} Not {answer}."')
    assert cli("solve", "q?", "--strategy", "recheck").returncode == 0
    assert server.requests[1]["messages"][0]["content"].startswith("q? Not ok.")
    assert "valid integer" in cli("solve", "q?", "--strategy", "recheck:times=x").stderr


def test_an_option_that_is_a_list_is_written_with_bars(install, cli):
    Path("site/lists.py").write_text(
        "async def total(task, *, of: 'list[int]'): return str(sum(of))"
    )
    install("lists", {"assay.strategies": {"total": "lists:total"}})
    asked = "solve", "q", "--model", "canned:x", "--strategy"
    assert cli(*asked, "total:of=1|2").stdout == "3\n"
    assert "needs an option, as in total:of=VALUE" in cli(*asked, "total").stderr


def test_a_faulty_plug_in_is_named_and_harms_no_other(install, cli, server):
    points = {"broken": "absent:f", "vote": "absent:f", "plain": "absent:f", "odd": "math:pi"}
    install("faulty", {"assay.strategies": points})
    listing = cli("strategies", "--json")
    assert [each["name"] for each in json.loads(listing.stdout)][-2:] == ["panel", "recheck"]
    for warning in (
        "broken, which faulty adds",
        "faulty adds vote",
        "both add plain",
        "odd, which",
    ):
        assert warning in listing.stderr
    done = cli("solve", "q", "--strategy", "broken")
    assert (done.returncode, "No module named 'absent'" in done.stderr) == (2, True)
    assert not server.requests
