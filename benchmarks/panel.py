"""Panels and cascades of the recorded judges, through the arithmetic that `--panel` uses."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from common import parser, print_row, read_lines

from amicus.agent.panels.panel_file import Panel
from amicus.analysis.exam import same_winner
from amicus.analysis.panel import combine, is_confident, pair_confidence, vote_weights
from amicus.pair import winner_of

STRONG = {"nfqa": "gpt4", "llmbar": "GPT-4"}
SURE = Panel.model_fields["sure"].default
_SHARE = {"a": 1.0, "b": 0.0, None: 0.5}


class Recorded:
    """The recorded judges' votes on a data set. Only `credit` reads the human labels."""

    def __init__(self, data: Path, name: str) -> None:
        labels = {row["id"]: row["human"] for row in read_lines(data / f"{name}.jsonl")}
        rows = read_lines(data / "recorded" / f"{name}.jsonl")
        self.human = [labels[row["id"]] for row in rows]
        self.winners = {judge: [row["winners"][judge] for row in rows] for judge in rows[0]["winners"]}
        self.votes = {
            judge: [(_SHARE[first] + _SHARE[swapped]) / 2 for first, swapped in orders]
            for judge, orders in self.winners.items()
        }

    def consistency(self, judge: str, rows: Sequence[int] | None = None) -> float:
        orders = self.winners[judge] if rows is None else [self.winners[judge][row] for row in rows]
        return same_winner(np.array([[_SHARE[first], _SHARE[swapped]] for first, swapped in orders]))

    def weights(self, judges: Sequence[str], rows: Sequence[int] | None = None) -> dict[str, float]:
        found = {judge: self.consistency(judge, rows) for judge in judges}
        return {j: w for j, w in vote_weights(found, len(self.human if rows is None else rows)).items() if w}

    def odds(self, judges: Sequence[str]) -> dict[str, float]:
        return {judge: (share := self.consistency(judge)) / (1 - share) for judge in judges}

    def panel(self, weights: dict[str, float]) -> list[float]:
        columns, vote_shares = [self.votes[judge] for judge in weights], list(weights.values())
        return [combine(votes, vote_shares) for votes in zip(*columns, strict=True)]

    def credit(self, p_a: Sequence[float]) -> list[float]:
        """Returns the credit on each pair that people decided: 1 if right, and one half for a tie."""
        decided = [(winner_of(p), human) for p, human in zip(p_a, self.human, strict=True) if human != "tie"]
        return [0.5 if ours == "tie" else float(ours == human) for ours, human in decided]

    def accuracy(self, p_a: Sequence[float]) -> float:
        return float(np.mean(self.credit(p_a)))


def members(data: Recorded) -> None:
    print_row("judge", "consistency", "accuracy", "weight")
    weights = data.weights(list(data.votes))
    for judge, votes in data.votes.items():
        figures = (data.consistency(judge), data.accuracy(votes), weights.get(judge, 0))
        print_row(judge, *(f"{figure:.4f}" for figure in figures))


def rules(data: Recorded) -> None:
    """Each rule on all judges, and on every smaller panel against that panel's own best member."""
    judges = list(data.votes)
    alone = {judge: data.accuracy(votes) for judge, votes in data.votes.items()}
    panels = [some for size in range(2, len(judges)) for some in itertools.combinations(judges, size)]
    tried: dict[str, Callable[[Sequence[str]], dict[str, float]]] = {
        "equal votes": lambda some: dict.fromkeys(some, 1.0),
        "odds of consistency": data.odds,
        "vote_weights": data.weights,
    }
    print_row("rule", "all judges", "smaller panels within 0.005 of their best", "mean gap", "worst gap")
    for name, rule in tried.items():
        gaps = np.array([data.accuracy(data.panel(rule(p))) - max(map(alone.get, p)) for p in panels])
        whole, close = data.accuracy(data.panel(rule(judges))), f"{sum(gaps >= -0.005)} of {len(gaps)}"
        print_row(name, f"{whole:.4f}", close, f"{gaps.mean():+.4f}", f"{gaps.min():+.4f}")
    random = np.random.default_rng(0)
    for size in (40, 100):
        exams = [random.choice(len(data.human), size, replace=False).tolist() for _ in range(100)]
        found = np.array([data.accuracy(data.panel(data.weights(judges, rows))) for rows in exams])
        close = sum(found >= max(alone.values()) - 0.005)
        print(f"{size} pairs: mean {found.mean():.4f}, least {found.min():.4f}, {close}% within 0.005")


def cascade(data: Recorded, strong: str) -> None:
    weights = data.weights([judge for judge in data.votes if judge != strong])
    cheap = data.panel(weights)
    print(f"First stage: {', '.join(weights)}. Second: {strong}.")
    print_row("sure", f"share of {strong}'s calls", "accuracy")
    for threshold in sorted({0, 0.5, 0.7, SURE, 0.9, 1}):
        kept = [is_confident(pair_confidence(p_a), threshold) for p_a in cheap]
        p_a = np.where(kept, cheap, data.votes[strong]).tolist()
        print_row(threshold, f"{1 - np.mean(kept):.3f}", f"{data.accuracy(p_a):.4f}")


def main() -> None:
    folder = parser(__doc__).parse_args().data
    for name, strong in STRONG.items():
        print(f"\n{name}")
        data = Recorded(folder, name)
        members(data)
        rules(data)
        cascade(data, strong)


if __name__ == "__main__":
    main()
