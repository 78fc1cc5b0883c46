"""Ids for tool calls of our own. Some upstreams take only ids of a fixed form, so ours look like the client's."""

import hashlib
import re
import string

_PREFIX = re.compile(r"(?:[A-Za-z][A-Za-z.]*[_:-])*")
_ALPHABETS = (string.digits, string.digits + "abcdef", string.digits + string.ascii_lowercase)
_SHORTEST = 6  # characters after the prefix


def id_like(sample: str, label: str) -> str:
    """An id with the sample's prefix, length, punctuation and kinds of character. The same label gives the same."""
    prefix = _PREFIX.match(sample)
    assert prefix
    body = sample[prefix.end() :].ljust(_SHORTEST, "0")
    used = {character for character in body if character.isalnum()}
    alphabet = next((each for each in _ALPHABETS if used <= set(each)), string.digits + string.ascii_letters)
    dice = hashlib.shake_128(label.encode()).digest(len(body))
    made = [alphabet[die % len(alphabet)] if each.isalnum() else each for each, die in zip(body, dice, strict=True)]
    if alphabet == string.digits:
        made[0] = "9"  # which the client's counter will not reach
    return prefix[0] + "".join(made)
