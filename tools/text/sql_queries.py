"""Finds the SQL query in a model's answer, and reads what little of its structure the tools need."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator

from amicus.tools.text.json_values import values_in

_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(rf"""{_COMMENT}|'[^']*'|"[^"]*"|`[^`\n]*`|\[[^\][\n]*\]|\w+|\S""", re.DOTALL)
_LEAD = re.compile(rf"(?:\s|\(|{_COMMENT})*+", re.DOTALL)
_WITH = r"with\s+(?:recursive\s+)?\S+?\s*(?:\([^()]*\)\s*)?\bas\s*(?:(?:not\s+)?materialized\s*)?\("
# DuckDB lets a query begin with FROM. In small letters, only what follows tells it from a sentence.
_TABLE = r"""(?:"[^"]+"|[\w.]+)(?:\s+(?:as\s+)?(?!import\b)\w+)?"""
_FROM = rf"from\s+{_TABLE}(?:\s*,\s*{_TABLE}){{0,9}}"
_JOIN = rf"(?:\w+\s+){{0,2}}join\s+{_TABLE}\s+(?:on\s+\S+\s*=|using\s*\()"
_FROM_SELECT = rf"{_FROM}\s+(?:{_JOIN}[^;`]{{0,500}}?\s)?select\s(?!(?:the|an?|one) [a-z])"
_CLAUSE = (
    r"where\s+\S+?\s*(?:[=<>!]|in\s*\(|is\s+(?:not\s+)?null|like\s+'|between\s+[\d'])"
    r"|(?:order|group)\s+by\b|limit\s+\d"
)
_FROM_FIRST = rf"{_FROM_SELECT}|{_FROM}(?:\s+(?:{_JOIN}|{_CLAUSE})|;\s*\Z)|from\s*\(\s*(?:select|from)\b"
_READ = re.compile(
    rf"select\b|{_WITH}|values\s*\(|{_FROM_FIRST}|(?-i:(?:FROM|PIVOT|UNPIVOT)\s)", re.IGNORECASE
)
_LIMIT = re.compile(
    r"(?:limit (?:(\d+) , )?\d+ ?)?(?:offset (\d+) ?(?:rows? ?)?)?(?:limit \d+|fetch .* only)?"
)
_WRITE = re.compile(
    r"(?:insert|replace)\s+(?:or\s+\w+\s+)?into\b|update\s+\S+\s+set\b|delete\s+from\b"
    r"|(?:create|drop|alter)\s+(?:temp\w*\s+)?(?:table|view|index)\b",
    re.IGNORECASE,
)
_THINKING = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL)
_FENCE = re.compile(
    r"(```+|~~~+)(?:(?!(?:select|with)\b)([\w+-]*)[ \t]*\n|(\w*sql\w*)[ \t])?(.*?)(?:\1|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_INLINE = re.compile(
    r"(?<!\S)`([^`]+)`(?![\w`])|<(?:sql|query|answer|code)>([^<]*(?:<(?!/)[^<]*)*)</", re.IGNORECASE
)
# In a sentence "select" is a verb, unless it is in capitals or is introduced as code.
_START = re.compile(
    rf"\bSELECT\b(?! (?:statement|clause|query|keyword)\b)|\b(?i:{_WITH})"
    rf"|(?:\b(?=FROM)|(?<=: ))(?i:{_FROM_SELECT})"
    r"|(?:^|(?<=:)|(?<= is )|(?<=[Rr]un )|(?<=[Uu]se ))[ \t]*select\b(?! the\b)",
    re.MULTILINE,
)
_SQL_WORDS = re.compile(
    r"select|from|where|group|order|having|limit|offset|union|intersect|except|join|inner|left|right|full|"
    r"cross|natural|on|using|and|or|not|as|by|case|when|then|else|end|asc|desc|window|qualify|in|is|like|"
    r"between|distinct|fetch|all",
    re.IGNORECASE,
)
# A double-quoted token that may be a column's name, as opposed to a date, a format or a separator.
_QUOTED_NAME = re.compile(r'"(?!now"|\d{4}-\d\d)\w[^"`]*(?<! )"', re.IGNORECASE)
# The last three tokens before a value, in small letters and joined by spaces.
_BEFORE_VALUE = re.compile(
    r"(?:^| )(?:[=<>|]|is(?: not)?|like|glob|escape|between(?: .+ and)?|then|else|in \()$", re.DOTALL
)
_SENTENCE_GOES_ON = re.compile(r"to|which|that|gives|returns|lists|will|should|would|because|does")
_NEW_SENTENCE = re.compile(r"[A-Z][a-z]*(?:[:,']| [a-z`]|\s*\Z)|#|\*\*|[-*] [A-Za-z`*]+ [a-z]|\d\. |\||</")


def _top_level(query: str) -> Iterator[re.Match[str]]:
    """Yields the tokens that are in no brackets or comment."""
    depth = 0
    for token in _TOKEN.finditer(query):
        depth -= token[0] == ")"
        if depth <= 0 and not token[0].startswith(("--", "/*")):
            yield token
        depth += token[0] == "("


def _begins(pattern: re.Pattern[str], text: str) -> bool:
    lead = _LEAD.match(text)
    return bool(lead and pattern.match(text, lead.end()))


def is_read_query(text: str) -> bool:
    """Whether a text begins as a query that reads does."""
    return _begins(_READ, text)


