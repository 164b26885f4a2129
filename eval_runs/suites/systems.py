"""Builds a suite's systems: each target with its app and the fields of a row that it is sent."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from amicus.agent.request_options import VARIABLE, public_params
from amicus.agent.trusted_hosts import forwarded_to, require_trust, variables_named
from amicus.errors import InputError
from amicus.eval_runs.datasets.json_paths import ABSENT
from amicus.eval_runs.results.slices.fields import ItemField, find_field
from amicus.eval_runs.suites.document import Place, SuiteDocument
from amicus.eval_runs.suites.rows import USER_FIELDS
from amicus.eval_runs.suites.schema import Target, User
from amicus.eval_runs.suites.simulated_user import SimulatedUser
from amicus.eval_runs.suites.targets.base import CONVERSATION_ID, App
from amicus.eval_runs.suites.targets.endpoint import EndpointApp, check_url
from amicus.eval_runs.suites.targets.function import FunctionApp
from amicus.eval_runs.suites.targets.model import ModelApp
from amicus.eval_runs.suites.targets.modules import ModuleLoader
from amicus.eval_runs.suites.templates import FIELD, Values, fields_in, secret_values, texts_in, variables_in
from amicus.eval_runs.suites.workspaces import WORKSPACE
from amicus.field_types import plain_data
from amicus.item import Item, digest
from amicus.prompts.renderer import Prompts

# The fields of a template that each turn of a conversation fills with the user's words.
_SAID = ("input", "messages", "message")


class Trial(NamedTuple):
    """One call of an app, or one conversation. `key` is a hash of everything that determines its output."""

    row: Item
    repeat: int
    values: Values
    key: str


@dataclass(frozen=True)
class System:
    """A target that is ready to call. It has no `app` if only stored outputs are graded.

    `definition` is a hash of the target without its limits and secrets, which do not affect its outputs.
    """

    name: str
    app: App | None
    definition: str
    fields: Sequence[ItemField]
    concurrency: int
    secrets: Sequence[str]
    has_workspace: bool
    has_user: bool

    def trials(self, rows: Sequence[Item], repeats: int) -> Iterator[Trial]:
        """Yields a trial for each row and repeat.

        Keys depend on what the app is sent, so adding a label or inserting a row repeats no call.
        """
        seen: Counter[str] = Counter()
        for row in rows:
            values = {field.name: _value(field, row) for field in self.fields}
            if self.has_workspace:
                # The files as the row names them, until a call replaces them with the path of its copy.
                values[WORKSPACE] = plain_data((row.model_extra or {}).get("files"))
            if self.has_user:
                values |= {name: getattr(row, name) for name in ("input", *USER_FIELDS)}
            seen[sent_hash := digest(values)] += 1
            for repeat in range(1, repeats + 1):
                yield Trial(
                    row,
                    repeat,
                    values,
                    digest(self.name, self.definition, sent_hash, seen[sent_hash], repeat),
                )


def _value(field: ItemField, row: Item) -> object:
    found = field.of(row)
    is_one_answer = field.path == "reference" and len(row.reference) == 1
    return row.reference[0] if is_one_answer else plain_data(found)


def templates_of(target: Target) -> list[tuple[Place, str]]:
    """Returns the target's strings that may contain `{{ field }}`, each with its place."""
    if target.http:
        return list(texts_in(target.http.model_dump(include={"url", "headers", "body"}), "http"))
    return [(("prompt",), target.prompt)] if target.prompt else [((), "{{ input }}")]


