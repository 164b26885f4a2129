"""Runs one candidate judge on the exam's pairs, and collects its answers."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from amicus.agent.models.limits.budget import BudgetSpent
from amicus.analysis.resamples import Floats
from amicus.errors import InputError, RunStopped
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.studies.exam.questions import name_of, sides
from amicus.item import Item, digest
from amicus.pair import Pair
from amicus.usage import Usage
from amicus.verdict import Verdict

# Below this share of answered pairs, the results describe only the pairs that suited the judge.
_LEAST_ANSWERED = 0.8


class Candidate:
    """A judge under examination, with its verdicts so far. `error` says why it dropped out, if it did."""

    def __init__(self, name: str, judge: Judge, folder: Path, pointwise: bool) -> None:
        self.name = name
        self.folder = folder / f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40].strip('-')}-{digest(name)[:6]}"
        self.verdicts: dict[str, Verdict] = {}
        self.error: str | None = None
        self.stopped: InputError | RunStopped | None = None
        self._judge, self._pointwise = judge, pointwise
        self._pairs: dict[str | None, Pair] = {}
        self._items: dict[str | None, Item] = {}

    def take_exam(self, pairs: Sequence[Pair], *, twice: bool = False) -> None:
        """Judges the pairs in the candidate's run.

        Pairs are always asked in both orders. When items are scored one by one, `twice` scores each again.
        """
        if self.error or not pairs:
            return
        try:
            self.verdicts = {verdict.id: verdict for verdict in self._ask(pairs, twice)}
        except BudgetSpent:
            # All candidates share the budget, so running out of it is not this judge's failure.
            raise
        except (InputError, RunStopped) as error:
            self.error, self.stopped = str(error), error
            return
        done = int(np.isfinite(self.answers(pairs)).all(axis=1).sum())
        if done < _LEAST_ANSWERED * len(pairs):
            causes = Counter(verdict.error for verdict in self.verdicts.values() if verdict.error)
            otherwise = "no criterion applied" if self._pointwise else "it judged them in one order only"
            cause = max(causes, key=causes.__getitem__, default=otherwise)
            self.error = f"answered {done} of {len(pairs)} pairs: {cause}"

    def answers(self, pairs: Sequence[Pair]) -> Floats:
        """Returns the judge's preference for `a` in each pair, in the form that `analysis.exam` takes."""
        read = self._from_scores if self._pointwise else self._from_orders
        return np.array([read(pair) for pair in pairs], dtype=float).reshape(-1, 2)

    @property
    def confidence_from(self) -> str | None:
        """The source of the judge's confidence, such as logprobs or score gaps."""
        if self._pointwise:
            return "score gaps"
        scored = [verdict for verdict in self.verdicts.values() if verdict.status == "scored"]
        method = Counter(verdict.method for verdict in scored).most_common(1)[0][0]
        return "stated" if method == "single" else method

    @property
    def usage(self) -> Usage:
        """The requests and tokens used so far."""
        return sum((verdict.usage for verdict in self.verdicts.values()), Usage())

    def _ask(self, pairs: Sequence[Pair], twice: bool) -> list[Verdict]:
        if not self._pointwise:
            self._pairs |= {pair.id: pair for pair in pairs}
            return self._judge.compare(
                list(self._pairs.values()), out=self.folder, debias="swap", confidence=True
            )
        for item in (item for pair in pairs for item in sides(pair)):
            for name in _ids(item)[: 2 if twice else 1]:
                self._items[name] = item.model_copy(update={"id": name})
        return self._judge.batch(list(self._items.values()), out=self.folder)

    def _from_orders(self, pair: Pair) -> list[float]:
        shown = self.verdicts[pair.id or ""].arrangements
        return [shown.get("given", np.nan), 1 - shown.get("exchanged", np.nan)]

    def _from_scores(self, pair: Pair) -> list[float]:
        a, b = map(self._scores, sides(pair))
        return [0.5 + (ours - theirs) / 2 for ours, theirs in zip(a, b, strict=True)]

    def _scores(self, item: Item) -> list[float]:
        first, again = _ids(item)
        verdicts = self.verdicts[first], self.verdicts.get(again, self.verdicts[first])
        return [self._overall(item, v) if v.status == "scored" else np.nan for v in verdicts]

    def _overall(self, item: Item, verdict: Verdict) -> float:
        """Returns the weighted score without any fit, which would credit the judge with the tools' work."""
        own = {name: score.own for name, score in verdict.scores.items()}
        weighted = self._judge.rubric.for_item(item).weighted(own)
        return np.nan if weighted is None else weighted


def _ids(item: Item) -> tuple[str, str]:
    return (name := name_of(item)), f"{name}:again"
