"""How often `nli` and `facts` report a fault in RAGTruth's faithful answers and in its others, out of fold.

It fits the model of single claims, and prints it for `RISK_MODEL` in tools/measures/nli/risk.py.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import parser, print_row, read_lines
from scipy.optimize import minimize
from scipy.special import expit

from amicus import Item
from amicus.agent.weights.fit_file import inputs_of
from amicus.analysis.resamples import bootstrap, codes, folds
from amicus.event_loop import run
from amicus.evidence import Evidence, Span
from amicus.tools.base import NoArguments
from amicus.tools.measures.facts import Facts
from amicus.tools.measures.nli import Nli, support_of
from amicus.tools.measures.nli.citations import check_citations
from amicus.tools.measures.nli.clauses import check_claims
from amicus.tools.measures.nli.prefilter import SourceWords, prefilter
from amicus.tools.measures.nli.risk import RISK_MODEL, ClauseFeatures, RiskModel, clause_features
from amicus.tools.measures.overlap import Overlap
from amicus.tools.text.claims import claims
from amicus.tools.text.language import decline_non_english
from amicus.tools.text.sources import supporting_sentences, user_text

# The shares of faithful training answers that may get a fault, and a fault or a doubt.
# The first is under the target of 20%, since other answers will not give just the same share.
FAULTS, DOUBTS = 0.18, 0.3


class CheckedOutput(NamedTuple):
    """`marked` has the characters that people marked. `miscited` and `facts` are faults that need no fit.

    `inputs` are the numbers of `nli` and `overlap` that do not depend on the model of single claims.
    """

    item: Item
    marked: set[int]
    clauses: list[ClauseFeatures]
    miscited: list[Span]
    facts: list[Span]
    inputs: dict[str, float]
    cleared: int

    @property
    def is_faithful(self) -> bool:
        return self.item.human["faithfulness"] == 1

    def is_marked(self, span: Span) -> bool:
        return not self.marked.isdisjoint(range(span.start, span.end))


async def read(row: dict, spans: list[dict]) -> CheckedOutput:
    item = Item(**row)
    said, source = () if decline_non_english(item) else claims(item.output_text), supporting_sentences(item)
    wording = SourceWords(source, user_text(item))
    shown, cleared = prefilter(said, wording)
    wholes, checked = await check_claims(Nli.model, shown, source)
    value, details = support_of(wholes, len(cleared)) if wholes else (None, {})
    overlap = (await Overlap().measure(item, NoArguments())).model_copy(update={"tool": "overlap"})
    inputs = inputs_of({}, [Evidence(tool="nli", value=value, details=details), overlap])
    miscited = await check_citations(Nli.model, item, said, source)
    facts = (await Facts().measure(item, NoArguments())).findings
    marked = {at for span in spans for at in range(span["start"], span["end"])}
    certain = ([finding for finding in found if finding.fault] for found in (miscited, facts))
    return CheckedOutput(item, marked, clause_features(checked, wording), *certain, inputs, len(cleared))


def answers_of(data: Path, name: str, limit: int | None) -> list[CheckedOutput]:
    gold = data / "gold" / f"{name}.jsonl"
    spans = {row["id"]: row["spans"] for row in read_lines(gold)} if gold.exists() else {}
    return [run(read(row, spans.get(row["id"], []))) for row in read_lines(data / f"{name}.jsonl", limit)]


def has_spans(answer: CheckedOutput) -> bool:
    """True of RAGTruth."""
    return "faithfulness" in answer.item.human


def fit(answers: Sequence[CheckedOutput]) -> RiskModel:
    """Logistic regression on the clauses, then the thresholds on the faithful answers."""
    clauses = [(each, answer) for answer in answers for each in answer.clauses]
    names = list(clauses[0][0].features)
    x = np.array([list(each.features.values()) for each, _ in clauses], dtype=float)
    y = np.array([answer.is_marked(each.checked.clause.span) for each, answer in clauses])
    penalised = np.array([name != "constant" for name in names])

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        value = np.sum(np.logaddexp(0, x @ w) - y * (x @ w)) + np.sum(penalised * w**2) / 2
        return value, x.T @ (expit(x @ w) - y) + penalised * w

    weights = minimize(loss, np.zeros(len(names)), jac=True).x.round(2).tolist()
    scale = RiskModel(dict(zip(names, weights, strict=True)), fault=1, doubt=1)
    worst = [
        1
        if faults(answer, scale) or answer.facts
        else max((scale.risk(each) for each in answer.clauses if not each.is_excused), default=0)
        for answer in answers
        if answer.is_faithful
    ]
    return RiskModel(scale.weights, *np.quantile(worst, [1 - FAULTS, 1 - DOUBTS]).round(3).tolist())


def faults(answer: CheckedOutput, scale: RiskModel) -> list[Span]:
    """What `nli` reports."""
    return [each.checked.clause.span for each in answer.clauses if scale.is_fault(each)] + answer.miscited


def out_of_fold(answers: Sequence[CheckedOutput]) -> list[RiskModel]:
    """For each answer, a model that has not seen its group."""
    scales = {}
    for train, test in folds(codes([answer.item.group_key for answer in answers])):
        scales |= dict.fromkeys(test, fit([answers[i] for i in train]))
    return [scales[i] for i in range(len(answers))]


def share(answers: Sequence[CheckedOutput], part: np.ndarray, whole: np.ndarray) -> str:
    if not whole.sum():
        return "none"
    groups = codes([answer.item.group_key for answer in answers])
    low, high = bootstrap(lambda rows: part[rows].sum() / max(whole[rows].sum(), 1), groups)
    return f"{part.sum()} of {whole.sum()}, {part.sum() / whole.sum():.1%} ({low:.0%} to {high:.0%})"


def report(name: str, answers: Sequence[CheckedOutput], scales: Sequence[RiskModel]) -> None:
    pairs = list(zip(answers, scales, strict=True))
    reported = {
        "nli": [faults(answer, scale) for answer, scale in pairs],
        "nli and facts": [faults(answer, scale) + answer.facts for answer, scale in pairs],
        "facts": [answer.facts for answer in answers],
        "nli's plain faults": [
            [c.checked.clause.span for c in a.clauses if c.breaks_a_rule and not c.is_excused]
            for a in answers
        ],
        "nli's citations": [answer.miscited for answer in answers],
        "nli's doubts": [
            [c.checked.clause.span for c in a.clauses if scale.is_doubt(c) and not scale.is_fault(c)]
            for a, scale in pairs
        ],
    }
    faithful = np.array([answer.is_faithful for answer in answers])
    for tools, found in reported.items():
        counts = np.array([len(spans) for spans in found])
        right = np.array([sum(map(a.is_marked, spans)) for a, spans in zip(answers, found, strict=True)])
        flagged = [share(answers, (counts > 0) & kind, kind) for kind in (faithful, ~faithful)]
        print_row(name, tools, *flagged, share(answers, right, counts))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--summaries", type=int, help="only the first rows of ragtruth_summary")
    given = arguments.parse_args()
    answers = answers_of(given.data, "ragtruth_qa", None)
    summaries = answers_of(given.data, "ragtruth_summary", given.summaries)
    scales, fitted = out_of_fold(answers + summaries), fit(answers + summaries)
    print(fitted, "is shipped" if fitted == RISK_MODEL else "differs from what is shipped")
    print_row("rows", "tools", "in faithful answers", "in the others", "findings that touch a marked span")
    report("ragtruth_qa", answers, scales[: len(answers)])
    report("ragtruth_summary", summaries, scales[len(answers) :])


if __name__ == "__main__":
    main()
