"""A file as people type or save it gives the clean file's result, or a message that names the cause."""

import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
import yaml
from support.endpoint import text_of

from amicus import InputError, Item, Judge, Rubric, Run
from amicus.agent.panels.panel_file import Panel
from amicus.agent.weights.fit_file import Fit
from amicus.eval_runs.datasets.loader import read_rows
from amicus.eval_runs.suites.loader import load_suite
from amicus.prompts.rubric_files import load_rubric, save_rubric
from amicus.yaml_files import as_yaml, read_yaml, with_comments

CHECK = "criteria:\n  - name: has_it\n    check:\n      tool: match\n      {}\n"
YAML_READERS = pytest.mark.parametrize("read", [load_rubric, Panel.load, load_suite])


def write(text, name="mine.yaml"):
    Path(name).write_bytes(text.encode())
    return Path(name)


@pytest.mark.parametrize(
    "typed", ["007", "10:30", "no", "2024-01-02", "2024-13-45", "0x1F", "=", "1.5", "12"]
)
def test_a_check_looks_for_the_text_that_was_typed(typed):
    judge = Judge(rubric=write(CHECK.format(f"equals: {typed}")))
    assert [v.weighted for v in judge.batch([{"output": typed}, {"output": "7"}])] == [1, 0]


def test_a_number_that_would_lose_a_digit_is_refused_where_text_is_meant(write_items):
    with pytest.raises(InputError, match=r"1\.10 is read as the number 1\.1; put it in quotes"):
        Judge(rubric=write(CHECK.format("contains: [a, 1.10]")))
    assert Judge(rubric=write(CHECK.format("number: 1.10"))).score({"output": "1.1"}).weighted == 1
    suite = f"data: {write_items([{'input': 'q'}])}\ntargets:\n  1.10: {{model: m}}\n"
    with pytest.raises(InputError, match=r"targets.*1\.10 is read as the number 1\.1"):
        load_suite(write(suite))
    with pytest.raises(InputError, match="'name': must be text; put it in quotes"):
        load_rubric(write("name: 1.10\n" + CHECK.format("equals: x")))


def test_a_rubrics_numbers_and_examples():
    text = "criteria:\n- {name: a, definition: b, weight: 010, examples: [{output: 3.50, score: 0.50}],\n"
    rubric = load_rubric(write(text + "   scale: [0.00, 0.50, 1.00], levels: {0.50: Half.}}"))
    (criterion,) = rubric.criteria
    assert (criterion.weight, criterion.examples[0].output, criterion.examples[0].score) == (10, "3.50", 0.5)
    assert (list(criterion.scale.points), criterion.levels) == (["0.0", "0.5", "1.0"], {"0.5": "Half."})


def test_numbers_reach_an_endpoint_as_numbers(endpoint):
    member = f"{{judge: m, name: no, base_url: '{endpoint.url}', params: {{top_p: 0.90, min_p: 1e-3}}"
    panel = write(f"people: no\nmembers:\n- {member}, headers: {{X-Version: 1.10}}}}\n")
    rubric = write(CHECK.format("number: 1.10") + "  - {name: good, definition: It is.}", "rubric.yaml")
    Judge(panel=panel, rubric=rubric, tools="none").run([{"output": "1.1"}], out="run")
    ((_, verdict),) = Run("run")
    assert list(verdict.votes) == ["no"] and verdict.scores["has_it"].label == "pass"
    assert (endpoint.requests[0]["top_p"], endpoint.requests[0]["min_p"]) == (0.9, 0.001)
    assert endpoint.request.headers["X-Version"] == "1.10"
    save_rubric(load_rubric(rubric), "again.yaml")
    assert load_rubric("again.yaml") == load_rubric(rubric)


