import pytest

from amicus.tools.text.sql_queries import find_query, is_ordered, with_strict_names

QUERY = "SELECT name FROM people WHERE age > 30"


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "```sql\n{}\n```",
        "```\n{}\n```\nThis lists them.",
        "```sql {}```",
        "~~~SQLite\r\n{}\r\n~~~",
        "```sql\n{}",
        "{}\n```",
        "Given\n```sql\nCREATE TABLE people (age)\n```\nuse\n```sql\n{}\n```\nto get\n```\nname\nAda\n```",
        "First\n```sql\nSELECT 1\n```\nSorry, I meant\n```sql\n{}\n```",
        "<think>```sql\nSELECT 1\n```</think>{}",
        "We select the names from the table with `{}`, where `FROM people` names it.",
        "Here's the query: {}. It's simple.",
        "You can run {} to list them.",
        'Try "{}" first.',
        "SQL:\n{}\n\nit filters by age",
        "{}\nThis query selects names from the table.",
        "Select the older people.\n{}\nExplanation: a SELECT statement reads from a table.",
        '{{"reason": "by age", "sql": "{}"}}',
        "<sql>{}</sql>",
    ],
)
def test_the_query_is_found_wherever_it_is_written(text):
    assert find_query(text.format(QUERY)) == QUERY


@pytest.mark.parametrize(
    "query",
    [
        "select name\nfrom people\n\nwhere note = 'a. b; to' -- which. one\norder by 1;",
        "-- older people\nWITH old AS (\n  SELECT * FROM people\n)\n\nSELECT name FROM old",
        "Select\nName,\nAge\nFrom people\nWhere age > 1.5",
        "SELECT a FROM t\nUNION\n\nSELECT b FROM u",
        "SELECT p.name FROM people p\nWHERE",
        "SELECT 1; DROP TABLE people",
        "DELETE FROM people",
    ],
)
def test_a_bare_query_is_kept_whole(query):
    assert find_query(query) == query


@pytest.mark.parametrize(
    "text",
    ["", "42", "Oslo.", "From May on, Oslo.", "With 5 orders, Oslo.", "Select the best one from the list."],
)
def test_words_are_no_query(text):
    assert find_query(text) == ""


def test_only_the_outer_order_counts():
    assert is_ordered("SELECT a FROM t order\n by a")
    assert not is_ordered(
        "SELECT rank() OVER (ORDER BY a), 'order by' FROM (SELECT a FROM t ORDER BY a) -- order by"
    )


@pytest.mark.parametrize(
    "text", ["{}", "```\n{}\n```", "Run `{}` for that.", "The query is: {}. It lists them."]
)
@pytest.mark.parametrize(
    "query", ["from people select name", "FROM people p JOIN towns t ON p.town = t.id SELECT p.name"]
)
def test_a_query_may_begin_with_from(text, query):
    assert find_query(text.format(query)) == query


def test_from_alone_is_told_from_words_and_python():
    assert find_query("from people where age > 30") == "from people where age > 30"
    for text in ("from Oslo", "From Oslo where it is cold.", "from sqlalchemy import select\n\nprint(1)"):
        assert find_query(text) == ""


@pytest.mark.parametrize(
    "strict",
    [
        "SELECT `a`, sum(`b c`) FROM t WHERE x AND `d` > 5 GROUP BY e, `f`",
        "SELECT rank() OVER (ORDER BY a, `b`) FROM t WHERE c IN (SELECT `d` FROM (SELECT e, `f`))",
        'SELECT 1 WHERE `a` != "x" OR b IN ("y", "z") OR c NOT LIKE "x%" OR d BETWEEN "a b" AND "c"',
        'SELECT CASE `a` WHEN "x" THEN "y" ELSE "z" END, coalesce(`b`, "none"), "Mr " || c || "s"',
        'SELECT strftime("%Y", a), date(`b`), date("now"), julianday("2020-01-31")',
        """SELECT "a""b", '"c"' -- "d"\n""",
    ],
)
def test_double_quotes_stay_only_where_they_may_hold_a_string(strict):
    assert with_strict_names(strict.replace("`", '"')) == strict
