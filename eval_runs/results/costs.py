"""What a run's requests cost."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from amicus.eval_runs.store.database import Store
from amicus.eval_runs.store.run import StoredRun
from amicus.usage import confirmed_cost


class Spending(NamedTuple):
    """In dollars. `cost` is None where it is not known.

    `unconfirmed` is the most that requests which timed out, were interrupted or reported no usage may add.
    """

    cost: float | None
    unconfirmed: float


def spending_of(run: StoredRun, ids: Iterable[str]) -> Spending:
    """The sum over the requests for the plan and for the items `ids`, in all attempts."""
    manifest, counted = run.manifest, {None, *ids}
    with closing(Store.for_reading(run.folder)) as store:
        charges = [manifest.priced(charge) for charge in store.charges() if charge.item in counted]
    has_price = manifest.price or manifest.prices or any(charge.cost for charge in charges)
    return Spending(
        confirmed_cost(charges) if has_price else None,
        sum((charge.cost or 0 for charge in charges if not charge.confirmed), 0.0),
    )
