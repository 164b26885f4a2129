import pytest

from amicus.prompts.rubric_files import inline_rubric, load_rubric
from amicus.tools.selection import choose_tools


@pytest.mark.parametrize(
    ("rubric", "names"),
    [
        (load_rubric("math"), ["arithmetic", "python"]),
        (inline_rubric(["charm: it delights"]), ["nli", "python"]),
        (inline_rubric(["shape: it is valid JSON"]), ["format", "nli", "python"]),
    ],
)
def test_only_tools_that_suit_the_rubric_are_chosen(rubric, names):
    assert [tool.card.name for tool in choose_tools(None, rubric)] == names
