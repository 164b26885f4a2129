"""Parses tool calls that are written as text, for models and servers without native function calling."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from amicus.agent.models.reply_format import CALL
from amicus.agent.scoring.reply_parser import json_scanner
from amicus.agent.scoring.reply_parser.parser import without_thinking
from amicus.events import Call

_LINE = re.compile(
    r"(?:^[ \t>*`-]{0,8}(?:(?:tool[ _]?)?call|action|tool)[*]{0,2}:[ *`]{0,4}|<function=)"
    r"(?P<name>[\w-]+)[*`>]{0,3}(?P<rest>[ \t]*(?:$|[({,].*))",
    re.IGNORECASE | re.MULTILINE,
)
_FUNCTION = re.compile(r"^[ \t`\[]{0,4}(?P<name>[\w-]+)(?P<rest>\(.*\))[`\]]{0,3}[ \t]*$", re.MULTILINE)
_KEYWORD = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")


def parse_arguments(written: object) -> dict[str, Any] | str:
    """Returns the arguments as a dict, or as the text if it is no JSON object, for the error message."""
    if isinstance(written, dict):
        return written
    if not written:
        return {}
    try:
        parsed = json.loads(str(written))
    except (ValueError, RecursionError):
        return str(written)
    return parsed if isinstance(parsed, dict) else {} if parsed in (None, []) else str(written)


def find_calls(text: str, tools: Collection[str]) -> list[Call]:
    """Returns the calls that are written as `Call: name`, or in the format of a common chat template."""
    text = without_thinking(text)
    calls = list(_json_calls(text, tools))
    for match in [*_LINE.finditer(text), *_FUNCTION.finditer(text)]:
        name, rest = match["name"], match["rest"].strip()
        name = name if name in tools else name.lower()
        if name not in tools and not match.group().startswith(CALL):
            continue
        if rest.startswith(","):
            calls += [Call(name=n) for n in [name, *re.findall(r"[\w-]+", rest)] if n in tools]
        elif "{" in rest and not re.match(r"\(\w+\s*=", rest):
            calls.append(
                Call(name=name, arguments=parse_arguments(rest[rest.find("{") : rest.rfind("}") + 1]))
            )
        else:
            calls.append(Call(name=name, arguments={k: a or b for k, a, b in _KEYWORD.findall(rest)}))
    return list({call.model_dump_json(): call for call in calls}.values())


def _json_calls(text: str, tools: Collection[str]) -> Iterator[Call]:
    done = 0
    for entry in json_scanner.objects(text):
        names = [field.text for field in entry.fields if field.key in ("name", "tool")]
        if entry.start < done or not entry.end or not names or names[0] not in tools:
            continue
        done, found = entry.end, parse_arguments(text[entry.start : entry.end])
        # A criterion may share a tool's name, and its verdict is no call.
        if isinstance(found, dict) and "score" not in found:
            written = found.get("arguments") or found.get("parameters") or found.get("args")
            yield Call(name=names[0], arguments=parse_arguments(written))


def claimed_results(text: str, tools: Collection[str]) -> list[Call]:
    """Returns a call of each tool whose result the text reports. Small models make such results up."""
    text = without_thinking(text)
    reports = r"(?:result|returned|returns|reports|reported|gave|gives)"

    def claimed(name: str) -> bool:
        named = rf"\b{name}\W{{1,3}}(?:tool|{reports})|\btool(?: result)?\W{{1,3}}{name}\b"
        pattern = rf"(?:{named})[^\n]{{0,60}}\d|^\W{{0,3}}{name}\W{{0,3}}[:=] ?0\.\d"
        return re.search(pattern, text, re.IGNORECASE | re.MULTILINE) is not None

    return [Call(name=name) for name in tools if claimed(re.escape(name))]
