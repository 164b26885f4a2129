"""How long the viewer takes to open and query a large run, on a synthetic store."""

import json
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from urllib.request import ProxyHandler, build_opener

from driver import AMICUS, environment, parser, print_head, print_row, workspace
from playwright.sync_api import sync_playwright

from amicus.agent.setup import ModelRef
from amicus.criterion import Criterion
from amicus.eval_runs.store.database import RunDatabase
from amicus.eval_runs.store.manifest import Manifest
from amicus.rubric import Rubric

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
QUERIES = {
    "heading": "",
    "first page": "items",
    "last page": "items?offset={last}",
    "sorted by score": "items?order=lowest&criterion=quality",
    "one system": "items?system=s3",
    "search": "items?search=word4242",
    "an item": "item?id={last}",
}


def write_run(folder: Path, items: int) -> None:
    """Writes a run with rows of about 1 KB straight into the tables, which is far faster than judging."""
    rng = random.Random(0)
    words = [f"word{n}" for n in range(10_000)]
    texts = [" ".join(rng.choices(words, k=20)) for _ in range(5_000)]
    rubric = Rubric(criteria=[Criterion(name="quality", definition="how good it is")])
    folder.mkdir()
    Manifest(judge=ModelRef(model="synthetic"), mode="plain", rubric=rubric).save(folder)
    with closing(RunDatabase.for_writing(folder)) as store, store.db as db:
        for n in range(items):
            id_, value, (output, reason, *source) = str(n), rng.uniform(1, 5), rng.choices(texts, k=7)
            row = {"id": id_, "input": " ".join(source), "output": output, "system": f"s{n % 8}"}
            scores = {"quality": {"value": value, "method": "logprobs", "reason": reason}}
            verdict = {"id": id_, "status": "scored", "scores": scores, "weighted": (value - 1) / 4}
            db.execute("INSERT INTO items VALUES (?, ?, 1, '')", [id_, n + 1])
            db.execute("INSERT INTO rows VALUES (?, ?)", [id_, json.dumps(row)])
            db.execute("INSERT INTO verdicts VALUES (?, 'scored', ?)", [id_, json.dumps(verdict)])


def fetch(url: str) -> float:
    began = time.perf_counter()
    with build_opener(ProxyHandler({})).open(url) as response:
        response.read()
    return time.perf_counter() - began


def open_in_browser(address: str, repeats: int) -> tuple[list[float], float]:
    """Seconds from navigation to the first rows, for each load, and to the charts on the first."""
    # The page's own clock, since Playwright's waits look only now and then.
    watch = """new MutationObserver(() => {
        window.rows ??= document.querySelector("tbody a") && performance.now();
        window.charts ??= document.querySelector(".bars") && performance.now();
    }).observe(document, {childList: true, subtree: true})"""
    loads = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for _ in range(repeats):
            with browser.new_context() as context:
                page = context.new_page()
                page.add_init_script(watch)
                page.goto(address)
                for drawn in (".bars", "tbody a"):
                    page.locator(drawn).first.wait_for(timeout=0)
                loads.append(page.evaluate("[rows / 1000, charts / 1000]"))
    return [rows for rows, _ in loads], loads[0][1]


@contextmanager
def served(folder: Path, amicus: str | Path = AMICUS) -> Iterator[str]:
    """Starts a viewer with an empty cache, and yields its address."""
    command = [amicus, "view", "run", "--no-open"]
    with subprocess.Popen(
        command, cwd=folder, env=environment(folder), stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().strip()
            fetch(address)
            yield address
        finally:
            server.terminate()


def api(address: str, path: str) -> str:
    return f"{address.partition('?')[0]}api/runs/run/{path}".rstrip("/")


def first_overview(folder: Path, amicus: str | Path) -> float:
    with served(folder, amicus) as address:
        return fetch(api(address, "overview"))


def print_times(name: str, times: list[float]) -> None:
    print_row(name, f"{median(times):.2f} s", f"{max(times):.2f} s")


def main() -> None:
    cli = parser(__doc__)
    cli.add_argument("--items", type=int, default=100_000)
    cli.add_argument("--repeats", type=int, default=3, help="of each step; the median is shown")
    cli.add_argument("--other", type=Path, help="another installation's `amicus`, to time its overview too")
    args = cli.parse_args()

    with workspace(0) as folder:
        write_run(folder / "run", args.items)
        print_head("step", "median", "slowest")
        with served(folder) as address:
            for name, query in QUERIES.items():
                url = api(address, query.format(last=args.items - 1))
                print_times(name, [fetch(url) for _ in range(args.repeats)])
            times, charts = open_in_browser(address, args.repeats)
            print_times("first rows in Chromium", times)
            print_times("charts in Chromium, the first time", [charts])
        # In turns, so that both meet the same load.
        commands = [AMICUS, *([args.other.absolute()] if args.other else [])]
        rounds = [[first_overview(folder, each) for each in commands] for _ in range(args.repeats)]
        ours, *others = map(list, zip(*rounds, strict=True))
        print_times("overview", ours)
        for theirs in others:
            print_times("the other's overview", theirs)
            print_row("ratio", f"{median(theirs) / median(ours):.1f}", "")


if __name__ == "__main__":
    main()
