"""What a run's requests cost."""

from collections.abc import Iterable
from contextlib import closing

from amicus.eval_runs.store.database import Store
from amicus.eval_runs.store.run import StoredRun
from amicus.usage import Usage


def cost_of(run: StoredRun, usage: Usage, ids: Iterable[str]) -> float | None:
    """In dollars, for the plan and the items `ids`, which together took `usage`. None if a price is unknown.

    A panel's members each have a price, so their shares are read from the trace.
    """
    manifest = run.manifest
    if not manifest.panel:
        return manifest.price and manifest.price.of(usage.input_tokens, usage.output_tokens)
    if not manifest.prices:
        return None
    # A thread begins with its member's name, and one name may begin another.
    names = sorted((member.name for member in manifest.panel.members), key=len, reverse=True)
    cost, counted = 0.0, {None, *ids}
    with closing(Store.for_reading(run.folder)) as store:
        for item, thread, read, written in store.paid_by_thread():
            if item in counted:
                member = next((name for name in names if f"{thread}/".startswith(f"{name}/")), "")
                if member not in manifest.prices:
                    return None
                cost += manifest.prices[member].of(read, written)
    return cost