def _without_prose(text: str) -> str:
    """Cuts a text that begins with a query where the query ends."""
    previous = None
    for token in _top_level(text):
        word, at = token[0], token.start()
        if previous and previous[0] == ";":
            if not (_begins(_READ, text[at:]) or _begins(_WRITE, text[at:])):
                return text[: previous.end()]
        elif previous:
            gap = text[previous.end() : at]
            may_end = not _SQL_WORDS.fullmatch(previous[0]) and previous[0] not in ",.=<>+-/|("
            is_full_stop = word == "." and not text[at + 1 : at + 2].strip()
            is_new = (
                gap.endswith("\n")
                and not _SQL_WORDS.fullmatch(word)
                and ("\n\n" in gap or _NEW_SENTENCE.match(text, at))
            )
            if may_end and (is_full_stop or is_new or _SENTENCE_GOES_ON.fullmatch(word)):
                return text[: previous.end()]
        previous = token
    return text


def _is_whole(query: str) -> bool:
    """Whether a piece of a sentence is a query, and not just the name of a clause."""
    if _begins(re.compile("(?i)from"), query):
        return _begins(re.compile(f"(?i){_FROM_SELECT}"), query)
    return is_read_query(query) and bool(re.search(r"(?i)\sfrom\s", query))


def find_query(text: str) -> str:
    """Returns the SQL in a text, or nothing. Of several queries, the last is taken as the answer."""
    text = _THINKING.sub("", text.replace("\r\n", "\n").replace("\xa0", " ")).strip().lstrip("\ufeff")
    with contextlib.suppress(ValueError, RecursionError):
        texts = [value for _, value in values_in(json.loads(text)) if isinstance(value, str)]
        return next(filter(None, map(find_query, reversed(texts))), "")
    fences = [((fence[2] or fence[3] or "").lower(), fence[4].strip()) for fence in _FENCE.finditer(text)]
    candidates = (
        [code for _, code in fences if is_read_query(code)]
        or [code for label, code in fences if _begins(_WRITE, code) or ("sql" in label and code)]
        or [query for label, code in fences if label == "json" and (query := find_query(code))]
    )
    if candidates:
        return candidates[-1]
    text = text.partition("```")[0] if is_read_query(text) else text
    if (is_read_query(text) and not re.match(r"[Ss]elect (the|an?|one) ", text)) or _begins(_WRITE, text):
        return _without_prose(text).strip()
    if marked := [code for found in _INLINE.finditer(text) if _is_whole(code := found[1] or found[2])]:
        return marked[-1].strip()
    found, end = "", 0
    while start := _START.search(text, end):
        rest = text[start.start() :]
        opening = text[start.start() - 1 : start.start()]
        query = _without_prose(rest.partition(opening)[0] if opening in ("`", '"') else rest)
        if _is_whole(query) or re.match(r"\s*SELECT [^a-z]", query):
            found = query.strip()
        end = start.start() + len(query)
    return found


def mentions(query: str, name: str) -> bool:
    """Whether a name is in a query, in any case, quoted or not."""
    text, name = query.casefold(), name.casefold().replace('"', '""')
    return name in text and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def with_strict_names(query: str) -> str:
    """Changes double quotes to backticks wherever a query would name a column.

    SQLite reads an unknown name in double quotes as a string, and refuses one in backticks. Double quotes
    stay where queries use them for strings: after a comparison, in a list, and in later arguments.
    """
    tokens = [token for token in _TOKEN.finditer(query) if not token[0].startswith(("--", "/*"))]
    words, characters = [token[0].lower() for token in tokens], list(query)
    # For the query and each open bracket, whether its commas separate columns.
    has_columns = [True]
    for at, (token, word) in enumerate(zip(tokens, words, strict=True)):
        if word == "(":
            has_columns.append(False)
        elif word == ")" and len(has_columns) > 1:
            has_columns.pop()
        elif word in ("select", "by"):
            has_columns[-1] = True
        elif at and _QUOTED_NAME.fullmatch(word):
            start, end = token.span()
            is_value = (
                _BEFORE_VALUE.search(" ".join(words[max(at - 3, 0) : at]))
                or (words[at - 1] == "," and not has_columns[-1])
                or words[at + 1 : at + 2] == ["then"]
            )
            # A name that has a quote in it, written as "", is two tokens.
            if not is_value and '"' not in (query[start - 1], query[end : end + 1]):
                characters[start] = characters[end - 1] = "`"
    return "".join(characters)


def is_ordered(query: str) -> bool:
    """Whether a query orders its own result, as opposed to that of a subquery or a window."""
    words = [token[0].lower() for token in _top_level(query)]
    return ("order", "by") in itertools.pairwise(words)


def _end_of_order(query: str) -> int:
    ends = (t.start() for t in _top_level(query) if t[0].lower() in ("limit", "offset", "fetch", ";"))
    return next(ends, len(query))


def without_limit(query: str) -> tuple[str, int] | None:
    """Returns a query without its LIMIT and OFFSET, and the offset. None unless it has such, in digits."""
    end = _end_of_order(query)
    clause = " ".join(token[0].lower() for token in _top_level(query[end:]) if token[0] != ";")
    found = clause and _LIMIT.fullmatch(clause)
    return (query[:end], int(found[1] or found[2] or 0)) if found else None


def with_sort_keys(query: str, keys: str) -> str:
    """Adds keys to the end of an ordered query's ORDER BY."""
    end = _end_of_order(query)
    return f"{query[:end]}\n, {keys} {query[end:]}"
