"""What the main path does not need, it does not import."""

import json
import subprocess
import sys

SCRIPT = """
import json, sys
from amicus import Judge, Rubric

def loaded():
    return sorted({name.partition(".")[0] for name in sys.modules if name.startswith("lang")})

checks = Judge(rubric=Rubric(criteria=[{"name": "valid", "check": {"tool": "format", "json": True}}]))
verdicts = [checks.score({"output": "{}"}), *checks.batch([{"output": "{}"}], out="run")]
for_checks = loaded()
verdicts.append(Judge("m", base_url=sys.argv[1], criteria="quality: how good").score({"output": "Short."}))
long_input = [name for name in sys.modules if "long_input" in name]
print(json.dumps([[verdict.status for verdict in verdicts], for_checks, loaded(), long_input]))
"""


def test_checks_need_no_langchain_and_a_short_item_needs_no_long_input(endpoint):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, endpoint.url], text=True)
    statuses, for_checks, for_a_model, long_input = json.loads(printed)
    assert statuses == ["scored"] * 3
    assert (for_checks, long_input) == ([], [])
    assert "langgraph" in for_a_model
