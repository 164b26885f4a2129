"""What a run cost."""

import pytest
from support.endpoint import say

from amicus import Judge
from amicus.agent.panels.panel_file import Member, Panel


@pytest.mark.parametrize(("price", "cost"), [((10, 100), 2 * (1200 + 40_000) / 1e6), (None, None)])
def test_a_panel_costs_what_each_member_used_at_its_own_price(price, cost, endpoint, tmp_path):
    used = {"own": (1000, 100), "own/large": (2000, 200)}
    endpoint.script = lambda body: say("Good.\nScore: 5", usage=used[body["model"]])
    members = [Member(judge="own", price=(1, 2)), Member(judge="own/large", price=price)]
    Panel(members=members).save(tmp_path / "panel.yaml")
    judge = Judge(panel="panel.yaml", base_url=endpoint.url, criteria="quality: how good", mode="plain")
    run = judge.run([{"output": "One."}, {"output": "Two."}], out="run")
    assert run.summary().cost == pytest.approx(cost)
