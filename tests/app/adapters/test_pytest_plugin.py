import os
import subprocess
import sys
from pathlib import Path

import pytest

from amicus import InputError, Judge, Verdict
from amicus.testing import ScriptedJudge, assert_scores

USERS_TESTS = """
import sys
import pytest

def test_nothing_heavy_is_loaded():
    assert not {"pydantic", "langchain_core", "numpy"} & set(sys.modules)

def test_settings(judge):
    assert repr(judge) == "Judge('from-option', rubric='qa')"

@pytest.mark.amicus(criteria=["polite: it is courteous"], tools="none")
def test_marker(judge):
    from amicus.testing import assert_scores
    assert_scores(judge.score({"output": "Go away."}), polite=5)

class TestOwnFixture:
    @pytest.fixture
    def judge(self):
        return "mine"

    def test_wins(self, judge):
        assert judge == "mine"
"""


def test_the_plugin_in_a_users_project(endpoint):
    Path("test_mine.py").write_text(USERS_TESTS, encoding="utf-8")
    ini = f"[pytest]\namicus_judge = from-ini\namicus_rubric = qa\namicus_base_url = {endpoint.url}\n"
    Path("pytest.ini").write_text(ini, encoding="utf-8")
    flags = ["-p", "amicus.app.adapters.pytest_plugin", "--strict-markers", "--amicus-judge=from-option"]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run([sys.executable, "-m", "pytest", *flags], env=env, capture_output=True, text=True)
    assert "1 failed, 3 passed" in done.stdout, done.stdout
    assert "polite is 4, under 5." in done.stdout
    assert done.returncode == 1
    Path("pytest.ini").write_text(ini.replace("= qa", "= missing"), encoding="utf-8")
    flags.append("-ktest_settings")
    assert subprocess.run([sys.executable, "-m", "pytest", *flags], env=env).returncode == 4


def test_a_failure_shows_the_reason_and_the_evidence():
    model = ScriptedJudge(scores={"a": 2, "b": 5}, reason="It rambles.", consults=["overlap"])
    judge = Judge(model, criteria=["a: one", "b: two"], tools=["overlap"])
    verdict = judge.score({"output": "The cat sat.", "reference": "The cat sat down."})
    assert_scores(verdict, {"a": 2}, b=5)
    with pytest.raises(AssertionError, match=r"a is 2, under 3.\nReason: It rambles.\nEvidence:\noverlap: "):
        assert_scores(verdict, a=3, b=5)
    with pytest.raises(InputError, match="no criterion 'c'"):
        assert_scores(verdict, c=3)


def test_an_unscored_verdict_fails():
    with pytest.raises(AssertionError, match="unscored: too long"):
        assert_scores(Verdict(id="1", status="unscored", error="too long"), a=1)


@pytest.mark.parametrize("mode", ["agent", "fusion", "plain"])
def test_a_script_can_read_the_output(mode):
    judge = Judge(ScriptedJudge(scores=len), criteria=["a: one"], tools=["overlap"], mode=mode)
    verdicts = judge.batch([{"output": "x" * n, "reference": "x"} for n in (3, 1, 5)])
    assert [verdict.scores["a"].value for verdict in verdicts] == [3, 1, 5]
