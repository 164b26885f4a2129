import sys

import pytest
from support.endpoint import larger, output_of

from amicus import InputError, Run, to_frame
from amicus.eval_runs.results.summaries.pairs import summarise_pairs


@pytest.fixture
def run(make_judge, endpoint):
    endpoint.script = lambda body: f"<i>Because</i>\nScore: {output_of(body)}"
    return make_judge().run([{"id": f"<i>{o}", "output": o, "system": "<i>s"} for o in "4?"], out="run")


def test_html_is_escaped(run):
    page, scored, unscored = run._repr_html_(), *(verdict._repr_html_() for _, verdict in run)
    assert "1 of 2 scored" in page and "&lt;i&gt;s" in page
    assert "&lt;i&gt;Because" in scored and "unscored" in unscored
    assert "<i>" not in page + scored + unscored


def test_a_frame_keeps_unscored_items(run):
    pytest.importorskip("pandas")
    for frame in (run.to_frame(), to_frame(verdict for _, verdict in run)):
        assert list(frame["status"]) == ["scored", "unscored"]
        assert frame["quality"].mean() == 4


def test_without_pandas(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(InputError, match="pip install pandas"):
        to_frame([])


def test_pairs_and_ranks_show_their_systems_and_ranks_have_a_row_for_each_item(make_judge, endpoint):
    items = [{"id": s, "input": "Count.", "output": n, "system": s} for s, n in (("low", "1"), ("high", "2"))]
    endpoint.script = larger
    (verdict,) = make_judge().compare(items, out="pairs")
    assert len(to_frame(verdict)) == 1
    endpoint.script = lambda body: (
        "Rank[A]: 1\nRank[B]: 2" if larger(body)[-1] == "A" else "Rank[A]: 2\nRank[B]: 1"
    )
    make_judge().rank(items, out="ranks")
    assert Run("ranks").to_frame()[["system", "rank"]].to_numpy().tolist() == [["high", 1], ["low", 2]]
    for folder in "pairs", "ranks":
        assert summarise_pairs(Run(folder)).records == {"high": (1, 0, 0), "low": (0, 0, 1)}
        assert ">high<" in Run(folder)._repr_html_()
