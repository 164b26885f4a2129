"""How a run shows in a notebook."""

from itertools import islice

from amicus._html import element, table
from amicus.eval_runs.reports.pair_summary import summarise_pairs
from amicus.eval_runs.reports.summary import summarise
from amicus.eval_runs.store.run import Run

_MOST_ROWS = 10


def run_html(run: Run) -> str:
    verdicts = [verdict for _, verdict in islice(run, _MOST_ROWS + 1)]
    head = (summarise(run) if run.manifest.kind == "score" else summarise_pairs(run))._repr_html_()
    rows = ([verdict.id, verdict.headline] for verdict in verdicts[:_MOST_ROWS])
    more = element("p", f"The first {_MOST_ROWS}. to_frame() has them all.") if verdicts[_MOST_ROWS:] else ""
    return head + table(["item", "verdict"], rows) + more
