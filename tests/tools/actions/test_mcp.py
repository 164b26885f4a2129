import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import mcp_shop
from support.endpoint import call

from amicus import InputError
from amicus.agent.toolbox import definition
from amicus.agent.weights.fitted import rebuild_tool
from amicus.tools.actions.mcp.sessions import close_all
from amicus.tools.base import identity
from amicus.tools.selection import choose_tools

COMMAND = f"mcp:'{sys.executable}' '{mcp_shop.__file__}'"
SECRET = "s3cret-value"


@pytest.fixture(autouse=True)
def closing():
    yield
    close_all()


def by_name(wanted):
    return {tool.card.name: tool for tool in choose_tools(wanted)}


def test_one_session_serves_all_and_is_opened_again_after_a_death(ask):
    tools = by_name(f"overlap,{COMMAND}")
    offered = definition(tools["stock"])["function"]["parameters"]
    assert (offered["required"], offered["properties"]["size"]["enum"]) == (["title"], ["S", "L"])
    assert "3 of hat in S" in ask(tools["stock"], {"title": "hat"})
    assert '"title" is a required' in ask(tools["stock"], {"title": ""})
    first = ask(tools["pid"])
    assert "failed" in ask(tools["refuse"]) and ask(by_name(COMMAND)["pid"]) == first
    assert "stopped answering" in ask(tools["die"])
    assert "failed" not in (second := ask(tools["pid"])) and second != first
    for name in "stock", COMMAND:
        with pytest.raises(InputError, match="no tool"):
            rebuild_tool(name, identity(tools["stock"]))


def test_a_run_stores_no_secret_and_leaves_no_server(endpoint, write_items):
    server = {"command": sys.executable, "args": [mcp_shop.__file__], "env": {"SHOP_KEY": "${KEY}"}}
    Path("servers.json").write_text(json.dumps({"mcpServers": {"shop": server}}), encoding="utf-8")
    endpoint.replies(call("refuse", "pid"), "Score: 3")
    command = [Path(sys.executable).with_name("amicus"), "score", write_items([{"output": "x"}])]
    command += ["--criterion", "good: it is", "--judge", "m", "--base-url", endpoint.url]
    command += ["--tools", "servers.json", "--out", "run"]
    done = subprocess.run(command, env=os.environ | {"KEY": SECRET}, capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    stored = b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file()).decode(
        "latin-1"
    )
    assert "the key [hidden] is wrong" in stored
    assert SECRET not in stored + done.stderr and "mcp_shop" not in stored
    with pytest.raises(ProcessLookupError):
        os.kill(int(stored.partition("pid: ")[2].partition(".")[0]), 0)


def test_over_http(ask):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, mcp_shop.__file__, str(port)]) as server:
        try:
            for _ in range(300):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            tools = by_name(f"http://127.0.0.1:{port}/mcp?key={SECRET}")
            assert "3 of hat in L" in ask(tools["stock"], {"title": "hat", "size": "L"})
            told = [ask(tools["die"]), ask(tools["pid"]), ask(tools["pid"])]
            assert all("MCP server" in text and SECRET not in text for text in told), told
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("mcp:", "mcp:COMMAND"),
        ("mcp:./no-such-server", "cannot be reached"),
        (f"mcp:{sys.executable} -c 'raise SystemExit(\"no, key\")'", "last words: no, key"),
        ("absent.json", "absent.json"),
    ],
)
def test_a_server_that_does_not_start(wanted, message):
    with pytest.raises(InputError, match=message):
        choose_tools(wanted)
