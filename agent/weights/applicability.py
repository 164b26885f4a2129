"""Says when the built-in weights do not apply to an item. They were fitted on English prose with a source."""

import json
import re

from amicus.item import Item
from amicus.messages.model import ToolResult
from amicus.tools.text.claims import claims
from amicus.tools.text.facts import find_facts
from amicus.tools.text.language import non_english_part
from amicus.tools.text.markdown import blocks
from amicus.tools.text.non_claims import is_refusal
from amicus.tools.text.segments import WORD, count_words
from amicus.tools.text.source_index import content_words
from amicus.tools.text.sources import has_source, supporting_parts, user_text
from amicus.tools.text.user_turns import has_question

_FENCE = re.compile(r"^[^\S\n]*+(?:```|~~~)", re.MULTILINE)
# Signs of source code: the punctuation that ends its lines, assignments and function calls.
_CODE_LINE = re.compile(r"[{}]$|\);$|\):$|\w [-+*]?= \S|\w\(\)|^(?:def|return|import|SELECT) ")
# A key of JSON, of a Python dict or object, or of JSON inside a string, and an element of XML.
_KEY = re.compile(
    r"""\{\s*+\\?["'][^"'\n]{1,60}["']\s*+:|\w\([a-z_]\w*+=|\{\s*+\w+:|</\w+>\s*+<(?!p>|li>)\w+>"""
)
# A line of YAML, of CSV or of a Markdown table.
_FIELD_LINE = re.compile(r"(?:- )?[a-z]\w*+(?::|\s?=)(?: ?\S+){0,6}$|[^,]*+(?:,(?! )[^,]*+){2,}$|\|.*\|$")
_FEWEST_WORDS = 4
# Words that only agree, disagree or announce an answer.
_ASSENT = frozenset(
    content_words("yes right correct true false wrong indeed exactly absolutely definitely sure answer")
)


def out_of_domain(item: Item, checks_claims: bool = True) -> str | None:
    """Returns a clause that says how the item is out of domain, or None if it is not.

    With `checks_claims`, the item also needs a source, and an output that can be checked against it.
    """
    text = item.output_text
    if item.attached:
        return "the item has files to check it against"
    if any(isinstance(part, ToolResult) for message in item.output_messages for part in message.parts):
        return "the output is an agent's run"
    if not WORD.search(text):
        return "the output has no words"
    if part := non_english_part(item):
        return f"the {part} is not in English"
    if _is_record(text) or _has_code(text):
        return "the output has code"
    if any(block.kind == "row" for block in blocks(text)):
        return "the output has a table"
    if any(_has_record(part.text) for part in supporting_parts(item)):
        return "the source has structured data, such as a JSON record"
    if len(WORD.findall(text)) <= 2:
        return "the output is only a word or two"
    if checks_claims and not has_source(item):
        return "the item has no source to check the output against"
    if checks_claims and _needs_question(item):
        return "the output makes no statement that can be checked without the question"
    return None


def _needs_question(item: Item) -> bool:
    """Whether the output, like "Yes, it is", means nothing without the question, which the tools ignore."""
    if not (said := [claim.said for claim in claims(item.output_text)]):
        return not is_refusal(item.output_text)
    is_asked = has_question(user_text(item)) or (item.has("input") and item.has("context"))
    return is_asked and all(map(_is_fragment, said))


def _is_fragment(said: str) -> bool:
    stems = set(content_words(said)) - _ASSENT
    of_facts = {stem for fact in find_facts(said) for stem in content_words(said[fact.start : fact.end])}
    return count_words(said) < _FEWEST_WORDS or len(stems) < 2 or stems <= of_facts


def _has_record(text: str) -> bool:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    fields = sum(bool(_FIELD_LINE.match(line)) for line in lines)
    return _is_record(text) or bool(_KEY.search(text)) or fields > max(len(lines) / 2, 1)


def _has_code(text: str) -> bool:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return bool(_FENCE.search(text)) or sum(bool(_CODE_LINE.search(line)) for line in lines) > len(lines) / 2


def _is_record(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
