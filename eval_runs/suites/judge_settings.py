"""Builds a `Judge` from a suite's `rubric` and `judge` sections."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from amicus.agent.panels.panel_file import Panel
from amicus.agent.request_options import VARIABLE
from amicus.agent.spec import Spec
from amicus.agent.trace import Sink
from amicus.agent.trusted_hosts import require_trust
from amicus.errors import InputError, unknown
from amicus.eval_runs.judge import Judge
from amicus.eval_runs.suites.document import SuiteDocument
from amicus.eval_runs.suites.schema import JUDGE_ARGUMENTS
from amicus.eval_runs.suites.templates import expand, map_texts, texts_in
from amicus.options import named_as_flags
from amicus.prompts.rubric_files import GENERAL, built_in_rubrics, load_rubric
from amicus.rubric import Rubric
from amicus.tools.registry import tool_names
from amicus.tools.selection import tool_entries

_FROM_THE_ENVIRONMENT = ("model", "base_url", "api_key")
_FILES = (".py", ".json", ".yaml", ".yml")


def read_rubric(document: SuiteDocument) -> Rubric | None:
    """Returns the suite's rubric, or None if it has none or an error was recorded."""
    given, folder = document.fields.get("rubric"), document.path.parent
    with document.at("rubric"):
        if isinstance(given, str):
            return load_rubric(given if given in built_in_rubrics() else folder / given)
        if given is not None:
            return Rubric.model_validate(given)
    return None


def make_judge(
    document: SuiteDocument, rubric: Rubric | None, on_event: Sink | None, may_cache: bool
) -> Judge | None:
    """Returns the suite's judge, or None if an error was recorded. `may_cache` allows cached replies."""
    arguments = _arguments(document)
    if arguments is None or (rubric is None and document.fields.get("rubric") is not None):
        return None
    has_judge = "judge" in document.fields
    with document.at("judge" if has_judge else "rubric"):
        arguments |= {} if may_cache else {"cache": False}
        _check_hosts(document, arguments)
        with named_as_flags(False):
            judge = Judge(**arguments, rubric=rubric, on_event=on_event)
        if judge.rubric is not GENERAL:
            return judge
        document.add_error(
            ("rubric",), f"is missing. Give a file, the rubric, or one of: {', '.join(built_in_rubrics())}."
        )
    return None


def _check_hosts(document: SuiteDocument, arguments: dict[str, Any]) -> None:
    """Raises `InputError` if the suite directs a key or a variable to a host that is not trusted."""
    spec, _ = Spec.layered(**arguments)
    spec.check_hosts(document.path, _judge_section(document))
    if (ray := arguments.get("ray")) and ray not in ("auto", "local"):
        require_trust(ray if "://" in ray else f"ray://{ray}", document.path, ["your keys"])


def _judge_section(document: SuiteDocument) -> Any:
    given = document.fields.get("judge") or {}
    return {"model": given} if isinstance(given, str) else given


def _arguments(document: SuiteDocument) -> dict[str, Any] | None:
    given = _judge_section(document)
    if not isinstance(given, dict):
        document.add_error(("judge",), "must be a model's name, or a mapping of the judge's arguments")
        return None
    arguments = {}
    for name, value in given.items():
        with document.at("judge", name):
            arguments[name] = _argument(str(name), value, document.path)
    return arguments if len(arguments) == len(given) else None


def _argument(name: str, value: Any, source: Path) -> Any:
    folder = source.parent
    if name not in JUDGE_ARGUMENTS:
        raise unknown("argument", name, JUDGE_ARGUMENTS)
    if name in _FROM_THE_ENVIRONMENT:
        value = map_texts(value, expand)
    elif name != "headers" and any(VARIABLE.search(text) for _, text in texts_in(value)):
        raise InputError(f"only headers, {', '.join(_FROM_THE_ENVIRONMENT)} can come from the environment.")
    try:
        Spec.model_validate({"judge" if name == "model" else name: value})
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
    if name in ("prompts", "fit", "with_runs") and value != "none":
        return map_texts(value, lambda path: str(folder / path))
    if name in ("files", "files_root"):
        return map_texts(
            value, lambda path: path if path == "none" else str(folder / Path(path).expanduser())
        )
    if name == "panel" and isinstance(value, str) and value.lower().endswith(_FILES):
        return str(folder / value)
    if name == "panel" and value:
        return Panel.of(value).written_in(source)
    if name == "tools" and value != "none":
        return [_tool(entry, folder) for entry in tool_entries(value)]
    return value


def _tool(entry: object, folder: Path) -> object:
    if not isinstance(entry, str) or entry in tool_names() or ":" in entry:
        return entry
    is_path = entry.endswith(_FILES) or "/" in entry or (folder / entry).is_dir()
    return str(folder / Path(entry).expanduser()) if is_path else entry
