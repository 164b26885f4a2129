"""The small coding tasks from which `repositories.py` makes its repositories."""

from typing import NamedTuple


class Function(NamedTuple):
    """Right code, and the arguments of its tests by their names."""

    right: str
    cases: dict[str, str]

    @property
    def name(self) -> str:
        return self.right[len("def ") : self.right.index("(")]


class Task(NamedTuple):
    """A module with a bug in one function. `failed_fix` changes that function and leaves its test failing.

    `regression` is a wrong version of the `other` function. `addition` does what `second_request` asks for.
    """

    module: str
    about: str
    request: str
    broken: Function
    bug: str
    failed_fix: str
    other: Function
    regression: str
    second_request: str
    addition: str


def code(signature: str, *lines: str) -> str:
    return f"def {signature}:\n" + "".join(f"    {line}\n" for line in lines)


def task(
    module: str,
    about: str,
    request: str,
    broken: tuple[str, dict[str, str], tuple[str, str, str]],
    other: tuple[str, str, tuple[str, str]],
    second: tuple[str, str],
) -> Task:
    """`broken` has the parts that fill its `@@` when right, with the bug, and after a failed fix."""
    right, bug, failed_fix = (broken[0].replace("@@", part) for part in broken[2])
    other_right, regression = (other[0].replace("@@", part) for part in other[2])
    functions = Function(right, broken[1]), Function(other_right, {"example": other[1]})
    return Task(module, about, request, functions[0], bug, failed_fix, functions[1], regression, *second)


