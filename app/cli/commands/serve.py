"""`amicus serve`: runs the HTTP service that grades posted items."""

import ipaddress
import os
import secrets
import socket
from asyncio import Future
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from amicus.app.cli.options import Columns, JudgeOptions, Out, mapped, with_judge_options
from amicus.app.cli.run_folder import new_run_folder
from amicus.app.cli.signals import SHUTDOWN_SECONDS, until_stopped
from amicus.app.cli.terminal import err, plain, warn
from amicus.app.web.http_server import listen
from amicus.app.web.service.limits import ServiceLimits
from amicus.errors import counted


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
    from amicus.app.web.service.server import run_service
    from amicus.eval_runs.judge import Judge

    source = Path("live")
    named, judge, folder = mapped(source, columns).columns, Judge(**options), out or new_run_folder(source)
    limits = ServiceLimits(max_body, queue, wait, shutdown=SHUTDOWN_SECONDS)
    given = os.environ.get("AMICUS_TOKEN", "").strip()
    token = given or secrets.token_urlsafe(24)

    async def work(stop: Future[None]) -> None:
        on_ready = partial(_show_address, listener, folder, None if given else token)
        left = await run_service(judge, named, folder, listener, token, limits, stop, on_ready)
        note = f" {counted(left, 'stored item')} will be graded at the next start with --out {folder}"
        err.print(plain(f"Stopped.{note if left else ''}"))

    with listen(host, port) as listener:
        until_stopped(work)


def _show_address(listener: socket.socket, folder: Path, token: str | None) -> None:
    host, port = listener.getsockname()[:2]
    print(f"http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    if token:
        print(f"Authorization: Bearer {token}", flush=True)
    err.print(
        plain(f"POST items to /v1/score. Verdicts are stored in {folder}. Press Ctrl-C to stop.", "dim")
    )
    if not ipaddress.ip_address(host).is_loopback:
        warn("Other machines can reach this, without encryption. Put a TLS proxy before it.")
