"""The command that serves MCP clients."""

import sys
from contextlib import redirect_stdout
from importlib.util import find_spec

from amicus.app.options import JudgeOptions, with_judge_options
from amicus.errors import InputError, needs_extra


@with_judge_options
def mcp(options: JudgeOptions) -> None:
    """Serve the judge and the tools to an MCP client, over stdio."""
    if not find_spec("mcp"):
        raise needs_extra("amicus mcp", "mcp")
    if options.batch_api or options.ray:
        raise InputError("--batch-api and --ray are for whole files. Leave them out of amicus mcp.")

    import asyncio

    from amicus.agent.choose_tools import choose_tools
    from amicus.app.mcp_server import create_server, serve
    from amicus.eval_runs.judge import Judge

    # Stdout is the protocol's, and a user's file of tools may print as it loads.
    with redirect_stdout(sys.stderr):
        judge = Judge(**options.arguments())
        server = create_server(judge, choose_tools(options.tools, judge.rubric), not options.no_cache)
    asyncio.run(serve(server))
