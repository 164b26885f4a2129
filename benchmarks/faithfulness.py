"""How well the embedded judge's faithfulness score agrees with people. `--ship` rewrites its weights.

The model of single claims and the item's weights are both fitted inside each fold.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import claims
import numpy as np
from claims import CheckedOutput
from common import parser, print_row
from scipy.stats import spearmanr

from amicus.agent.weights.fit_file import Fit
from amicus.analysis.agreement import auc
from amicus.analysis.regression import Formula, fit_formula
from amicus.analysis.resamples import Floats, bootstrap, codes, folds
from amicus.prompts.rubric_files import load_rubric, rubric_digest
from amicus.tools.base import identity
from amicus.tools.measures.nli.risk import RISK_MODEL, RiskModel
from amicus.tools.registry import find_tool

# Each input may only help (1) or only harm (-1).
ANY = {"nli.risk": -1, "nli.at_fault": -1, "overlap.log_novel_words": -1}
SUPPORT = {"nli": 1, "nli.weakest_log_odds": 1, "nli.risk_log_odds": -1}
COPYING = SUPPORT | {"nli.contradiction": -1, "overlap.copied": 1, "overlap.novel": -1}
# Short summaries are weighed as on QAGS, where errors are spliced from the source's own words.
# `overlap.from_context` is absent, and so below 0, where the source is the input alone.
SHORT = {"only_below": {"overlap.words": 80, "overlap.from_context": 0}}
# Copying counts only for what is mostly copied, and may not outvote a likely fault.
COPIED = {"only_above": {"overlap.copied": 0.5}, "only_below": SHORT["only_below"] | {"nli.risk": 0.6}}
RUBRICS = {"faithfulness": "consistency", "rag": "faithfulness"}


def level(answer: CheckedOutput) -> float:
    """People's labels on the rubric's scale. QAGS gives a share, and RAGTruth the spans."""
    if "consistency" in answer.item.human:
        return 1 + 4 * answer.item.human["consistency"]
    if answer.is_faithful:
        return 5
    spans = sum(at - 1 not in answer.marked for at in answer.marked)
    return 1 if len(answer.marked) > len(answer.item.output_text) / 2 else 2 if spans > 1 else 3


def inputs(answer: CheckedOutput, scale: RiskModel) -> dict[str, float]:
    summed = scale.details(answer.clauses, answer.cleared, len(answer.miscited))
    return answer.inputs | {f"nli.{name}": value for name, value in summed.items()}


def formulas(answers: Sequence[CheckedOutput], scale: RiskModel) -> list[Formula]:
    """In order of preference. Those for short summaries learn from QAGS, and the last from RAGTruth."""

    def learned(among: Sequence[CheckedOutput], signs: dict[str, int], limits: dict) -> Formula:
        rows, groups = [inputs(a, scale) for a in among], codes([a.item.group_key for a in among])
        formula = fit_formula(rows, np.array(list(map(level, among))), groups, signs, allow_ties=False)
        return formula.model_copy(update=limits)

    general = learned([answer for answer in answers if claims.has_spans(answer)], ANY, {})
    # RAGTruth's answers are long, so hardly any is wrong throughout. A single sentence often is.
    if share := general.terms.get("nli.at_fault"):
        share.high = 1
    news = [answer for answer in answers if not claims.has_spans(answer)]
    return [learned(news, COPYING, COPIED), learned(news, SUPPORT, SHORT), general] if news else [general]


def scores(train: Sequence[CheckedOutput], test: Sequence[CheckedOutput]) -> list[float]:
    scale = claims.fit([answer for answer in train if claims.has_spans(answer)])
    learned, rows = formulas(train, scale), [inputs(answer, scale) for answer in test]
    return [
        next((f for f in learned if f.applies(row) and f.terms.keys() <= row.keys()), learned[-1]).predict(
            row
        )
        for row in rows
    ]


def fold_of(answers: Sequence[CheckedOutput]) -> Floats:
    numbers = np.empty(len(answers))
    for number, (_, test) in enumerate(folds(codes([answer.item.group_key for answer in answers]))):
        numbers[test] = number
    return numbers


def agreement(values: Floats, answers: Sequence[CheckedOutput]) -> str:
    """AUC on RAGTruth, and Spearman on QAGS."""
    people = np.array(list(map(level, answers)))
    measure: Callable = (
        (lambda rows: auc(values[rows], 1.0 * (people[rows] == 5)))
        if claims.has_spans(answers[0])
        else (lambda rows: spearmanr(values[rows], people[rows])[0])
    )
    low, high = bootstrap(measure, codes([answer.item.group_key for answer in answers]))
    return f"{measure(np.arange(len(answers))):.3f} ({low:.2f} to {high:.2f})"


def ship(answers: Sequence[CheckedOutput]) -> None:
    tools = {name: identity(find_tool(name)) for name in ("nli", "overlap")}
    learned = formulas(answers, RISK_MODEL)
    for name, criterion in RUBRICS.items():
        Fit(
            judge="local",
            rubric=rubric_digest(load_rubric(name)),
            tools=tools,
            # An answer from passages is no summary.
            criteria={criterion: learned[-1:] if name == "rag" else learned},
        ).save(Path(__file__).parent.parent / "prompts" / "rubrics" / f"{name}.fit.json")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--summaries", type=int, help="only the first rows of ragtruth_summary")
    arguments.add_argument("--ship", action="store_true")
    given = arguments.parse_args()
    limits = {"ragtruth_qa": None, "ragtruth_summary": given.summaries, "qags_cnndm": None}
    sets = {name: claims.answers_of(given.data, name, limit) for name, limit in limits.items()}
    everything = [answer for answers in sets.values() for answer in answers]
    names = np.array([name for name, answers in sets.items() for _ in answers])
    held_out = np.empty(len(everything))
    # Each set is divided by itself, so that its folds do not depend on the others' rows.
    fold = np.concatenate([fold_of(answers) for answers in sets.values()])
    for number in set(fold):
        train, test = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        held_out[test] = scores([everything[i] for i in train], [everything[i] for i in test])
    print_row("set", "rows", "out of fold", "fitted on the others", "new words alone", "faithful", "others")
    for name, answers in sets.items():
        others = [answer for answer, its in zip(everything, names, strict=True) if its != name]
        ours, top = held_out[names == name], np.array([level(answer) == 5 for answer in answers])
        counted = np.array([-answer.inputs.get("overlap.novel", 0) for answer in answers])
        figures = (agreement(v, answers) for v in (ours, np.array(scores(others, answers)), counted))
        print_row(name, len(answers), *figures, f"{ours[top].mean():.2f}", f"{ours[~top].mean():.2f}")
    if given.ship:
        ship(everything)


if __name__ == "__main__":
    main()
