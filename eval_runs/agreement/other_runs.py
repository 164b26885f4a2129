"""Other judges' runs, as inputs of a fit."""

from collections.abc import Mapping, Sequence

from amicus.errors import InputError
from amicus.eval_runs.store.run import Run
from amicus.item import Item


class OtherRuns:
    """Other judges' scores as inputs, named `with.JUDGE.CRITERION`. An item counts if it is the same."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.names = [run.manifest.judge.model for run in runs]
        if len(set(self.names)) < len(runs):
            raise InputError("Each run given with --with must be by a different judge.")
        self._inputs: dict[str, dict[str, float]] = {}
        for name, run in zip(self.names, runs, strict=True):
            for item, verdict in run.of_items():
                scores = {
                    f"with.{name}.{criterion}": score.value for criterion, score in verdict.scores.items()
                }
                self._inputs.setdefault(item.fingerprint(), {}).update(scores)

    def __call__(self, item: Item) -> Mapping[str, float]:
        return self._inputs.get(item.fingerprint(), {})
