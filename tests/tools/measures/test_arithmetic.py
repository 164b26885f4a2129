import contextlib
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from amicus.tools.measures.arithmetic.calculator import NotComputable, calculate
from amicus.tools.measures.arithmetic.equations import check_equations


@pytest.mark.parametrize(
    ("template", "right", "wrong"),
    [
        ("So she has 16 - 3 - 4 = {} eggs.", "9", "12"),
        ("3 bushes * 25 roses/bush = {} roses", "75", "76"),
        ("It costs 3 × $1,016.50 = ${}.", "3,049.50", "3,049.00"),
        ("7 x 4 = {}", "28", "27"),
        ("0.1 + 0.2 = {}", "0.3", "0.31"),
        ("10 / 3 = {}", "3.33", "3.34"),
        ("20% of 50 = {}", "10", "11"),
        ("100% - 20% = {}%", "80", "70"),
        ("1 1/2 + 2 = {}", "3.5", "4.5"),
        ("6 / 1/2 = {}", "12", "13"),
        ("2 * 1.5 million = {} million", "3", "4"),
        ("It fell by 3 - 5 = {} degrees", "-2", "2"),
        (r"\(\frac{{1}}{{2}} \times 8 = {}\)", "4", "5"),
        ("He has 3*4 = <<3*4={}>>12 pens", "12", "13"),
        ("- **2 + 2 = {}** (as expected)", "4", "5"),
        ("Total: {} = 2^3", "8", "9"),
        ("他有3+4={}个", "7", "8"),
    ],
)
def test_an_equation_is_checked_exactly(measure, template, right, wrong):
    assert measure("arithmetic", output=template.format(right)).model_dump(include={"value", "findings"}) == {
        "value": 1,
        "findings": [],
    }
    (finding,) = measure("arithmetic", output=template.format(wrong)).findings
    assert wrong in finding.text


@pytest.mark.parametrize(
    "text",
    [
        "2x + 3 = 7",
        "x + 3 * 2 = 10",
        "Total - 5 * 2 = 20",
        "2 hours = 120 minutes",
        "5! / 2 = 60",
        "2 + 2 != 5",
    ],
)
def test_what_is_no_plain_sum_is_left_alone(text):
    assert check_equations(text) == []


def test_a_running_total_holds():
    assert [equation.fault for equation in check_equations("3 * 4 = 12 + 5 = 17")] == [None, None]


@pytest.mark.parametrize(
    ("output", "matches"), [("The answer is $1,200.00, in 2 parts.", 1), ("A: 120", 0), ("", 0)]
)
def test_the_final_answer_is_compared_with_the_reference(measure, output, matches):
    evidence = measure("arithmetic", output=output, reference="6 * 200 = 1200\n#### 1200")
    assert (evidence.details["answer_matches"], len(evidence.findings)) == (matches, 1 - matches)


def test_right_sums_do_not_make_up_for_a_wrong_answer(measure):
    assert measure("arithmetic", output="1 + 1 = 2\n2 + 2 = 4\nA: 4", reference="5").value == 0


def test_the_judge_can_have_an_expression_worked_out(measure):
    assert measure("arithmetic", {"expression": "-2^2 + (1,000 × 3) / 8"}, output="").value == 371


@pytest.mark.parametrize(
    "text", ["9**9**9", "2^(10^400)", "1/0", "__import__('os')", "(" * 500 + "1", "9" * 5000]
)
def test_huge_and_foreign_expressions_are_refused(text):
    with pytest.raises(NotComputable):
        calculate(text)


def combine(parts):
    (left, a), sign, (right, b) = parts
    value = {"+": a + b, "-": a - b, "*": a * b, "/": a / b if b else None}[sign]
    return (f"({left} {sign} {right})", value) if value is not None else (left, a)


numbers = st.integers(0, 999).map(lambda n: (str(n), Fraction(n)))
sums = st.recursive(
    numbers, lambda inner: st.tuples(inner, st.sampled_from("+-*/"), inner).map(combine), max_leaves=8
)


@given(sums)
def test_the_parser_agrees_with_fractions(case):
    assert calculate(case[0]) == case[1]


@given(
    st.lists(
        st.sampled_from([*"0129.,+-*/^()%=x $\n", "of", "frac", "sqrt", "million", "<<", ">>"]), max_size=30
    )
)
def test_any_text_is_checked_without_a_crash(parts):
    text = "".join(parts)
    with contextlib.suppress(NotComputable):
        calculate(text)
    assert all(0 <= equation.start < equation.end <= len(text) for equation in check_equations(text))