TASKS = [
    task(
        "stats",
        "Summary statistics.",
        "`median` is wrong for lists of even length. Fix it.",
        (
            code("median(values)", "ordered = sorted(values)", "middle = len(ordered) // 2", "return @@"),
            {"odd": "[5, 1, 3]", "even": "[8, 2, 4, 6]", "repeated": "[7, 7, 1, 7, 9]"},
            (
                "(ordered[middle] + ordered[~middle]) / 2",
                "ordered[middle]",
                "ordered[(len(ordered) - 1) // 2]",
            ),
        ),
        (code("mean(values)", "return sum(values) @@ len(values)"), "[1, 2]", ("/", "//")),
        (
            "Also add `spread(values)`, the largest minus the smallest.",
            code("spread(values)", "return max(values) - min(values)"),
        ),
    ),
    task(
        "dates",
        "Calendar rules.",
        "`is_leap` gets the years that end a century wrong. Fix it.",
        (
            code("is_leap(year)", "return year % 4 == 0@@"),
            {"ordinary": "2024", "century": "1900", "odd": "2023"},
            (" and (year % 100 != 0 or year % 400 == 0)", "", " and (year % 1000 != 0 or year % 400 == 0)"),
        ),
        (code("quarter(month)", "return @@ // 3 + 1"), "6", ("(month - 1)", "month")),
        (
            "Also add `days_in_year(year)`.",
            code("days_in_year(year)", "return 366 if is_leap(year) else 365"),
        ),
    ),
    task(
        "paging",
        "Splits results into pages.",
        "`page_count` loses the last page when it is not full. Fix it.",
        (
            code("page_count(total, size)", "return @@"),
            {"exact": "40, 10", "partial": "41, 10", "empty": "0, 10"},
            ("(total + size - 1) // size", "total // size", "round(total / size)"),
        ),
        (code("offset(page, size)", "return @@ * size"), "3, 20", ("(page - 1)", "page")),
        (
            "Also add `has_next(page, total, size)`.",
            code("has_next(page, total, size)", "return page * size < total"),
        ),
    ),
    task(
        "slugs",
        "Text for URLs.",
        "`slugify` leaves several hyphens in a row where a title has several spaces. Fix it.",
        (
            code("slugify(title)", "return @@"),
            {"plain": "'Blue Whale'", "spaces": "'Deep    Sea Fish'", "word": "'Kelp'"},
            (
                "'-'.join(title.lower().split())",
                "title.lower().replace(' ', '-')",
                "title.lower().replace('  ', ' ').replace(' ', '-')",
            ),
        ),
        (
            code("shorten(slug, length)", "return slug[:length]@@"),
            "'deep-sea', 5",
            (".rstrip('-')", ".strip()"),
        ),
        (
            "Also add `to_title(slug)`, which gives capitalised words.",
            code("to_title(slug)", "return slug.replace('-', ' ').title()"),
        ),
    ),
    task(
        "shipping",
        "Shipping fees, in cents.",
        "Shipping is free from 5000 cents, but `fee` charges an order of exactly 5000. Fix it.",
        (
            code("fee(subtotal, express)", "base = 0 if @@ else 495", "return base + 900 * express"),
            {"small": "1200, False", "threshold": "5000, False", "express": "8000, True"},
            ("subtotal >= 5000", "subtotal > 5000", "round(subtotal / 100) > 50"),
        ),
        (code("parcels(grams)", "return @@"), "2100", ("-(-grams // 2000)", "max(1, grams // 2000)")),
        (
            "Also add `total(subtotal, express)`, with the fee.",
            code("total(subtotal, express)", "return subtotal + fee(subtotal, express)"),
        ),
    ),
    task(
        "versions",
        "Dotted version numbers.",
        "`newest` thinks that 1.9 is later than 1.10. Fix it.",
        (
            code("newest(versions)", "return max(versions@@)"),
            {"major": "['1.2', '2.0']", "two_digits": "['1.9', '1.10']", "single": "['3.1']"},
            (", key=lambda v: [int(part) for part in v.split('.')]", "", ", key=lambda v: v.split('.')"),
        ),
        (code("major(version)", "return int(@@)"), "'12.4'", ("version.split('.')[0]", "version[0]")),
        (
            "Also add `next_major(version)`, so that 1.4 gives 2.0.",
            code("next_major(version)", "return f'{major(version) + 1}.0'"),
        ),
    ),
    task(
        "batches",
        "List helpers for a job queue.",
        "`chunks` drops the items that do not fill a whole chunk. Fix it.",
        (
            code("chunks(items, size)", "return [items[i : i + size] for i in range(0, @@, size)]"),
            {"whole": "[1, 2, 3, 4], 2", "remainder": "[1, 2, 3, 4, 5, 6, 7], 3", "empty": "[], 4"},
            ("len(items)", "len(items) - size + 1", "len(items) - 1"),
        ),
        (
            code("unique(items)", "return @@"),
            "[3, 1, 3, 2]",
            ("list(dict.fromkeys(items))", "sorted(set(items))"),
        ),
        (
            "Also add `flatten(groups)`, the inverse of `chunks`.",
            code("flatten(groups)", "return [item for group in groups for item in group]"),
        ),
    ),
    task(
        "durations",
        "Formats lengths of time.",
        "`clock` shows 65 seconds as 1:5 instead of 1:05. Fix it.",
        (
            code("clock(seconds)", "minutes, rest = divmod(seconds, 60)", "return f'{minutes}:{rest@@}'"),
            {"plain": "150", "padded": "65", "long": "3659"},
            (":02", "", ":2"),
        ),
        (code("hours(seconds)", "return round(seconds / 3600@@)"), "5400", (", 2", "")),
        (
            "Also add `to_seconds(minutes, rest)`.",
            code("to_seconds(minutes, rest)", "return 60 * minutes + rest"),
        ),
    ),
    task(
        "retries",
        "Waits between attempts, in seconds.",
        "`delay` should double with each attempt up to `cap`, but it goes beyond the cap. Fix it.",
        (
            code("delay(attempt, cap)", "return @@"),
            {"early": "2, 30", "capped": "7, 30", "first": "0, 30"},
            ("min(2**attempt, cap)", "2**attempt", "2 ** min(attempt, cap)"),
        ),
        (code("is_temporary(status)", "return @@status >= 500"), "429", ("status == 429 or ", "600 > ")),
        (
            "Also add `total_wait(attempts, cap)`, the sum of the delays from attempt 0 on.",
            code(
                "total_wait(attempts, cap)", "return sum(delay(attempt, cap) for attempt in range(attempts))"
            ),
        ),
    ),
    task(
        "settings",
        "Reads lines of the form key=value.",
        "`parse_line` cuts a value short if it holds an equals sign. Fix it.",
        (
            code("parse_line(line)", "parts = line.@@", "return parts[0].strip(), parts[1].strip()"),
            {"plain": "'host = db'", "equals": "'query=a=1'", "blank": "'name='"},
            ("split('=', 1)", "split('=')", "rsplit('=', 1)"),
        ),
        (code("is_comment(line)", "return line@@.startswith('#')"), "'  # note'", (".lstrip()", ".rstrip()")),
        ("Also add `format_line(key, value)`.", code("format_line(key, value)", "return f'{key}={value}'")),
    ),
]
