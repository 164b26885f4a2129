import sys

import pytest
from support.endpoint import output_of

from amicus import InputError, to_frame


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