@pytest.mark.parametrize(
    ("reference", "right", "wrong"),
    [
        (r"\frac{1}{2}", r"So $\boxed{0.5}$.", r"So $\boxed{\dfrac13}$."),
        (r"2\sqrt{2}", r"The answer is $\sqrt{8}$.", "The answer is sqrt(2)."),
        (r"\{1, 2\}", r"\boxed{2} and \boxed{1}", r"\boxed{1, 3}"),
        ("[0, 1)", r"\boxed{0 \le x < 1}", r"\boxed{[0, 1]}"),
        ("(3, -1)", r"\boxed{\left(\frac62, -1\right)}", r"\boxed{(-1, 3)}"),
        ("x^2 - 1", r"\boxed{(x-1)(x+1)}", r"\boxed{x^2 + 1}"),
        (r"162\text{ minutes}", "It takes 162 minutes in all.", "Answer: 160 minutes"),
        (r"\$32,\!348", "**Answer:** $32,348.00", "Answer: $32,349"),
        (r"2\sqrt{3} \text { square feet}", r"\boxed{\sqrt{12}}", r"\boxed{\sqrt{3}}"),
        ("25%", "The answer is 0.25", "The answer is 20%"),
        ("1.5 million", "Answer: 1,500,000", "Answer: 150,000"),
        (r"\text{(C)}", "The answer is (C) 42.", "Answer: B"),
        (r"\text{even}", r"\boxed{\text{Even}}", "The answer is odd."),
        ("0.0000001", "Answer: 1/10000000", "Answer: 0.0000002"),
    ],
)
def test_final_answers_are_compared_by_meaning(measure, reference, right, wrong):
    found = [measure("arithmetic", output=output, reference=reference) for output in (right, wrong)]
    assert [evidence.details.get("answer_matches") for evidence in found] == [1, 0]


@pytest.mark.parametrize(
    ("reference", "output"),
    [
        ("The war ended in 1945.", "It ended after 6 years."),
        ("The answer is that nobody knows why it fell.", "Answer: 3"),
        ("New York", "The answer is NYC."),
        ("5 km", "Answer: 5000 m"),
        ("The answer is that 3 things made it fall.", "Answer: 4"),
        ("18", "She has eighteen eggs left."),
        ("1/3", "Answer: 0.33"),
        ("C", r"\boxed{42}"),
        ("18", "She makes 18 dollars from 9 eggs."),
        ("18", "She has eighteen of them left."),
    ],
)
def test_what_is_not_certain_gets_no_verdict(measure, reference, output):
    evidence = measure("arithmetic", output=output, reference=reference)
    assert "answer_matches" not in evidence.details and not evidence.findings


def test_a_hostile_answer_holds_up_nothing(measure):
    assert measure("arithmetic", output=r"\boxed{9^{9^{9^{9}}}}", reference=r"\sqrt{2}").value != 1
    assert measure("arithmetic", output=r"\boxed{2^{1/2}}", reference=r"\sqrt{2}").value == 1


@pytest.mark.parametrize(
    "text",
    [
        r"\[ 21^2 = 441 \] \[ (-20)^2 = 400 \]",
        "3xy + 5xy = 4",
        r"f\left(\frac{1}{2}\right) = \frac{3}{4}",
        r"0 + 1 = \frac{4}{5}(x - 3)",
        r"\sqrt[4]{16} = 2",
        r"\frac{4}{3} \pi (2)^3 = \frac{32}{3} \pi",
        r"3 \cdot 5 = 1 \pmod 7",
        "5 * 5 = 25 cm^2",
        "Then 1 + 2 = 4, a contradiction.",
        "Is 2 + 2 = 5?",
    ],
)
def test_sound_mathematics_has_no_fault(text):
    assert not any(equation.fault for equation in check_equations(text))


@pytest.mark.parametrize(
    ("reference", "output"),
    [
        ("2.5", "The answer is 2 1/2 cups."),
        ("-3, 2", "x = 2 or x = -3"),
        ("3e8", "The answer is 3.0 × 10^8 m/s"),
        ("90 minutes", "Answer: 1 hour 30 minutes"),
        ("3.5", "Die Antwort ist 3,5."),
        ("15:30", "The answer is 3:30 PM"),
        ("$0.50", "The answer is 50 cents."),
        ("12000", "Answer: $12k"),
        ("-20", "Answer: a loss of $20"),
        ("5", "The answer is 5!"),
        ("", "2 hours + 30 minutes = 150 minutes"),
        ("", "9:30 + 45 = 10:15"),
        ("", "Day 1 - 20 + 5 = 25"),
        ("", "5 ^ 3 = 6 (XOR)"),
        ("", "3² + 4² = 25"),
    ],
)
def test_everyday_notation_is_no_fault(measure, reference, output):
    assert not measure("arithmetic", output=output, reference=reference).findings


@pytest.mark.parametrize("text", ["2 hours + 3 hours = 6 hours", "2 hours * 60 minutes = 130 minutes"])
def test_a_wrong_sum_of_units_is_still_a_fault(text):
    assert check_equations(text)[0].fault
