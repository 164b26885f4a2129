"""The probability of each point of a scale, from the logprobs at the score's own position."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import msgspec

from amicus.agent.replies.form import Form
from amicus.agent.replies.reading import locate, without_thinking
from amicus.scale import Scale


class Alternative(msgspec.Struct):
    token: str = ""
    logprob: float | None = None


class Token(Alternative):
    """The alternatives stay undecoded JSON: of some hundred tokens, only the scores' are ever read."""

    bytes: list[int] | None = None
    top_logprobs: msgspec.Raw = msgspec.Raw(b"null")

    def choices(self) -> dict[str, float]:
        shares: dict[str, float] = defaultdict(float)
        for choice in msgspec.json.decode(self.top_logprobs, type=list[Alternative] | None) or []:
            shares[choice.token] += _probability(choice.logprob)
        return shares


def _probability(logprob: float | None) -> float:
    return 0.0 if logprob is None else math.exp(min(logprob, 0))


def read_odds(content: str, tokens: Sequence[Token], form: Form) -> dict[str, dict[str, float]]:
    """The distribution over its scale of each slot that has usable logprobs."""
    # The tokens need not spell the content (reasoning may come first), so search the tokens' own text.
    pieces = [bytes(token.bytes) if token.bytes else token.token.encode(errors="replace") for token in tokens]
    text = b"".join(pieces).decode(errors="surrogateescape")
    ends = list(accumulate(map(len, pieces)))
    spelled = locate(without_thinking(text), form)
    stated = spelled if text == content else locate(without_thinking(content), form)
    odds = {}
    for slot in form.slots:
        statement = spelled.get(slot.name)
        if not statement or slot.name not in stated or stated[slot.name].written != statement.written:
            continue
        if statement.written.lower() in slot.scale.spellings:
            first = bisect_right(ends, len(text[: statement.at].encode(errors="surrogateescape")))
            if shares := _distribution(tokens[first:], statement.written.lower(), slot.scale):
                odds[slot.name] = shares
    return odds


def _bare(token: str) -> str:
    return token.strip(" \t\n\r:*_`\"'[]<>(){},.▁Ġ").lower()


def _distribution(tokens: Sequence[Token], written: str, scale: Scale) -> dict[str, float]:
    """Follows the written value token by token, so that the `1` of `10` is not counted as 1."""
    spellings = scale.spellings
    if not any(_meant(_bare(choice), written, scale, set()) for choice in tokens[0].choices()):
        return {}
    shares: dict[str, float] = defaultdict(float)
    prefix, mass = "", 1.0
    for token in tokens:
        choices = {token.token: _probability(token.logprob), **token.choices()}
        seen, own = set(map(_bare, choices)), _bare(token.token)
        goes_on = bool(own) and sum(s.startswith(prefix + own) for s in spellings) > 1
        for choice, share in choices.items():
            if choice == token.token and goes_on:
                continue
            ends_here = bool(prefix) and not _bare(choice).isalnum()
            if label := _meant(
                prefix if ends_here else prefix + _bare(choice), written, scale, seen, ends_here
            ):
                shares[label] += mass * share
        if not goes_on:
            break
        prefix, mass = prefix + own, mass * choices[token.token]
    else:
        shares[spellings[written]] += mass
    total = sum(shares.values())
    return {label: shares[label] / total for label in scale.points if shares.get(label)} if total else {}


def _meant(start: str, written: str, scale: Scale, seen: set[str], whole: bool = False) -> str | None:
    """The point that a value beginning with `start` would have been."""
    spellings = scale.spellings
    options = [spelling for spelling in spellings if start and spelling.startswith(start)]
    # If `10` is itself among the alternatives, the tokenizer does not split it, and `1` means 1.
    if start in spellings and (whole or len(options) == 1 or any(o != start and o in seen for o in options)):
        return spellings[start]
    if whole or not options:
        return None
    if (twin := start + written[1:]) in options and len(written) > 1 and len(start) == 1:
        return spellings[twin]
    stated = scale.points[spellings[written]]
    return min((spellings[option] for option in options), key=lambda label: abs(scale.points[label] - stated))
