"""A judge as a reward function for TRL's trainers. It does not import TRL."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from amicus.agent.notices import log
from amicus.app.adapters.cases import own_fields
from amicus.errors import InputError, unknown
from amicus.eval_runs.datasets.field_names import FIELD_OF, normalise_name
from amicus.eval_runs.judge import Judge, row_reader
from amicus.item_files import Origin
from amicus.verdict import Verdict, describe_unjudged

# The fields that are read from a data set. Its `completion` or `messages` are not the policy's output.
_DATASET_FIELDS = {"context", "reference", "tools", "expected_tools", "tests"}


def reward_function(
    judge: Judge, criterion: str | None = None, *, columns: Mapping[str, str] | None = None
) -> Callable[..., list[float | None]]:
    """Returns a function for `reward_funcs` that gives each completion a reward from 0 (worst) to 1.

    The reward is the verdict's `weighted`, or the score of one `criterion`. It is None, never 0, for a
    completion that is unscored or unjudged, or to which nothing applies. `columns` names the data set's
    columns by field, as in `{"reference": "solution"}`.

    Raises `InputError` for an unknown criterion or field. The function raises as `Judge.batch` does.
    """
    if criterion is not None and criterion not in judge.rubric.by_name:
        raise unknown("criterion", criterion, judge.rubric.by_name)
    named = dict(columns or {})
    reader, wanted = row_reader(judge, named, Origin(Path.cwd())), {"files", *own_fields(judge)}
    wanted |= {name for path in named.values() for name in (path, path.partition(".")[0])}

    def value(verdict: Verdict) -> float | None:
        if criterion is None:
            return verdict.weighted
        score = verdict.scores.get(criterion)
        return judge.rubric.by_name[criterion].merit(score.value) if score else None

    def reward(prompts: Sequence[Any], completions: Sequence[Any], **given: Any) -> list[float | None]:
        kept = {
            name: v
            for name, v in given.items()
            if name in wanted or FIELD_OF.get(normalise_name(name)) in _DATASET_FIELDS
        }
        kept |= {"input": prompts, "output": completions}
        if malformed := [
            name for name, v in kept.items() if isinstance(v, str) or len(v) != len(completions)
        ]:
            raise InputError(f"'{malformed[0]}' must be a list with one value for each completion.")
        rows = (dict(zip(kept, values, strict=True)) for values in zip(*kept.values(), strict=True))
        verdicts = judge.batch([reader.item(row, f"Completion {n}") for n, row in enumerate(rows, 1)])
        rewards = list(map(value, verdicts))
        if unrewarded := [verdict for verdict, got in zip(verdicts, rewards, strict=True) if got is None]:
            cause = (
                unrewarded[0].error or describe_unjudged(unrewarded[0].unjudged) or "it has no score to give"
            )
            log.warning(
                "%d of %d completions get no reward. The first: %s", len(unrewarded), len(rewards), cause
            )
        return rewards

    # Trainers log each reward under its function's name.
    reward.__name__ = reward.__qualname__ = f"amicus_{criterion or judge.rubric.name}"
    return reward
