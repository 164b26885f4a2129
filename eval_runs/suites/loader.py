"""Loads a suite file, and reports every error in it before anything is called."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from amicus.agent.engine import fields_named_by
from amicus.agent.trace import Sink
from amicus.errors import unknown
from amicus.eval_runs.judge import Judge, engine_of
from amicus.eval_runs.results.gates.evaluation import require_tools
from amicus.eval_runs.results.gates.parser import Gate, read_gates
from amicus.eval_runs.results.slices.fields import find_field
from amicus.eval_runs.results.slices.values import SliceValue, as_value, values_in
from amicus.eval_runs.suites.document import SuiteDocument
from amicus.eval_runs.suites.judge_settings import make_judge, read_rubric
from amicus.eval_runs.suites.rows import (
    APP_RESULT_FIELDS,
    CONVERSATION_FIELDS,
    read_goals,
    read_items,
    read_questions,
)
from amicus.eval_runs.suites.schema import FORMAT_VERSION, SuiteFile
from amicus.eval_runs.suites.simulated_user import SimulatedUser
from amicus.eval_runs.suites.systems import System, SystemBuilder, templates_of
from amicus.eval_runs.suites.templates import FIELD
from amicus.item import Item
from amicus.prompts.renderer import Prompts
from amicus.rubric import Rubric
from amicus.user_files import check_version

_ADDED_FIELDS = ("system", "group", "row_id", "repeat")
_CALL_RESULT_FIELDS = (*APP_RESULT_FIELDS, "id", "messages", "signals", "returned", "target_error")


@dataclass(frozen=True)
class Suite:
    """A loaded suite, ready to run. If it has no `systems`, its `rows` are the items to grade.

    It has no `user` if only stored outputs are graded.
    """

    folder: Path
    file: SuiteFile
    rows: Sequence[Item]
    systems: Sequence[System]
    judge: Judge
    gates: Sequence[Gate]
    user: SimulatedUser | None


def load_suite(path: Path, on_event: Sink | None = None, fresh: bool = False, regrade: bool = False) -> Suite:
    """Loads and checks a suite. Raises `InputError` with a line for each error.

    With `fresh` or `regrade`, the judge's cache is off. With `regrade`, no app is imported.
    """
    document = SuiteDocument(path)
    check_version(path, document.fields.get("version"), FORMAT_VERSION)
    file, rubric = _valid_sections(document), read_rubric(document)
    judge = make_judge(document, rubric, on_event, may_cache=not (fresh or regrade))
    rows = _rows(document, file, judge)
    builder = SystemBuilder(document, rows, {column: field for field, column in file.map.items()})
    prompts = engine_of(judge).spec.prompts if judge else Prompts()
    user = builder.build_user(file.user, prompts) if file.user and not regrade else None
    systems = [builder.build(name, target, not regrade, user) for name, target in file.targets.items()]
    for key, is_given in ("repeats", file.repeats > 1), ("user", file.user):
        if is_given and not document.fields.get("targets"):
            document.add_error((key,), "it needs targets to call")
    for number, name in enumerate(file.by):
        with document.at("by", number):
            _check_field(name, document, file, rows)
    gates = _gates(document, file, judge.rubric if judge else rubric, judge, rows)
    document.raise_errors()
    assert judge and rows
    return Suite(path.parent, file, rows, list(filter(None, systems)), judge, gates, user)


def _valid_sections(document: SuiteDocument) -> SuiteFile:
    """Returns the file without its invalid sections, so that the rest can still be checked."""
    try:
        return SuiteFile.model_validate(document.fields)
    except ValidationError as error:
        document.add_validation_errors((), error)
        places = [tuple(map(str, detail["loc"])) for detail in error.errors()]
    faulty = {place[: 2 if place[0] == "targets" else 1] for place in places}
    fields = {
        key: v for key, v in document.fields.items() if key in SuiteFile.model_fields and (key,) not in faulty
    }
    targets = fields.get("targets", {}).items()
    fields["targets"] = {n: t for n, t in targets if isinstance(n, str) and ("targets", n) not in faulty}
    return SuiteFile.model_validate({"data": ""} | fields)


def _rows(document: SuiteDocument, file: SuiteFile, judge: Judge | None) -> list[Item] | None:
    if "data" in document.fields and document.fields["data"] == "":
        document.add_error(("data",), "name a file")
    if not file.data:
        return None
    path, reads = document.path.parent / file.data, fields_named_by(engine_of(judge)) if judge else set()
    templates = (text for target in file.targets.values() for _, text in templates_of(target))
    reads |= {name.partition(".")[0] for text in templates for name in FIELD.findall(text)}
    with document.at("data"):
        if document.fields.get("user") is not None:
            return read_goals(path, file.map, reads, file.user.persona if file.user else "")
        if document.fields.get("targets"):
            return read_questions(path, file.map, reads)
        return read_items(path, file.map, reads, bool(judge and judge.rubric.reads_output))
    return None


def _check_field(
    name: str,
    document: SuiteDocument,
    file: SuiteFile,
    rows: Sequence[Item] | None,
    only: Sequence[SliceValue] = (),
) -> None:
    """Raises `InputError` unless the rows have this field, with one of the values in `only` if any are given.

    Fields and values that the targets will supply are not checked.
    """
    has_targets = document.fields.get("targets")
    if not rows or (has_targets and name in _ADDED_FIELDS) or (file.user and name in CONVERSATION_FIELDS):
        return
    field = find_field(name, rows, {column: field for field, column in file.map.items()})
    if only and not (has_targets and field.path.partition(".")[0] in _CALL_RESULT_FIELDS):
        values = {value for row in rows for value in values_in(field.of(row))}
        if values.isdisjoint(only):
            raise unknown(name, only[0] or "", set(filter(None, values)))


def _gates(
    document: SuiteDocument,
    file: SuiteFile,
    rubric: Rubric | None,
    judge: Judge | None,
    rows: Sequence[Item] | None,
) -> list[Gate]:
    if not rubric:
        return []
    written = document.fields.get("targets")
    names = written if written and isinstance(written, dict) else {row.system for row in rows or ()}
    systems = set(filter(None, map(as_value, names)))
    gates = []
    for number, entry in enumerate(file.gates):
        with document.at("gates", number):
            (gate,) = read_gates(rubric, [entry])
            if judge:
                require_tools([gate], rubric, judge.tools)
            if gate.field:
                _check_field(gate.field, document, file, rows, gate.only)
            if rows and gate.field == "system" and not systems.issuperset(gate.only):
                raise unknown("system", gate.only[0] or "", systems)
            gates += [] if gate in gates else [gate]
    return gates
