"""Amicus's exceptions, and helpers that word errors and warnings for users."""

import logging
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError
    from pydantic_core import ErrorDetails


class AmicusError(Exception):
    """The base of every error that Amicus raises on purpose."""


class InputError(AmicusError, ValueError):
    """A file, a setting or a credential is wrong, and the user has to change it."""


class RunStopped(AmicusError):
    """No more items can be judged for now. What is done is kept, and the run can resume."""


class Unscorable(AmicusError):
    """One item cannot be graded. It becomes an unscored verdict and the run goes on."""


def invalid(where: str, error: "ValidationError") -> InputError:
    """Converts a pydantic error to an `InputError` that says where, which field, and what is wrong."""
    problems = []
    for detail in error.errors()[:3]:
        field = ".".join(str(part) for part in detail["loc"])
        message = problem_in(detail)
        problems.append(f"field '{field}': {message}" if field else message)
    return InputError(f"{where}: {'; '.join(problems)}")


def problem_in(detail: "ErrorDetails") -> str:
    """Describes one field's validation error in plain words."""
    if detail["type"] == "string_type" and isinstance(detail["input"], int | float):
        return "must be text; put it in quotes"
    plainly = {"missing": "is missing", "extra_forbidden": "is not known; check its spelling"}
    return plainly.get(detail["type"], detail["msg"].removeprefix("Value error, "))


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Returns an error for a name that does not exist, which lists the names that do."""
    names = sorted(known)
    guess = "".join(f" Did you mean '{match}'?" for match in get_close_matches(name, names, n=1))
    return InputError(f"There is no {kind} '{name}'.{guess} Choose from: {', '.join(names) or 'none'}.")


def needs_extra(what: str, extra: str) -> InputError:
    """Returns an error that says how to install the `extra` that `what` needs."""
    return InputError(
        f"{what} needs the [{extra}] extra. In the Amicus checkout, run: pip install '.[{extra}]'"
    )


def counted(count: int, noun: str) -> str:
    """Returns a count with a noun whose plural ends in s, as in "1 item" and "1,200 items"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


@lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """Logs a warning, unless this process has logged the same one recently."""
    logging.getLogger("amicus").warning("%s", message)
