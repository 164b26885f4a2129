"""Runs the service from start to stop."""

import asyncio
import ipaddress
import os
import secrets
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Option

from amicus.app.cli.options import Columns, JudgeOptions, Out, mapped, with_judge_options
from amicus.app.cli.signals import SHUTDOWN_SECONDS, until_stopped
from amicus.app.cli.terminal import err, plain
from amicus.app.web.http_server import create_server, listen
from amicus.app.web.service.limits import ServiceLimits
from amicus.app.web.service.routes import create_service
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.results.slices.fields import store_columns


@with_judge_options(without=("batch_api",))
def serve(
    options: JudgeOptions,
    out: Out = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8040,
    columns: Columns = None,
    queue: Annotated[int, Option(min=1, metavar="N", help="The most items without a verdict.")] = 1000,
    wait: Annotated[
        float, Option(min=0, max=3600, metavar="SECONDS", help="How long a request waits for its verdicts.")
    ] = 60,
    max_body: Annotated[int, Option(min=1, metavar="BYTES", help="The largest request.")] = 4 * 2**20,
) -> None:
    """Grade items that are posted over HTTP. The token is AMICUS_TOKEN, or one that is printed."""
    from amicus.app.cli.run_folder import new_run_folder
    from amicus.app.web.service.limits import ServiceLimits
    from amicus.eval_runs.judge import Judge

    source = Path("live")
    named, bounds = mapped(source, columns).columns, ServiceLimits(max_body, queue, wait)
    serve_until_stopped(Judge(**options), named, out or new_run_folder(source), host, port, bounds)


def serve_until_stopped(
    judge: Judge, columns: Mapping[str, str], folder: Path, host: str, port: int, bounds: ServiceLimits
) -> None:
    """Until SIGTERM or Ctrl-C."""
    with listen(host, port) as listener:
        until_stopped(lambda stop: run_service(judge, columns, folder, listener, bounds, stop))


async def run_service(
    judge: Judge,
    columns: Mapping[str, str],
    folder: Path,
    listener: socket.socket,
    bounds: ServiceLimits,
    stop: asyncio.Future[None],
) -> None:
    """On the home loop, until `stop` resolves."""
    given, reader = os.environ.get("AMICUS_TOKEN", "").strip(), judge._reader(columns)
    token = given or secrets.token_urlsafe(24)
    async with judge._live(folder) as live:
        store_columns(folder, columns)
        server = create_server(create_service(live, reader, token, bounds), grace=SHUTDOWN_SECONDS + 1)
        running = asyncio.create_task(server.serve([listener]))
        try:
            _announce(listener, folder, None if given else token)
            await asyncio.wait([running, stop], return_when=asyncio.FIRST_COMPLETED)
            server.should_exit = True
            await live.close(SHUTDOWN_SECONDS)
        finally:
            # Closing the run answers the requests that still wait, so that the server can end.
            server.should_exit = True
            await live.close()
            await running
        left = len(live.pending)
    todo = f" {left:,} items are stored, and will be graded at the next start with --out {folder}" * bool(
        left
    )
    err.print(plain(f"Stopped.{todo}"))


def _announce(listener: socket.socket, folder: Path, token: str | None) -> None:
    host, port = listener.getsockname()[:2]
    print(f"http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    if token:
        print(f"Authorization: Bearer {token}", flush=True)
    err.print(
        plain(f"POST items to /v1/score. Verdicts are stored in {folder}. Press Ctrl-C to stop.", "dim")
    )
    if not ipaddress.ip_address(host).is_loopback:
        err.print(
            plain("Other machines can reach this, without encryption. Put a TLS proxy before it.", "yellow")
        )
