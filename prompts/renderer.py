"""Renders prompts. Users' text only ever enters as a value, so it is never read as a template."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from amicus.errors import InputError, unknown
from amicus.item import digest
from amicus.user_files import read_text

if TYPE_CHECKING:
    import jinja2

_log = logging.getLogger("amicus")
_FOLDER = Path(__file__).parent / "templates"
_TAG = re.compile(r"<[\s/]*(input|context|reference|output|example|evidence|quote|files)", re.IGNORECASE)


def fence(text: str, tag: str) -> str:
    """Wraps text in tags that it cannot close, without changing a character of it."""
    if _TAG.search(text):
        # The suffix is a hash of the text, so the text cannot contain it.
        tag = f"{tag}-{digest(text)[:12]}"
    return f"<{tag}>\n{text}\n</{tag}>"


class Prompts:
    """The built-in templates, overridden by files of the same name in `folder`."""

    def __init__(self, folder: Path | None = None, overrides: Mapping[str, str] | None = None) -> None:
        self._overrides = {**(_read_overrides(folder) if folder else {}), **(overrides or {})}
        # Some templates are first used well into a run, after requests were paid for.
        for file in self._overrides:
            with _template_errors(file):
                self._jinja.get_template(file)

    @cached_property
    def _jinja(self) -> "jinja2.Environment":
        return _environment(frozenset(self._overrides.items()))

    def __reduce__(self) -> tuple[object, ...]:
        return Prompts, (None, self._overrides)

    def render(self, name: str, /, **values: object) -> str:
        """Renders the template `name`. Raises `InputError` if it is broken."""
        with _template_errors(f"{name}.j2"):
            return self._jinja.get_template(f"{name}.j2").render(values).strip()

    def sources(self, *names: str) -> dict[str, str]:
        """Returns the text of these templates, for a run's manifest."""
        return {name: _source(self._overrides, f"{name}.j2") or "" for name in names}


@lru_cache(maxsize=16)
def _environment(overrides: frozenset[tuple[str, str]]) -> "jinja2.Environment":
    """Judges with the same templates share an environment, so that each template is compiled once."""
    # A rubric that has only checks renders nothing, and never imports Jinja.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(partial(_source, dict(overrides))),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["fence"] = fence
    return environment


def _source(overrides: Mapping[str, str], file: str) -> str | None:
    if file in overrides:
        return overrides[file]
    return (_FOLDER / file).read_text(encoding="utf-8") if file in _built_in_files() else None


@cache
def _built_in_files() -> set[str]:
    return {path.name for path in _FOLDER.iterdir()}


@contextmanager
def _template_errors(file: str) -> Iterator[None]:
    """Reports any exception as an error in the template, whose expressions can raise anything."""
    try:
        yield
    except Exception as error:
        from jinja2 import TemplateSyntaxError

        line = f" at line {error.lineno}" if isinstance(error, TemplateSyntaxError) else ""
        raise InputError(f"The prompt template {file} is broken{line}: {error}") from error


def _read_overrides(folder: Path) -> dict[str, str]:
    if not folder.is_dir():
        raise InputError(f"The prompts folder {folder} does not exist.")
    known = _built_in_files()
    for path in folder.glob("*.j2"):
        if path.name not in known:
            raise unknown("prompt template", path.name, known)
    overrides = {path.name: read_text(path) for path in folder.glob("*.j2")}
    if not overrides:
        _log.warning("The prompts folder %s has no file that ends in .j2, so it changes nothing.", folder)
    for name in (name for name, text in overrides.items() if not text.strip()):
        _log.warning("%s is empty, so its part of the prompt is left out.", folder / name)
    return overrides
