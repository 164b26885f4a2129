import pytest

from amicus import Rubric
from amicus.agent.setup import REVISION, Setup
from amicus.agent.upgrades import upgraded


@pytest.mark.parametrize(("limit", "is_excused"), [(9, True), (5, False)])
def test_a_newer_tool_of_a_check_is_an_upgrade_only_with_the_same_options(limit, is_excused):
    rubric = Rubric(criteria=[{"name": "short", "check": {"tool": "format", "max_words": 9}}])
    stored, now = (
        Setup.model_construct(rubric=rubric, revision=revision, prompts={}, fit=None, checks={"short": tool})
        for revision, tool in (
            (REVISION - 1, {"version": 2, "max_words": limit}),
            (REVISION, {"version": 3, "max_words": 9}),
        )
    )
    assert ("checks" in upgraded(stored, now)) == is_excused
