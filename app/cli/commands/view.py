"""`amicus view` and `amicus report`: show runs in the browser, or write one as an HTML file."""

import secrets
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from typer import Argument, Option

from amicus.app.cli.gates import By
from amicus.app.cli.options import RunFolder
from amicus.app.cli.terminal import err, plain, say
from amicus.app.web.http_server import create_server, listen
from amicus.errors import InputError

_HOST = "127.0.0.1"


def view(
    folder: Annotated[
        Path | None, Argument(metavar="[RUN]", help="A run, or a folder of runs. Default: runs.")
    ] = None,
    rubric: Annotated[Path | None, Option(metavar="FILE", help="The file for the rubric editor.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    open_browser: Annotated[bool, Option("--open/--no-open", help="Open a browser.")] = True,
) -> None:
    """Look through runs, items and traces in the browser."""
    from amicus.eval_runs.store import manifest
    from amicus.eval_runs.store.run import StoredRun

    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a run, or a folder of runs.")
    root, page = folder or Path("runs"), ""
    if (root / manifest.FILE).exists():
        # The other runs in its folder are served too, so that it can be compared with them.
        found = StoredRun(root).folder.resolve()
        root, page = found.parent, f"runs/{quote(found.name, safe='')}"
    serve_viewer(root, page=page, rubric_file=rubric, port=port, open_browser=open_browser)


def serve_viewer(
    root: Path, *, page: str = "", rubric_file: Path | None = None, port: int = 0, open_browser: bool = True
) -> None:
    """Serves the viewer on loopback until Ctrl-C. `page` is the one to open, such as `runs/monday`."""
    from amicus.app.web.viewer.server import create_app

    token = secrets.token_urlsafe(24)
    with listen(_HOST, port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}#/{page.lstrip('#/')}"
        print(address, flush=True)
        err.print(plain("The viewer is at this address. Press Ctrl-C to stop it.", "dim"))
        if open_browser:
            # With some browsers, `webbrowser.open` does not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        create_server(create_app(root, token, rubric_file), grace=2).run([listener])


def report(
    folder: RunFolder,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: report.html in the run.")] = None,
    items: Annotated[
        int, Option(min=0, max=100_000, help="How many to give in full: unscored items, and the worst.")
    ] = 200,
    by: By = None,
) -> None:
    """Write a run as one HTML file that needs no server and no network."""
    from amicus.app.web.report import REPORT_FILE, render_report
    from amicus.eval_runs.store.run import StoredRun

    out = out or folder / "report.html"
    REPORT_FILE.write(out, render_report(StoredRun(folder), items, by or []))
    say(out)
