"""An LLM judge that consults assistant evaluators and shows its evidence.

The names in `__all__` are the public API. They load on first use, so `import amicus` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from amicus.criterion import Criterion as Criterion
    from amicus.errors import AmicusError as AmicusError
    from amicus.errors import InputError as InputError
    from amicus.errors import RunStopped as RunStopped
    from amicus.eval_runs.datasets.loader import Mapped as Mapped
    from amicus.eval_runs.judge import Judge as Judge
    from amicus.eval_runs.results.exports.frames import to_frame as to_frame
    from amicus.eval_runs.results.run import Run as Run
    from amicus.evidence import Evidence as Evidence
    from amicus.evidence import Finding as Finding
    from amicus.item import Item as Item
    from amicus.pair import Pair as Pair
    from amicus.rubric import Rubric as Rubric
    from amicus.tools.actions.custom import tool as tool
    from amicus.verdict import Score as Score
    from amicus.verdict import Verdict as Verdict

__version__ = "0.2.0"

_MODULE_OF = {
    "AmicusError": "errors",
    "Criterion": "criterion",
    "Evidence": "evidence",
    "Finding": "evidence",
    "InputError": "errors",
    "Item": "item",
    "Judge": "eval_runs.judge",
    "Mapped": "eval_runs.datasets.loader",
    "Pair": "pair",
    "Rubric": "rubric",
    "Run": "eval_runs.results.run",
    "RunStopped": "errors",
    "Score": "verdict",
    "Verdict": "verdict",
    "to_frame": "eval_runs.results.exports.frames",
    "tool": "tools.actions.custom",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'amicus' has no attribute {name!r}")
    return getattr(import_module(f"amicus.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
