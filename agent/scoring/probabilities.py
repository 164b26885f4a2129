"""Computes the probability of each point of a scale from the logprobs of the score's tokens (G-Eval)."""

import contextlib
import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import accumulate

import msgspec

from amicus.agent.models.logprobs import Alternative, Token
from amicus.agent.models.reply_format import ReplyFormat
from amicus.agent.scoring.reply_parser.layout import plain
from amicus.agent.scoring.reply_parser.parser import Unreadable, locate, without_thinking
from amicus.agent.scoring.reply_parser.values import spellings_of
from amicus.scale import Scale

_NEGLIGIBLE = 0.02
_LEAST_ON_SCALE = 0.5
_MARKUP = b" \t\n:*_`\"'[(<"
_CONTINUATION = re.compile(rb"[a-z0-9\x80-\xff]|[.,]\d")


def read_probabilities(
    content: str, tokens: Sequence[Token], form: ReplyFormat
) -> dict[str, dict[str, float]]:
    """Returns a distribution over the scale for each slot whose logprobs can be assigned to points."""
    # The tokens need not spell the content (reasoning may come first), so search the tokens' own text.
    pieces = [_piece(token) for token in tokens]
    whole, ends = b"".join(pieces), list(accumulate(map(len, pieces)))
    text = whole.decode(errors="surrogateescape")
    skipped = max(text.rfind(content), 0)
    try:
        spelled = locate("\n" * skipped + without_thinking(text[skipped:]), form)
        stated = spelled if text == content else locate(without_thinking(content), form)
    except Unreadable:
        return {}
    joins_digits = any(map(re.compile(rb" ?\d\d+").fullmatch, pieces))
    distributions = {}
    for name, statement in spelled.items():
        start, end = (len(_encoded(text[:at])) for at in statement.value)
        first = bisect_right(ends, start)
        # A space and a minus sign make one token, so a lone space already rules out the negative points.
        first -= first > 0 and pieces[first - 1] == b" " and ends[first - 1] == start
        lead = whole[ends[first] - len(pieces[first]) : start]
        if statement.point in statement.slot.scale.points and statement.point == stated[name].point:
            points = _PrefixMatcher(statement.slot.scale, lead, joins_digits)
            own = tokens[first : bisect_right(ends, end) + 1]
            if shares := _distribution(own, len(lead) + end - start, statement.point, points):
                distributions[name] = shares
    return distributions


class _PrefixMatcher:
    """Finds the points that a prefix of a value could become. `lead` is the first token's text before it."""

    def __init__(self, scale: Scale, lead: bytes, joins_digits: bool) -> None:
        self.labels, self._lead, self._joins_digits = list(scale.points), lead, joins_digits
        self._spellings = {_encoded(spelling): label for spelling, label in spellings_of(scale).items()}

    def each(self, prefixes: Collection[bytes]) -> dict[bytes, set[str]]:
        """Returns the possible points of each prefix that competes at one token position."""
        bare = {prefix: self._bare(prefix) for prefix in prefixes}
        return {prefix: self._possible(text, bare.values()) for prefix, text in bare.items()}

    def _bare(self, prefix: bytes) -> bytes:
        text = plain(prefix.removeprefix(self._lead).decode(errors="surrogateescape"))
        return _encoded(re.sub("[▁Ġ]", " ", text).lower()).lstrip(_MARKUP)

    def _possible(self, text: bytes, competing: Collection[bytes]) -> set[str]:
        longer = [s for s in self._spellings if text and s != text and s.startswith(text)]
        if text in self._spellings:
            # A tokenizer that has `10` as one token does not write it as `1` and `0`.
            joins = self._joins_digits or any(other.isdigit() and len(other) > 1 for other in competing)
            longer = [s for s in longer if s not in competing and not (joins and s.isdigit())]
        ended = [s for s in self._spellings if text.startswith(s) and not _CONTINUATION.match(text, len(s))]
        return {self._spellings[s] for s in longer + sorted(ended, key=len)[-1:]}


def _distribution(
    tokens: Sequence[Token], length: int, stated: str, points: _PrefixMatcher
) -> dict[str, float]:
    """Follows the reply's tokens until only the stated point is possible, adding up the alternatives.

    The value ends after `length` bytes. The token after it matters only where it could have made 1 into 10.
    """
    shares: dict[str, float] = defaultdict(float)
    written, mass, ambiguous, has_alternatives = b"", 1.0, 0.0, False
    for token in tokens:
        own, listed = written + _piece(token), _alternatives(token, written)
        possible = points.each({own, *listed})
        has_alternatives |= any(possible[choice] for choice in listed)
        others = {choice: share for choice, share in listed.items() if choice != own}
        for choice, share in others.items():
            if len(possible[choice]) == 1:
                shares[min(possible[choice])] += mass * share
            elif possible[choice]:
                ambiguous += mass * share
        if own.isspace() or len(written) >= length:
            mass *= max(1 - sum(others.values()), 0)
        elif stated in possible[own]:
            mass *= listed.get(own, _probability(token))
        else:
            return {}
        written = own
        if possible[own] == {stated}:
            break
    shares[stated] += mass
    total = sum(shares.values())
    if not (has_alternatives and mass) or total < _LEAST_ON_SCALE or ambiguous > _NEGLIGIBLE * total:
        return {}
    return {label: shares[label] / total for label in points.labels if shares.get(label)}


def _alternatives(token: Token, written: bytes) -> dict[bytes, float]:
    shares: dict[bytes, float] = defaultdict(float)
    with contextlib.suppress(msgspec.MsgspecError):
        for choice in msgspec.json.decode(token.top_logprobs, type=list[Alternative] | None) or []:
            shares[written + _piece(choice)] += _probability(choice)
    return shares


def _piece(token: Alternative) -> bytes:
    return bytes(token.bytes) if token.bytes else token.token.encode(errors="replace")


def _probability(token: Alternative) -> float:
    return 0.0 if token.logprob is None else math.exp(min(token.logprob, 0))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