@YAML_READERS
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n  b: 1\n  b: 2\n", "line 3: a.b: appears twice, first on line 2"),
        ("a:\n\tb: secret\n", "line 2: .*it has a tab; use spaces"),
        ("a:\xa0secret\nb: 2\n", "Line 1 has a no-break space"),
        ("a:\n\xa0\xa0b: secret\n", "line 2: it is indented with no-break spaces"),
        ("a: Note: secret\n", "line 1: .*put a text that holds ': ' in quotes"),
        ("a: 1\n---\n", "line 2: .*--- begins a second document"),
        pytest.param("a: " + "[" * 2000, "cannot be read as YAML", id="deep"),
    ],
)
def test_a_typo_in_yaml_is_named(read, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read(write(text))
    assert "secret" not in str(raised.value)


def test_a_merged_key_may_be_set_again():
    assert read_yaml(write("a: &a {x: 1, y: 2}\nb: {<<: *a, x: 3}"))["b"] == {"x": 3, "y": 2}


def test_curly_quotes_are_refused_unless_a_model_reads_them():
    with pytest.raises(InputError, match=r"line 6: .*curly quotes"):
        load_rubric(write("task: “Yes”\n" + CHECK.format("contains: “refund”")))
    saved = "version: 1\nname: “mine”\ncriteria_from: own\n"
    assert load_rubric(write(saved)).name == "“mine”"


def test_a_bare_no_among_parameters_is_refused():
    with pytest.raises(InputError, match=r"line 4: members\.0\.params\.think: .*true or false"):
        Panel.load(write("people: no\nmembers:\n- judge: m\n  params: {mode: 'off', think: no}"))


@YAML_READERS
@pytest.mark.parametrize(
    "level", ["[{0}, {0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}, {0}]}}", "{{? [{0}, {0}, {0}] : {0}}}"]
)
def test_aliases_that_expand_without_bound_are_refused(read, level):
    levels = [f"a{n}: &a{n} {level.format(f'*a{n - 1}')}" for n in range(1, 30)]
    with pytest.raises(InputError, match=r"line \d+: .*its aliases expand to too much"):
        read(write("\n".join(["a0: &a0 {x: y}", *levels])))


@pytest.mark.parametrize("text", ["a: &a [*a]", "a: &a {<<: *a}", "&a {b: {c: *a}}"])
def test_an_alias_inside_its_own_anchor_is_refused(text):
    with pytest.raises(InputError, match="inside its own anchor"):
        read_yaml(write(text))


def test_a_long_text_may_be_used_many_times():
    assert len(read_yaml(write(f"a: &a {'word ' * 1000}\nb: [{'*a, ' * 100}]"))["b"]) == 100


@pytest.mark.parametrize(
    "typed",
    [
        "contains: order #1234",
        "contains: order  #1234",
        "contains: order # 1234",
        "contains: #1234",
        "equals: 12 #34",
        "contains:\n- Use #launch in the post",
        "definition: Gives the # of items",
        "definition: Is clear and\n  cites ticket #A12",
        "prompt: Tag it #urgent",
        "levels: {5: Names issue #7\n}",
        "body: {q: a}\nparams:\n  name: room #b",
        "gates:\n- tone >= 3 where topic = C #sharp",
        "contains: [1,000 euros]",
        "contains: [1,000]",
        "contains_none: [$1,250]",
        "contains_any: [12,500]",
        "contains: [3,5 kg]",
        "contains: [9,99, 19,99]",
        "gates: [tone >= 3,5]",
        "check: {contains: 1,000 euros}",
        "levels: {1: Rude, curt or cold, 5: Kind}",
    ],
)
def test_text_that_would_lose_a_part_asks_for_quotes(typed):
    with pytest.raises(InputError, match=r"mine\.yaml, line \d: .*Put the text in quotes"):
        read_yaml(write(typed))


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("contains: refund # the policy's word", "refund"),
        ("contains: refund  #todo", "refund"),
        ("contains: 'order #1234' #why", "order #1234"),
        ("contains: C#", "C#"),
        ("contains: #two of them\n- a\n- b", ["a", "b"]),
        ("definition: |\n  order #1234", "order #1234"),
        ("definition: Is it kind? # 5 is best", "Is it kind?"),
        ("weight: 2 #1 priority", 2),
        ("judge: gpt-4o #cheap", "gpt-4o"),
        ("contains: [1,2,3]", [1, 2, 3]),
        ("contains: [a,b]", ["a", "b"]),
        ("contains: ['1,000 euros', 100, 200]", ["1,000 euros", 100, 200]),
        ("scale: [0,50,100]", [0, 50, 100]),
        ("params: {ids: [100,200], stop: }", {"ids": [100, 200], "stop": None}),
        ("tools: {nli, overlap}", {"nli": None, "overlap": None}),
    ],
)
def test_ordinary_comments_and_lists_are_read(typed, value):
    assert list(read_yaml(write(typed)).values()) == [value]


