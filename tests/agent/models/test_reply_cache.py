"""A reply is used again only to resume its own run, or where the user asks for the cache."""

import itertools
import time

import pytest

from amicus.agent.panels.panel_file import Panel
from amicus.agent.trace import Trace
from amicus.events import Replied, Reply

ROWS = [{"id": "a", "output": "Yes."}]


def counting(endpoint):
    points = itertools.cycle("12345")
    endpoint.script = lambda body: f"Score[quality]: {next(points)}"


def values(verdicts):
    return sorted(verdict.scores["quality"].value for verdict in verdicts)


def test_a_new_run_sees_that_the_model_has_changed(score, endpoint):
    endpoint.replies("Score[quality]: 5")
    assert score(ROWS, "--gate", "quality >= 4").status == 0
    endpoint.replies("Score[quality]: 1")
    assert score(ROWS, "--gate", "quality >= 4", "--out", "second").status == 1


def test_with_the_flag_a_reply_serves_for_a_day(score, endpoint, monkeypatch):
    score(ROWS, "--cache")
    score(ROWS, "--cache", "--out", "second")
    assert len(endpoint.requests) == 1
    tomorrow = time.time() + 24 * 3600 + 1
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    score(ROWS, "--cache", "--out", "third")
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize("cache", [None, True])
def test_equal_items_are_judged_apart(make_judge, endpoint, cache):
    counting(endpoint)
    assert values(make_judge(mode="plain", cache=cache).batch([{"output": "Yes."}] * 3)) == [1, 2, 3]


@pytest.mark.parametrize("cache", [None, True])
def test_members_on_one_model_vote_apart(make_judge, endpoint, cache):
    counting(endpoint)
    panel = Panel(members=[{"judge": "scripted", "name": name} for name in "abc"])
    verdict = make_judge(model=None, panel=panel, mode="plain", cache=cache).score(ROWS[0])
    assert values(verdict.votes.values()) == [1, 2, 3]


def test_a_resumed_member_does_not_take_anothers_reply():
    trace = Trace("1")
    trace.remember([Replied(key="k", thread="a", model="m", reply=Reply(text="5"), seconds=0)])
    assert list(trace.replies) == [("a", "k")]
