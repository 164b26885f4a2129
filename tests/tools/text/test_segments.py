import pytest
from hypothesis import given
from hypothesis import strategies as st

from amicus.tools.text.segments import sentences, words


@pytest.mark.parametrize(
    "parts",
    [
        ["Dr. J. Smith paid $3.50 in the U.S. on Monday.", "Why?", 'He said "Enough."', "Yes!"],
        ["he said ` fine . '", "then he left ."],
        ["今天下雨。", "我们不去了！", "好吗？"],
        ["비가 온다.", "집에 있자."],
    ],
)
def test_sentences(parts):
    text = ("" if "。" in parts[0] else " ").join(parts)
    assert [sentence.text for sentence in sentences(text)] == parts


def test_words_in_other_scripts():
    assert words("Café 你好 हिन्दी 한국어") == ["café", "你", "好", "हिन्दी", "한국어"]


@given(st.text("ab A1.!。'\n好", max_size=400))
def test_sentences_lose_no_word_and_know_their_place(text):
    found = sentences(text)
    assert [word for sentence in found for word in words(sentence.text)] == words(text)
    assert all(text[sentence.start : sentence.end] == sentence.text for sentence in found)
