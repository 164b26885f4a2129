"""Converts a file of rows to Parquet. A column gets a type only if every one of its values has that type."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amicus.tools.files.sql.layout import MAX_ROW_BYTES, Layout, quoted_row, restore_totals, unique_names
from amicus.tools.files.sql.schema import identifier, literal
from amicus.tools.text.json_values import brief

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SAMPLE_ROWS = 2_000
_GROUP_CELLS = 2_000_000
# These are NULL among numbers and dates. In a column of text they stay, since NA is also Namibia.
_MISSING_WORDS = r"- – NA N/A n/a NaN nan NULL null None \N #N/A #DIV/0! #VALUE! #REF! #NUM!"
_MISSING = ", ".join(map(literal, ["", *_MISSING_WORDS.split()]))
_UNITS = "$€£¥%"
_DOUBLE = "TRY_CAST(replace(lower({}), 'nan', '') AS DOUBLE)"
# The names of columns whose numbers are labels, in which 3.10 is not 3.1.
_LABEL_NAME = re.compile(
    r"(?i:v|build|firmware|section|chapter|clause|paragraph|(.*[\W_])?(ver|release|revision|code|id)"
    r"|.*versions?([\W_]*(no|num|number))?)|.*[a-z](Release|Revision|Code|Id)"
)
_SPACES = "' \xa0\u202f’"


@dataclass(frozen=True)
class _Format:
    """A way to write values. `cast` converts the text `{}`, if it matches `pattern` or stands for NULL."""

    pattern: str
    cast: str

    def sql(self, text: str) -> str:
        """SQL for the value of a text, which is NULL unless it is in this format."""
        return (
            f"CASE WHEN regexp_full_match({text}, {literal(self.pattern)}) THEN {self.cast.format(text)} END"
        )


def _decimal(point: str, group: str) -> _Format:
    grouped = rf"[1-9]\d{{0,2}}(([{group}{_SPACES}]\d{{3}}){{1,4}}|(,\d\d)+,\d{{3}}(\.\d+))"
    unsigned = rf"((0|[1-9]\d{{0,14}}|{grouped})([{point}]\d*)?|[{point}]\d+)([eE][-+]?\d+)?"
    # A plus before many digits is a telephone number's.
    signed = rf"[-−]?{unsigned}|\({unsigned}\)|\+\d{{1,5}}([{point}]\d+)?|-?[iI]nf(inity)?"
    plain = f"translate({{}}, {literal(f'{point}−(){group}{_SPACES}')}, '.--')"
    return _Format(signed, _DOUBLE.format(plain))


def _date(pattern: str, formats: list[str], kind: str = "DATE") -> _Format:
    return _Format(pattern, f"try_strptime({{}}, [{', '.join(map(literal, formats))}])::{kind}")


def _numeric_dates(first: str, second: str) -> tuple[_Format, _Format]:
    """The formats of dates that end in the year, without and with a time."""
    pattern = r"(\d\d?([/-]\d\d?[/-]|\.\d\d\.)\d\d(\d\d)?|\d\d?\.\d\.\d{4})"
    days = [mark.join([first, second, year]) for year in ("%y", "%Y") for mark in "/.-"]
    times = [day + time for day in days for time in (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", "")]
    return _date(pattern, days), _date(rf"{pattern}( .+)?", times, "TIMESTAMP")


_DAY = r"\d{4}[-/]\d\d?[-/]\d\d?"
_TIME = rf"{_DAY}([ T]\d\d?:\d\d(:\d\d(\.\d{{1,6}})?)?)?"
_OFFSET = r"(Z|[-+]\d\d(:?\d\d)?)"
_NOT_UTC = r".*:.*[-+][\d:]*[1-9][\d:]*"
_WITH_OFFSET = _Format(_TIME + _OFFSET, "TRY_CAST({} AS TIMESTAMPTZ)")
_INTEGER = _Format(r"-?(0|[1-9]\d{0,18})", "TRY_CAST({} AS BIGINT)")
_PLAIN = _Format(r"-?(0|[1-9]\d{0,14})(\.\d+)?", _DOUBLE)
_POINT, _COMMA = _decimal(".", ","), _decimal(",", ".")
_DAY_FIRST, _MONTH_FIRST = _numeric_dates("%d", "%m"), _numeric_dates("%m", "%d")
_NAMED_MONTH = [
    form.format(month) for form in ("%d {} %Y", "%d-{}-%Y", "{} %d, %Y") for month in ("%b", "%B")
]
# The pairs of formats that can give one text two values.
_RIVALS = ((_POINT, _COMMA), *zip(_DAY_FIRST, _MONTH_FIRST, strict=True))
_FORMATS = (
    _INTEGER,
    _PLAIN,
    _POINT,
    _COMMA,
    _Format("(?i)true|false", "TRY_CAST({} AS BOOLEAN)"),
    _Format(_DAY, "TRY_CAST({} AS DATE)"),
    _Format(_TIME, "TRY_CAST({} AS TIMESTAMP)"),
    _WITH_OFFSET,
    *_DAY_FIRST,
    *_MONTH_FIRST,
    _date(r"\w{1,9}[ -]\w{1,9},?[ -]\d{4}", _NAMED_MONTH),
)


@dataclass(frozen=True)
class _Profile:
    """What a column's values have in common.

    `fits` are the formats of all of them once their `unit` is removed. `marked` is one that has a comma,
    point or slash. `misfit` is one that is no number or date, in a column where most are. `short` are
    those with one decimal, or with one and a zero.
    """

    fits: tuple[_Format, ...] = ()
    unit: str = ""
    marked: str = ""
    misfit: str = ""
    short: frozenset[str] = frozenset()

    @property
    def rivals(self) -> tuple[_Format, ...]:
        """The two formats that fit all values but may read them differently, if there are such."""
        pairs = (pair for pair in _RIVALS if {*pair} <= {*self.fits} and _INTEGER not in self.fits)
        return next(pairs, ())


def _bare(column: str, unit: str) -> str:
    return f"trim(replace({column}, {literal(unit)}, ''), ' \xa0')" if unit else f"trim({column})"


def _profiles(connection: "DuckDBPyConnection", source: str, columns: list[str]) -> dict[str, _Profile]:
    """Profiles each of these columns that has a value."""
    bare = f"trim(translate(cell, '{_UNITS}', ''), ' \xa0')"
    counts = ", ".join(f"count({each.sql('bare')})" for each in _FORMATS)
    is_typed = " OR ".join(f"({each.sql('bare')}) IS NOT NULL" for each in _FORMATS)
    found = connection.execute(
        f"""WITH cells AS (
            SELECT unnest([{", ".join(map(literal, columns))}]) AS name,
                unnest([{", ".join(columns)}]) AS cell
            FROM {source})
        SELECT name, count(*), [{counts}], list(DISTINCT regexp_extract(cell, '[{_UNITS}]')),
            max(cell) FILTER (regexp_matches(cell, '[,./]|[0-9]-')), min(cell) FILTER (NOT ({is_typed})),
            list(DISTINCT bare) FILTER (regexp_full_match(bare, '[0-9][0-9]?[.][1-9]0?'))
        FROM (SELECT *, {bare} AS bare FROM cells WHERE trim(cell) NOT IN ({_MISSING})) GROUP BY name"""
    ).fetchall()
    profiles = {}
    for name, total, fitting, units, marked, misfit, short in found:
        unit = "".join(sorted(units))
        fits = [
            each for each, count in zip(_FORMATS, fitting, strict=True) if count == total and len(unit) < 2
        ]
        misfit = (misfit or unit or marked) if not fits and max(fitting) * 2 >= total else ""
        profiles[name] = _Profile(tuple(fits), unit, marked or "", misfit or "", frozenset(short or ()))
    return profiles


def _choose(profile: _Profile, profiles: list[_Profile], separator: str) -> tuple[_Format | None, str]:
    """Returns a column's format, or None for text, and what a reader of it should know."""
    fits = profile.fits
    if not fits:
        return None, f"is text, because it has {literal(brief(profile.misfit))}" * bool(profile.misfit)
    if profile.rivals and profile.marked:
        # 1.234 and 01/02/2024 are read as the other columns show, or else as the separator suggests.
        shown = {
            each
            for other in profiles
            for each in profile.rivals
            if {*profile.rivals} & {*other.fits} == {each}
        }
        is_english = separator == "," or (separator != ";" and "," not in profile.marked)
        shown = shown or ({_POINT} if _POINT in fits and is_english else set())
        if len(shown) != 1:
            return None, f"is text, because {literal(profile.marked)} can be read in two ways"
        fits = tuple(shown)
    return fits[0], f"is read without its {profile.unit}" * bool(profile.unit)


