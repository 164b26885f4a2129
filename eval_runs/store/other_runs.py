"""Loads the runs given with `--with`: other judges' scores of the same items, which a fit can combine."""

from collections.abc import Sequence
from pathlib import Path

from amicus.agent.weights.fitted import OtherScores
from amicus.errors import InputError
from amicus.eval_runs.store.run import StoredRun
from amicus.options import option


def other_scores(folders: Sequence[str | Path]) -> OtherScores:
    """Reads each item's scores from these runs, without checks. Raises `InputError` if two share a judge."""
    runs = [StoredRun(folder).of_items() for folder in folders]
    judges = [run.manifest.judge.model for run in runs]
    if len(set(judges)) < len(runs):
        raise InputError(f"Each run given with {option('with_runs')} must be by a different judge.")
    inputs: dict[str, dict[str, float]] = {}
    for judge, run in zip(judges, runs, strict=True):
        for item, verdict in run:
            rubric = run.manifest.rubric
            judged = verdict.scores.keys() & rubric.judged.by_name.keys()
            scores = {f"with.{judge}.{name}": verdict.scores[name].value for name in sorted(judged)}
            # A fit is learned from stored items, and applied to them as they are graded.
            for key in {item.fingerprint(), rubric.subject(item).fingerprint()}:
                inputs.setdefault(key, {}).update(scores)
    return OtherScores(judges, inputs)