def test_comments_stay_with_their_fields_when_a_file_is_written_anew():
    earlier = write(
        "# About\ncriteria:\n  # On a\n  - name: a\n    definition: |  # Long\n      Has #1.\n"
        "  - name: b\n    weight: 2  # Heavy\n  - name: gone  # Lost?\n# End\n"
    )
    value = {"criteria": [{"name": "b", "weight": 3}, {"name": "a", "definition": "New."}]}
    assert with_comments(as_yaml(value), earlier).split("\n") == [
        *("# About", "# Lost?", "criteria:", "- name: b", "  # Heavy", "  weight: 3"),
        *("# On a", "- name: a", "  # Long", "  definition: New.", "# End", ""),
    ]


def test_a_suites_body_keeps_its_numbers(write_items):
    target = "{http: {url: 'http://127.0.0.1/', body: {q: '{{ input }}', top_p: 0.90, day: 2024-01-02}}}"
    rubric = write(CHECK.format("equals: a"), "rubric.yaml")
    suite = write(f"data: {write_items([{'input': 'q'}])}\nrubric: {rubric}\ntargets: {{app: {target}}}")
    body = load_suite(suite).file.targets["app"].http.body
    assert json.dumps(body) == '{"q": "{{ input }}", "top_p": 0.9, "day": "2024-01-02"}'


def test_what_is_written_reads_back_the_same(caplog):
    values = ["1e-3", "no", "007", "10:30", "1.10", "“quoted”", "", "<<", 1e-9, 1e22, 0.5, -3, True, None]
    assert read_yaml(write(as_yaml(values))) == yaml.safe_load(as_yaml(values)) == values
    save_rubric(Rubric(task="“Hi”", criteria_from="own"), "saved.yaml")
    assert load_rubric("saved.yaml").task == "“Hi”" and not caplog.messages


@pytest.mark.parametrize("read", [Panel.load, Fit.load])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 1, "version": 1}', "'version' appears twice"),
        ("{\n“version”: 1}", "line 2: .*found '“'"),
        ("\ufeff", "found the end"),
    ],
)
def test_a_typo_in_json_is_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(write(text, "mine.json"))


def test_a_typo_in_the_settings_is_named():
    write("judge = “m”", "amicus.toml")
    with pytest.raises(InputError, match=r"line 1.*straight quotes"):
        Judge()


def test_text_in_bytes_is_text():
    row = {
        "id": b"a",
        "input": b"Where?",
        "context": [b"Here."],
        "reference": b"R",
        "output": "Café".encode(),
    }
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), "items.parquet")
    ((_, item),) = read_rows("items.parquet", Item)
    assert item == Item(id="a", input="Where?", context="Here.", reference="R", output="Café") == Item(**row)


def test_a_plan_and_templates(score, endpoint):
    write("\ufeff\ufeffFirst.\rSecond.\r\n", "plan.txt")
    Path("prompts").mkdir()
    write("Mine.", "prompts/score.j2.txt")
    flags = "--plan", "plan.txt", "--prompts", "prompts", "--mode", "fusion"
    assert "no file that ends in .j2" in score([{"input": "a", "output": "b"}], *flags).err
    assert "First.\nSecond." in (sent := text_of(endpoint.requests[0])) and "\ufeff" not in sent
    write("", "prompts/cards.j2")
    assert "cards.j2 is empty" in score([{"output": "b"}], *flags, "--dry-run").err


def test_a_table_of_scores(amicus):
    def agreement(*systems, first="4"):
        rows = zip(systems, [first, 3, 2, 1], [5, 3, 1, 2], strict=True)
        write("model,score,rating\n" + "".join("{},{},{}\n".format(*row) for row in rows), "scores.csv")
        columns = "--score", "score", "--human", "rating", "--system", "model"
        return amicus("agree", "scores.csv", *columns, "--json").out

    clean = agreement("a", "a", "b", "b")
    assert json.loads(clean)["criteria"]
    assert agreement("a ", "a", "b", "b", first="４") == clean
    assert agreement("human", "human", "reference", "reference") == clean


def test_a_followed_file_may_open_with_a_bare_mark(amicus):
    lines = write('\ufeff\r\n{"output": "a"}\r\n', "lines")
    result = amicus("score", lines, "--follow", "--rubric", write(CHECK.format("equals: a")))
    assert (result.status, [line["weighted"] for line in result.lines]) == (0, [1])
