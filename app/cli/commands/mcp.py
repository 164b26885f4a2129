"""`amicus mcp`: runs the MCP server."""

import asyncio
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec

from amicus.agent.spec import Spec
from amicus.app.cli.options import REMOTE_RUNNERS, JudgeOptions, with_judge_options
from amicus.errors import needs_extra


@with_judge_options(without=REMOTE_RUNNERS)
def mcp(options: JudgeOptions) -> None:
    """Serve the judge and the tools to an MCP client, over stdio."""
    if not find_spec("mcp"):
        raise needs_extra("amicus mcp", "mcp")

    from amicus.app.adapters.mcp_server import create_server, serve_stdio
    from amicus.eval_runs.judge import Judge

    # The protocol uses stdout, and a user's tool file may print while it is imported.
    with redirect_stdout(sys.stderr):
        spec = Spec.resolve(**options)
        server = create_server(Judge(**options), spec.caches_tools, spec.tool_timeout)
    asyncio.run(serve_stdio(server))
