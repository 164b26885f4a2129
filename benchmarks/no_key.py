"""The embedded judge's agreement with people on `summary` and `dialogue`. `--ship` rewrites the weights.

A criterion has a formula for each kind of item. Each is measured out of fold, and only the useful ones ship.
"""

from collections.abc import Sequence

import numpy as np
from common import DATA, evidence_of, human, parser, print_row, read_items, spearman

from amicus import Item
from amicus.agent.weights.fit_file import Fit, inputs_of
from amicus.analysis.regression import Formula, fit_formula
from amicus.analysis.resamples import bootstrap, codes, folds
from amicus.prompts.rubric_files import load_rubric, rubric_digest, shipped_fit
from amicus.tools.base import identity
from amicus.tools.registry import find_tool

# A formula is useful if its Spearman, and the lower end of the 95% interval, are at least these.
USEFUL, USEFUL_AT_WORST = 0.35, 0.25
SETS, TOOLS = ["summeval", "topical_chat"], ["similarity", "overlap"]

# The inputs of each criterion. Each may only help, or with a minus only harm, so that no weight
# learns an accident of one data set.
COPYING = "overlap.copied -overlap.novel"
REFERENCE = "similarity.reference_covered overlap.rouge1"
SHAPE = "-overlap.repeated similarity.opening similarity.order"
COVERAGE = "similarity.source_covered similarity.source_match"
TURN = "similarity.last_turn -overlap.repeated overlap.questions similarity.source_match"
FACT = "overlap.context_words similarity.context_covered overlap.from_context"
FACT += " similarity.context_match overlap.words"
INPUTS = {
    "summary": {
        "coherence": f"{SHAPE} {COPYING} {REFERENCE} {COVERAGE}",
        "fluency": f"{COPYING} {COVERAGE} -overlap.repeated",
        "relevance": f"{SHAPE} {REFERENCE} {COVERAGE} overlap.words",
    },
    "dialogue": {
        "naturalness": f"{TURN} overlap.novel",
        "coherence": f"{TURN} {FACT} overlap.novel",
        "engagingness": f"{TURN} {FACT} overlap.novel",
        "groundedness": FACT,
        "understandability": f"{TURN} overlap.novel",
        "overall": f"{TURN} {FACT} overlap.novel",
    },
}
# The news summaries in the data mostly copy their source, and there rewording is a sign of error.
# Elsewhere it is not, so measures of copying count only for outputs that are mostly copied.
COPIED = {"overlap.copied": 0.5}
COPY_INPUTS = {*COPYING.replace("-", "").split(), "similarity.source_match"}
CONTEXT_INPUTS = {name for name in FACT.split() if "context" in name}


def variants(rubric: str, criterion: str) -> dict[str, dict[str, int]]:
    """The inputs of each formula with their signs, from the fullest formula to the one that needs least."""
    signs = {
        name.lstrip("-"): -1 if name.startswith("-") else 1 for name in INPUTS[rubric][criterion].split()
    }
    left_out: dict[str, set[str]] = {"all inputs": set()}
    if rubric == "summary":
        reference = set(REFERENCE.split())
        left_out |= {"no reference": reference, "no copying": COPY_INPUTS, "neither": COPY_INPUTS | reference}
    elif criterion != "groundedness":
        left_out["no context"] = CONTEXT_INPUTS
    found: dict[str, dict[str, int]] = {}
    for label, without in left_out.items():
        if (
            kept := {name: sign for name, sign in signs.items() if name not in without}
        ) not in found.values():
            found[label] = kept
    return found


def useful_formulas(
    rubric: str, criterion: str, rows: Sequence[dict], items: Sequence[Item]
) -> list[Formula]:
    """Prints how each formula does, and returns those that may ship."""
    people, groups = human(items, [criterion]), codes([item.group_key for item in items])
    useful = []
    for label, signs in variants(rubric, criterion).items():
        scores = np.empty_like(people)
        for train, test in folds(groups):
            formula = fit_formula(
                [rows[i] for i in train], people[train, 0], groups[train], signs, allow_ties=False
            )
            scores[test, 0] = [formula.predict(rows[i]) for i in test]
        found = spearman(scores, people)
        low, high = bootstrap(lambda at, scores=scores: spearman(scores[at], people[at]), groups)
        ships = found >= USEFUL and low >= USEFUL_AT_WORST
        print_row(rubric, criterion, label, f"{found:.3f} ({low:.2f} to {high:.2f})", "ships" * bool(ships))
        if ships:
            formula = fit_formula(rows, people[:, 0], groups, signs, allow_ties=False)
            if rubric == "summary" and COPY_INPUTS & signs.keys():
                formula.only_above = COPIED
            useful.append(formula)
    return useful


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=SETS, nargs="*", default=SETS)
    arguments.add_argument("--rows", type=int, help="only the first rows of each set")
    arguments.add_argument("--ship", action="store_true")
    given = arguments.parse_args()
    for name in given.only:
        rubric, items = DATA[name][0], read_items(given.data, name, given.rows)
        rows = [inputs_of({}, found) for found in evidence_of(items, ",".join(TOOLS), rubric)]
        criteria = {
            criterion: useful_formulas(rubric, criterion, rows, items) for criterion in INPUTS[rubric]
        }
        tools = {tool: identity(find_tool(tool)) for tool in TOOLS}
        if rubric == "summary":
            # These were fitted on chat models' summaries too, by benchmarks/faithfulness.py.
            faithfulness = Fit.load(shipped_fit("faithfulness"))
            criteria, tools = criteria | faithfulness.criteria, tools | faithfulness.tools
        if given.ship:
            Fit(
                judge="local",
                rubric=rubric_digest(load_rubric(rubric)),
                tools=tools,
                criteria={criterion: formulas for criterion, formulas in criteria.items() if formulas},
            ).save(shipped_fit(rubric))


if __name__ == "__main__":
    main()