def _column_ids(layout: Layout) -> list[str]:
    return [f"c{at}" for at in range(len(layout.names))]


def _source(rows: Path, layout: Layout) -> tuple[str, str, str]:
    """SQL that reads the rows as text, and the conditions for an empty row and for a repeated header."""
    columns = _column_ids(layout)
    types = ", ".join(f"{column}: 'VARCHAR'" for column in columns)
    source = f"""read_csv({literal(rows)}, auto_detect = false, header = false, strict_mode = true,
        delim = {literal(layout.separator)}, quote = '"', escape = '"', columns = {{{types}}},
        max_line_size = {MAX_ROW_BYTES}, buffer_size = {MAX_ROW_BYTES * 2}, hive_partitioning = false)"""
    named = [
        f"ltrim({c}, ' \ufeff') = {literal(name)}"
        for c, name in zip(columns, layout.header, strict=False)
        if name
    ]
    is_header = f"coalesce({' AND '.join(named[:20])}, false)" if len(named) > 1 else "false"
    return source, f"coalesce({', '.join(columns)}) IS NULL", is_header


def _unconfirmed(
    connection: "DuckDBPyConnection", source: str, columns: list[str], profiles: dict[str, _Profile]
) -> list[str]:
    """Returns the columns whose profiles, made of the first rows, may not hold for all. Text stays text."""
    checks = {}
    for column in columns:
        profile = profiles.get(column)
        if profile is None or profile.fits:
            value = (
                profile.fits[0].sql(_bare(column, profile.unit)) if profile and not profile.rivals else "NULL"
            )
            checks[column] = f"bool_or(CASE WHEN {value} IS NULL THEN trim({column}) NOT IN ({_MISSING}) END)"
    if not checks:
        return []
    [found] = connection.execute(f"SELECT {', '.join(checks.values())} FROM {source}").fetchall()
    return [column for column, has_misfit in zip(checks, found, strict=True) if has_misfit]


