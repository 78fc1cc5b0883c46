import re

from hypothesis import given, settings
from hypothesis import strategies as st

from pager.core.history import code_names

PIECES = st.sampled_from(["word", "Word", "WORD", "a", "7", "_", "-", " ", ".", "\n", "é", "٣", "\ud83d"])


def test_names_are_long_and_no_plain_words():
    text = "Something called parseHeader(x_y) in 12-max_retries and UPPERCASE"
    assert code_names(text) == {"parseHeader", "max_retries"}


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(PIECES, max_size=20).map("".join))
def test_names_are_what_their_pattern_finds(text):
    words = re.findall(r"[A-Za-z_][\w-]{7,}", text, re.ASCII)
    assert code_names(text) == {word for word in words if re.search(r"[\d_-]|[a-z][A-Z]", word)}
