"""Another framework's test case, as an item."""

from collections.abc import Mapping

from pydantic_core import to_json

from amicus.eval_runs.items.reading import to_row
from amicus.item import Item


def item_of(id: object, input: object, output: object, reference: object, metadata: object) -> Item:
    """Neither Inspect nor pydantic-evals has a field for the context, so it comes from the metadata."""
    fields = {
        "id": id,
        "input": input if _is_chat(input) else _text(input),
        "output": _text(output),
        "reference": _texts(reference),
        "context": _texts(metadata.get("context") if isinstance(metadata, Mapping) else None),
    }
    return to_row(fields, Item, f"The case {id}")


def _is_chat(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) and "role" in entry for entry in value)


def _text(value: object) -> str | None:
    """The judge reads a structured value as JSON."""
    return value if value is None or isinstance(value, str) else to_json(value, fallback=str).decode()


def _texts(value: object) -> list[str | None]:
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        return list(value)
    return [_text(value)]