def _example(connection: "DuckDBPyConnection", source: str, column: str, pattern: str) -> str:
    """Returns one of a column's values that matches the pattern, or nothing."""
    found = connection.execute(
        f"SELECT trim({column}) AS cell FROM {source} WHERE regexp_full_match(cell, ?) LIMIT 1", [pattern]
    ).fetchall()
    return str(found[0][0]) if found else ""


def _number_or_label(
    connection: "DuckDBPyConnection",
    source: str,
    column: str,
    name: str,
    kind: _Format,
    short: frozenset[str],
) -> tuple[_Format | None, str]:
    """Like `_choose`, for decimals. Only the column's name tells the version 3.10 from the price."""
    if _LABEL_NAME.fullmatch(name.strip()) and "conversion" not in name.lower():
        label = _example(connection, source, column, r"\d+\.\d+0")
        return (None, f"is text, because {literal(label)} would lose its zero") if label else (kind, "")
    twin = next((each for each in sorted(short) if f"{each}0" in short), "")
    return kind, f"has {twin} and {twin}0, which are read as one number" * bool(twin)


def _write(connection: "DuckDBPyConnection", rows: Path, layout: Layout, target: Path) -> list[str]:
    columns = _column_ids(layout)
    source, is_empty, is_header = _source(rows, layout)
    [(total, *left_out)] = connection.execute(
        f"SELECT count(*), count(*) FILTER ({is_empty}), count(*) FILTER ({is_header}) FROM {source}"
    ).fetchall()
    kinds = ("empty rows", "repeated headers")
    notes = [f"Left out {kind}: {count:,}." for kind, count in zip(kinds, left_out, strict=True) if count]
    if notes:
        source = f"(FROM {source} WHERE NOT ({is_empty} OR {is_header}))"
    profiles = _profiles(connection, f"(FROM {source} LIMIT {_SAMPLE_ROWS})", columns)
    if total > _SAMPLE_ROWS and (again := _unconfirmed(connection, source, columns, profiles)):
        profiles |= _profiles(connection, source, again)
    selected, in_utc = [], []
    for column, name in zip(columns, layout.names, strict=True):
        profile = profiles.get(column, _Profile())
        kind, note = _choose(profile, list(profiles.values()), layout.separator)
        if kind in (_PLAIN, _POINT) and not profile.unit:
            kind, note = _number_or_label(connection, source, column, name, kind, profile.short)
        value = kind.cast.format(_bare(column, profile.unit)) if kind else f"nullif(trim({column}), '')"
        if kind == _WITH_OFFSET and _example(connection, source, column, _NOT_UTC):
            utc_name = identifier(unique_names([*layout.names, f"{name}_utc"])[-1])
            in_utc.append(f"{value} AS {utc_name}")
            value = f"TRY_CAST(regexp_replace(trim({column}), {literal(_OFFSET + '$')}, '') AS TIMESTAMP)"
            note = (
                f"is the local time as written. The added {utc_name} has it in UTC, for order and durations"
            )
        notes += [f"{identifier(name)} {note}."] * bool(note)
        selected.append(f"{value} AS {identifier(name)}")
    selected += in_utc
    group_rows = max(2048, min(122_880, _GROUP_CELLS // len(columns)))
    connection.execute(
        f"COPY (SELECT {', '.join(selected)} FROM {source}) TO {literal(target)} "
        f"(FORMAT parquet, ROW_GROUP_SIZE {group_rows})"
    )
    return notes


def _is_data_row(connection: "DuckDBPyConnection", table: Path, totals: list[str], width: int) -> bool:
    """Whether a row of totals is a full row whose numbers sum up no column, as for a firm named Total."""
    cells = [cell.strip() for cell in totals]
    if len(cells) != width or not all(cells) or cells[-1].startswith("="):
        return False
    for at, cell in enumerate(cells[1:], 2):
        number = f"TRY_CAST(#{at} AS DOUBLE)"
        found: Any = connection.execute(
            f"SELECT sum({number}), avg({number}) FROM {literal(table)}"
        ).fetchone()
        digits = re.sub(r"\D", "", cell)
        readings = [int(digits or 0) / 10**places for places in range(len(digits))]
        if any(math.isclose(abs(n or 0), reading, rel_tol=0.002) for n in found for reading in readings):
            return False
    return True


def write_parquet(connection: "DuckDBPyConnection", rows: Path, layout: Layout, target: Path) -> list[str]:
    """Writes the rows as a typed table, and returns notes on what was left out or interpreted."""
    notes = _write(connection, rows, layout, target)
    if layout.totals and all(
        _is_data_row(connection, target, row, len(layout.names)) for row in layout.totals
    ):
        restore_totals(rows, layout)
        notes = _write(connection, rows, layout, target)
    totals = [f"Left out the row of totals {quoted_row(row)}." for row in layout.totals]
    return [*layout.notes, *totals, *notes]
