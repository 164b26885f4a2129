"""A final answer counts only if all of it was read. `arithmetic` and `match` read it alike."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from amicus.tools.measures.arithmetic.equivalence import number_in
from amicus.tools.measures.arithmetic.final_answers import final_answer

# Each is a reference, an output, and the verdict of both tools.
NUMBERS = [
    ("41", "So the answer is $41$!", 1),
    ("41", "The answer is **41**! 🎉", 1),
    ("41", "That makes 41!", 1),
    ("41", "The answer is 41 (the sum of both).", 1),
    ("41", "The answer is 41 because 82/2 = 41 and 3 < 4.", 1),
    ("41", "The answer is 41, not 14.", 1),
    ("14", "The answer is 41, not 14.", 0),
    ("41", "It is not 14 but 41.", 1),
    ("41", "The number who did not pass is 41.", 1),
    ("41", "答案是４１。", 1),
    ("41", "La réponse est de 41.", 1),
    ("41", '{"answer": "41"}', 1),
    ("41", "<answer>41</answer>", 1),
    ("41", "## Final Answer\n\n41 pens", 1),
    ("41", "Answer: 40 pens + 1 pen = 41 pens", 1),
    ("41", "She has 40 + 1 = <<40+1=41>>41 pens left.\nI hope this helps!", 1),
    ("41", "The answer is x = 41.", 1),
    ("41", "It is about 41 km/h.", 1),
    ("41", "It is a 41-year lease.", 1),
    ("41", r"\boxed{41^\circ}", 1),
    ("41", r"\boxed{41 \text{ cm}^2}", 1),
    ("41", "It took 41 months.", 1),
    ("41", "It is 41 millimetres.", 1),
    ("41", "I could not work it out.", 0),
    ("19", "It is COVID-19.", None),
    ("0.75", "The answer is 3/4 (0.75).", 1),
    ("0.75", r"\boxed{\dfrac34}", 1),
    ("2.5", "The answer is 2½ cups.", 1),
    ("2", "The answer is 2 1/2 cups.", 0),
    ("21/2", "2 1/2", 0),
    ("4,25", "4.25", 1),
    ("4", "Die Antwort ist 4,25.", 0),
    ("1234.5", "1.234,5 €", 1),
    ("1000000", "It is 1\u202f000\u202f000.", 1),
    ("32348", r"\boxed{32{,}348}", 1),
    ("3e8", "The answer is 3.0 × 10⁸ m/s", 1),
    ("7", "The answer is 7 billion", 0),
    ("7000000000", "They spent $7 billion dollars.", 1),
    ("7", r"\boxed{7 \text{ thousand}}", 0),
    ("7", "Answer: $7k", 0),
    ("7", "It is $7 B.", 0),
    ("7", "Es sind 7 Millionen.", None),
    ("70000", "答案是7万元", 1),
    ("9", "The answer is −9", 0),
    ("9", "The answer is minus 9.", 0),
    ("-9", "It is negative 9.", 1),
    ("-9", "It fell to –9 °C.", 1),
    ("25%", "It is 25 percent.", 1),
    ("5 km", "5 m", 0),
    ("5 km", "5 kilometres", 1),
    ("$5", "5 cents", 0),
    ("$5", "500 cents", None),
    ("$5", "It is 5 dollars per day.", 1),
    ("$5", "She made $5 profit.", 1),
    ("$5", "She made $6 profit.", 0),
    ("$5 per hour", "$5 per day", 0),
    ("5 km", "It is 5 km/h.", 0),
    ("5 m", "It is 5 metres per second.", 0),
    ("5 m/s", "It is 5 metres per second.", 1),
    ("60 mph", "It is 60 miles per hour.", 1),
    (r"5\text{ m}", r"5\text{ m}^2", 0),
    ("5 m²", "It is 5 square metres.", 1),
    (r"30^\circ", "It is 30 degrees.", 1),
    ("5 pears", "5 apples", None),
    ("1/4", "0.25%", None),
    ("0.25%", "1/4", None),
    ("1/400", "0.25%", 1),
    ("25", "25%", 1),
    ("25", "25 per cent", 1),
    ("12", "twelve", 1),
    ("twelve", "12", 1),
    ("12", "The answer is thirteen.", 0),
    ("21", "The answer is twenty-one apples.", 1),
    ("-2105", "Answer: minus two thousand one hundred and five", 1),
    ("1", "One moment.", None),
    ("8", "The answer is f(2) = 8.", 1),
    ("8", "The answer is a_{n+1} = 8.", 1),
    ("8", "The answer is 2 x 4 = 8.", 1),
    ("8", "The answer is x + y = 3 + 5 = 8.", 1),
    ("1e-30", "2e-30", 0),
    ("0.1234567", "0.1234568", 0),
    ("20", "So 4*5 = 20.\n#### 20\n\nQ: And 3 more?\nA: 23", 1),
    ("23", "The answer is 20.\n\n[Question] And 3 more?\nThe answer is 23.", 0),
    ("16", "I had \\boxed{13}, in error.\nThe final answer is 16.", 1),
    ("13", "I had \\boxed{13}, in error.\nThe final answer is 16.", 0),
    ("13", "\\boxed{13}\nThis answer is correct.", 1),
    ("16", "The answer is 13. No, the answer is 16.", 1),
    ("5 km", "Answer: 5000 m", None),
    ("23", "#### 20\nAnn has 3 more. How many has she?\n#### 23", None),
    ("13", "\\boxed{13}. Wait, it should be 16.", None),
    ("13", r"It is not $\boxed{13}$.", None),
    ("13", r"\boxed{12} and then \boxed{13", None),
    ("9", "She makes 18 dollars from 9 eggs.", None),
    *(
        ("8", output, None)
        for output in (
            "The answer is not 8",
            "The answer isn't 8.",
            "It can’t be 8.",
            "I don't think the answer is 8.",
            "8 is wrong.",
            "Is it 8?",
            "The answer is more than 8.",
            "The answer is at least 8.",
            "It is the square root of 8.",
            "The answer is 8 squared.",
            "The answer is 8 tenths.",
            "The answer is 8 and a half.",
            "The answer is 8 or maybe 9.",
            "It is 5 to 8.",
            "It is 2 times 8.",
            "The answer is 8 out of 10.",
            "Answer: 8 hours 30 minutes",
            "It is 8 degrees below zero.",
            "The answer is not eight.",
            "The answer is eight tenths.",
            "The answer is eight or nine.",
            "The answer is eight fifty.",
            "2x + y = 8",
            "The answer is x^2 = 8.",
            "3x ≈ 8",
        )
    ),
]


@pytest.mark.parametrize(("reference", "output", "verdict"), NUMBERS)
def test_both_tools_read_a_number_alike(measure, reference, output, verdict):
    fields = {"output": output, "reference": reference}
    assert measure("arithmetic", **fields).details.get("answer_matches") == verdict
    assert measure("match", options={"number": {"field": "reference"}}, **fields).value == verdict


@pytest.mark.parametrize(
    "value",
    ["5√2", "2π", "2x", "2²", "2^5", "5^2", "x + 2", "2 + x", "±2", "x > 2", "2i", "log 2", "2 pi", "2 or 3"],
)
@pytest.mark.parametrize("sentence", ["The answer is {}.", "So the side is {}.", r"\boxed{{{}}}"])
def test_a_part_of_a_value_is_not_the_value(measure, value, sentence):
    fields = {"output": sentence.format(value), "reference": "2"}
    assert measure("arithmetic", **fields).details.get("answer_matches") != 1
    assert measure("match", options={"number": 2}, **fields).value != 1


@pytest.mark.parametrize(
    ("reference", "output", "verdict"),
    [
        (r"\frac{1}{7^{90}}", r"\boxed{\frac{1}{7^{91}}}", 0),
        (r"\frac{1}{7^{90}}", r"\boxed{7^{-90}}", 1),
        (r"(1, e^{-200})", r"\boxed{(1, e^{-201})}", 0),
        (r"\frac{\pi}{10^{9}}", r"\boxed{0.000000002}", 0),
        ("2^{200}", r"\boxed{2^{200} + 1}", 0),
        ("1024", "The answer is 2^10.", 1),
        ("1024", "The answer is 2**10.", 1),
        ("x^2 + 1", "The answer is 1 + x².", 1),
        (r"5\sqrt{2}", "So the side is 5√2 metres.", 1),
        (r"5\sqrt{2}", "So the side is 5√3.", 0),
        (r"2\pi", "The area is 2π.", 1),
        (r"2\pi", "The answer is 2*pi", 1),
        (r"2\sqrt{3}", "The answer is 2 × √3", 1),
        (r"(-\infty, 1) \cup (2, \infty)", "The answer is (−∞, 1) ∪ (2, ∞).", 1),
        (r"\sqrt{2}", r"\boxed{1.41}", None),
        (r"\sqrt{2}", r"\boxed{1.51}", 0),
        (r"\sqrt{2}", r"\boxed{\sqrt{2} \approx 1.41}", 1),
        (r"\sqrt{2}", r"\boxed{\sqrt{2} \text{ million}}", None),
        (r"3 + 2\sqrt{2}", r"\boxed{(1 + \sqrt{2})^2}", 1),
        ("120", "The answer is 5!", None),
        ("5!", "120", 1),
        ("5!", "5", 0),
        (r"2\pi r", "The answer is 2πr", 1),
        ("1/8", "The answer is 2^-3", 1),
        ("5", r"\boxed{5}\sqrt{3}", None),
        ("5", r"$-\boxed{5}$", None),
        ("5", r"I got \boxed{4} and corrected it to \boxed{5}", 1),
        ("5", "The answer is 5. Sorry for the delay!", 1),
        ("B", "The answer is B, since A is wrong.", 1),
        ("B", "So B is the correct answer.", 1),
        ("5", r"\boxed{5!}", 0),
        ("52_8", r"\boxed{52_{8}}", 1),
        ("52_8", r"\boxed{53_8}", 0),
        ("52_8", r"\boxed{52}", None),
        ("101", "101_2", None),
        ("5", "101_2", None),
        ("f(x)", "f'(x)", None),
        ("f'(x)", "f'(x)", 1),
        ("y", "The answer is y'.", None),
        ("y", "The answer is 'y'.", 1),
        ("(1,2)", "{1,2}", 0),
        ("3", "x(x+1) = 3", None),
        ("1, 2", r"\boxed{1, 2, \ldots}", None),
        ("R^2 - r^2", r"\boxed{r^2 - R^2}", None),
        ("2x+y=3", "3", None),
        ("2x+y=3", r"\boxed{y + 2x = 3}", 1),
        ("1,2,2", "1,1,2", 0),
        ("1,2,2", "2,1,2", 1),
        ("1, 2", "1, 1, 2", None),
        ("(1,2)", r"\{1,2\}", 0),
        (r"\{1,2,3\}", "(1,2,3)", 0),
        (r"\{1,2\}", "2, 1", 1),
        ("(1,2)", "1, 2", 1),
        ("2, 1", "(1,2)", None),
        (r"\{(1,2), (3,4)\}", r"\boxed{(3,4), (1,2)}", 1),
        (r"\sqrt{2}\text{ m}", r"\boxed{\sqrt{2}\text{ m}^2}", None),
        ("52_8", r"\boxed{52_6}", None),
        ("y = 2x + 1", r"\boxed{y = 1 + 2x}", 1),
        ("x = 5", "The answer is 5.", 1),
        ("-3, 2", "x = 2 or x = -3", 1),
        ("1,2", r"\boxed{2,1}", 1),
        ("3, 5", r"$\boxed{3}$ if it is odd, and $\boxed{5}$", 1),
        ("5", r"$\boxed{3}$ if it is odd, and $\boxed{5}$", 0),
        ("3, 5", "One root is $\\boxed{3}$.\n\nThe other is $\\boxed{5}$.", None),
        ("B", "The answer is B since the rest fail.", 1),
        ("A", "The answer is A because 2 < 3.", 1),
        ("B", "The correct option is **D** as shown.", 0),
        ("B", "The answer is option B.", 1),
        ("B", "B) Lisbon", 1),
        ("B", "The answer is B or C.", None),
        ("B", "The answer is not B.", None),
        ("A", "The answer is A large dog.", None),
        ("yes", "The answer is yes, since 4 is even.", 1),
    ],
)
def test_expressions_and_options(measure, reference, output, verdict):
    assert measure("arithmetic", output=output, reference=reference).details.get("answer_matches") == verdict


PIECES = [*"019.,-/^(){}%=x $!?\n½²√−\u200b", "answer is ", r"\boxed{", "not ", " or ", " million", "**", "e"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_an_answer_in_any_text_points_at_its_place(text):
    if answer := final_answer(text):
        number_in(answer.text)
        assert text[answer.span.start : answer.span.end] == answer.span.text
