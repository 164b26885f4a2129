"""Verdicts as a pandas data frame, with the columns of the CSV export."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from amicus.errors import InputError
from amicus.eval_runs.results.exports.records import flat, table_rows
from amicus.eval_runs.store.run import StoredRun
from amicus.verdict import Verdict


def to_frame(verdicts: StoredRun | Verdict | Iterable[Verdict]) -> Any:
    """Returns a pandas data frame with a row for each verdict, from a run, an iterable or one verdict.

    An unscored item keeps its row, with its cause and no score. Raises `InputError` without pandas.
    """
    try:
        pandas = import_module("pandas")
    except ImportError:
        raise InputError("A data frame needs pandas. Run: pip install pandas") from None
    if isinstance(verdicts, StoredRun):
        return pandas.DataFrame(table_rows(verdicts))
    listed = [verdicts] if isinstance(verdicts, Verdict) else verdicts
    records = [verdict.model_dump(mode="json") for verdict in listed]
    criteria = {
        name: False for record in records for name in (*record["scores"], *record.get("unjudged", {}))
    }
    criteria |= {name: True for record in records for name in record.get("not_applicable", [])}
    for record in records:
        if not criteria:
            del record["scores"]
    return pandas.DataFrame(flat(record, criteria) for record in records)