class SystemBuilder:
    """Builds systems, and records errors in the document. `rows` is None if the data could not be read."""

    def __init__(
        self, document: SuiteDocument, rows: Sequence[Item] | None, columns: Mapping[str, str]
    ) -> None:
        self._document, self._rows, self._columns = document, rows, columns
        self._modules = ModuleLoader(document.path.parent)
        self._has_user = document.fields.get("user") is not None

    def build_user(self, settings: User, prompts: Prompts) -> SimulatedUser | None:
        """Returns the simulated user, or None after an error."""
        if (variables := self._variables(("user",), settings)) is None:
            return None
        with self._document.at("user"):
            user = SimulatedUser(settings, self._document.path, prompts)
            user.secrets += secret_values(variables)
            return user
        return None

    def build(self, name: str, target: Target, is_called: bool, user: SimulatedUser | None) -> System | None:
        """Returns a target's system, or None after an error. Its app is imported only if it `is_called`."""
        document, here = self._document, ("targets", name)
        if not name or name != name.strip() or {",", ":"} & set(name):
            document.add_error(here, "a target's name has no comma or colon, and no space at its ends")
        fields = self._fields(here, target)
        if not is_called:
            return System(name, None, "", fields, target.concurrency, [], target.workspace, self._has_user)
        if (variables := self._variables(here, target)) is None:
            return None
        with document.at(*here, "http" if target.http else "model" if target.model else "python"):
            app = self._app(here, target, secret_values(variables))
            definition = digest(app.identity, public_params(variables), *(user.identity if user else ()))
            secrets = [*secret_values(variables), *app.secrets, *(user.secrets if user else ())]
            return System(
                name, app, definition, fields, target.concurrency, secrets, target.workspace, self._has_user
            )
        return None

    def _app(self, here: Place, target: Target, secrets: list[str]) -> App:
        if target.http:
            with self._document.at(*here, "http", "url"):
                check_url(target.http.url)
                sent = variables_named(target.http.model_dump(include={"url", "headers", "body"}))
                for url in [FIELD.split(target.http.url)[0], *forwarded_to(target.http.headers)]:
                    require_trust(url, self._document.path, sent)
            return EndpointApp(target, target.http, secrets)
        if target.model:
            return ModelApp(target, self._document.path)
        return FunctionApp(target, self._modules, self._has_user)

    def _fields(self, here: Place, target: Target) -> list[ItemField]:
        fields, templates = dict[str, ItemField](), templates_of(target)
        filled_later = [WORKSPACE] * target.workspace + [*_SAID, CONVERSATION_ID] * self._has_user
        for place, template in templates:
            with self._document.at(*here, *place):
                fields |= {
                    name: self._field(name) for name in fields_in(template) if name not in filled_later
                }
        named = {name for _, template in templates for name in FIELD.findall(template)}
        if target.http and target.workspace and WORKSPACE not in named:
            self._document.add_error(here, "the request must send the copy's path, as {{ workspace }}.")
        if self._has_user and named.isdisjoint(_SAID):
            self._document.add_error(
                here, "it must send the messages so far, as {{ input }}, or the last, as {{ message }}."
            )
        elif not any("{{" in template for _, template in templates):
            self._document.add_error(here, "it sends nothing of the row. Name a field, such as {{ input }}.")
        return list(fields.values())

    def _field(self, name: str) -> ItemField:
        if self._rows is None:
            return ItemField(name, name)
        field = find_field(name, self._rows, self._columns)
        source = field.path.partition(".")[0]
        if self._has_user and source in USER_FIELDS:
            raise InputError(f"the {source} is for the simulated user, and no target may see it.")
        if self._has_user and source in ("input", "messages", "history"):
            raise InputError(f"'{name}' would be the same in every turn. Write input or message.")
        if lacking := next((row for row in self._rows if field.of(row) is ABSENT), None):
            raise InputError(f"the row '{lacking.id}' has no field '{name}'.")
        return field

    def _variables(self, here: Place, target: Target | User) -> dict[str, str] | None:
        """Returns the environment variables that the target names, or None if one is not set."""
        found = []
        texts = list(texts_in(target.model_dump(exclude={"python", "persona"})))
        for place, text in texts:
            with self._document.at(*here, *place):
                if place[0] == "params" and VARIABLE.search(text):
                    raise InputError("a parameter cannot come from the environment.")
                found.append(variables_in(text))
        variables = {name: value for some in found for name, value in some.items()}
        return variables if len(found) == len(texts) else None
