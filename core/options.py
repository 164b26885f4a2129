"""Names an option in a message: as an argument in Python, and as a flag when the command is running."""

from collections.abc import Iterator
from contextlib import contextmanager

_OTHER_FLAGS = {"model": "judge", "criteria": "criterion", "with_runs": "with", "params": "param"}
_OTHER_FLAGS |= {"headers": "header"}
# Not a context variable, since messages are also written on threads that inherit no context.
_in_command = False


@contextmanager
def named_as_flags(flags: bool = True) -> Iterator[None]:
    """Makes messages name flags while the command runs, or with `False` the keys of a file."""
    global _in_command
    before, _in_command = _in_command, flags
    try:
        yield
    finally:
        _in_command = before


def option(name: str, value: object = None) -> str:
    """An argument of `Judge` or of one of its methods, such as `samples=10` or --samples 10."""
    flag = "--" + _OTHER_FLAGS.get(name, name).replace("_", "-")
    if value is None:
        return usage(name, flag)
    written = f'"{value}"' if isinstance(value, str) else value
    return usage(f"{name}={written}", flag if value is True else f"{flag} {value}")


def usage(python: str, command: str) -> str:
    """How the reader does something, from its spellings in Python and on the command line."""
    return command if _in_command else f"`{python}`"
