"""Estimates the risk that a clause is unsupported, and classes it as a fault, a doubt or neither.

An NLI model alone rejects too many sound claims, so its view is combined with the wording and the facts that
the source lacks. `benchmarks/claims.py` fits the weights and thresholds, on RAGTruth (Niu et al., 2024).
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from amicus.tools.measures.nli.clauses import CheckedClause
from amicus.tools.measures.nli.inference import LIKELY, SURE, log_odds
from amicus.tools.measures.nli.prefilter import SourceWords, is_alike

_REJECTED = 0.05
# The least risk of a clause that breaks a rule.
_RULE_RISK = 0.9
# An output without claims is no safer than one of copied claims.
_LEAST = 0.005
_DIGITS = re.compile(r"\d+(?:[.,:]\d+)*")
# Wishes, offers and advice have endless forms. What gives them away is that they speak to the reader.
_REMARK = re.compile(
    r"^(?:i|please)\b|\byou (?:may|might|could|should)\b|\b(?:you|your|we|us)\b.*!$|^\S+(?: \S+){0,2}!$",
    re.IGNORECASE,
)


class ClauseFeatures(NamedTuple):
    """A clause with the risk model's features. If it `breaks_a_rule`, it is wrong whatever its risk.

    A clause that `is_excused` is a doubt at most. If it `has_short_source`, the NLI model is trusted more.
    """

    checked: CheckedClause
    features: dict[str, float]
    breaks_a_rule: bool
    is_excused: bool
    has_short_source: bool


class RiskModel(NamedTuple):
    """A logistic model of the probability that a clause is labelled unsupported, with its thresholds."""

    weights: Mapping[str, float]
    fault: float
    doubt: float

    def risk(self, clause: ClauseFeatures) -> float:
        """The logistic model's probability that the clause is unsupported."""
        return 1 / (
            1 + math.exp(-sum(weight * clause.features[name] for name, weight in self.weights.items()))
        )

    def chance(self, clause: ClauseFeatures) -> float:
        """The probability that the clause is unsupported, after the rules that override the model."""
        risk = self.risk(clause)
        if clause.is_excused:
            return risk * self.doubt if clause.has_short_source else min(risk, self.fault)
        return _RULE_RISK + (1 - _RULE_RISK) * risk if clause.breaks_a_rule else risk

    def details(
        self, clauses: Sequence[ClauseFeatures], cleared: int = 0, miscited: int = 0
    ) -> dict[str, float]:
        """The evidence details for a whole output. `cleared` counts the claims that the model skipped."""
        faults = sum(map(self.is_fault, clauses)) + miscited
        worst = max(map(self.chance, clauses), default=0)
        return {
            "risk": worst,
            "risk_log_odds": log_odds(max(worst, _LEAST)),
            "at_fault": min(faults / max(len(clauses) + cleared, 1), 1),
        }

    def is_fault(self, clause: ClauseFeatures) -> bool:
        """Whether the clause is reported as wrong."""
        return not clause.is_excused and (clause.breaks_a_rule or self.risk(clause) > self.fault)

    def is_doubt(self, clause: ClauseFeatures) -> bool:
        """Whether a clause that is not a fault is reported as doubtful."""
        support, contradiction = clause.checked.inference
        return (
            clause.breaks_a_rule
            or contradiction >= SURE
            or (support < SURE and self.risk(clause) > self.doubt)
        )


RISK_MODEL = RiskModel(
    {
        "constant": -4.14,
        "support": -0.22,
        "new_words": 2.0,
        "new_pairs": 2.08,
        "scattered": 0.94,
        "new_fact": 3.23,
    },
    fault=0.212,
    doubt=0.121,
)


def clause_features(checked: Sequence[CheckedClause], wording: SourceWords) -> list[ClauseFeatures]:
    """Computes the features of each clause of one output."""
    numbers = set(_DIGITS.findall(wording.text))
    assessed = []
    for each in checked:
        clause, inference, _ = each
        said, worded = clause.bare[clause.label :], wording.features(clause)
        has_new_fact = worded["new_fact"]
        # The model takes "6 pm" to contradict "18:00", and cannot round or add.
        is_restated = not has_new_fact and not numbers.issuperset(_DIGITS.findall(said))
        is_misled = is_restated and inference.contradiction >= LIKELY
        features = {"constant": 1, "support": 0 if is_misled else log_odds(inference.support), **worded}
        is_remark = inference.contradiction < SURE and bool(_REMARK.search(clause.said))
        is_excused = not has_new_fact and (is_remark or inference.support >= SURE)
        breaks_a_rule = not is_restated and _breaks_a_rule(each, wording)
        assessed.append(ClauseFeatures(each, features, breaks_a_rule, is_excused, wording.is_short))
    return assessed


def _breaks_a_rule(checked: CheckedClause, wording: SourceWords) -> bool:
    """Whether a rule finds the clause wrong. The rules cover faults that are rare in the training data."""
    clause, inference, sentence = checked
    if inference.support < LIKELY and wording.has_guessed_figure(clause):
        return True
    if inference.support < _REJECTED and wording.has_guessed_words(clause):
        return True
    if wording.is_short:
        return inference.support < _REJECTED or inference.contradiction >= SURE
    is_altered = is_alike(clause.said, sentence.text) or wording.moves_figure(clause.said, sentence.text)
    return is_altered and inference.contradiction >= SURE
