"""What the main path does not need, it does not import."""

import json
import subprocess
import sys
from pathlib import Path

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


EXAMPLES = Path(__file__).parents[2] / "examples"
COMMAND = """
import atexit, sys
from amicus.app.cli import main

atexit.register(lambda: print(*sys.modules))
main(sys.argv[1:])
"""
# Together these take longer to import than the whole command takes.
SLOW_AND_UNUSED = {
    *("jinja2", "langchain_core", "langgraph", "markdown_it", "openai", "snowballstemmer"),
    *("scipy.optimize", "scipy.sparse", "scipy.stats"),
    *("amicus.agent.scoring.reply_parser", "amicus.agent.weights.built_in", "amicus.eval_runs.pairwise"),
    *("amicus.eval_runs.runners.live", "amicus.tools.files.parsers", "amicus.tools.text.numbers"),
}


def test_a_command_with_checks_alone_loads_no_slow_module_that_it_does_not_use():
    arguments = ["score", EXAMPLES / "agent_runs.jsonl", "--rubric", EXAMPLES / "agent_checks.yaml"]
    printed = subprocess.check_output([sys.executable, "-c", COMMAND, *arguments], text=True)
    loaded = set(printed.splitlines()[-1].split())
    assert "6 of 6 scored by checks alone" in printed
    assert "amicus.tools.measures.calls" in loaded
    assert not loaded & SLOW_AND_UNUSED
