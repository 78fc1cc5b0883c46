"""Quick estimates of size in tokens. The engine corrects their sum by the usage that the API reports."""

import base64
import io
import math

BYTES_PER_TOKEN = 3
CALL_OVERHEAD = 25  # a tool call or a result costs this much besides its text
_PATCH = 28  # an image costs a token for each square of this many pixels a side
_IMAGE_HEADER = 1 << 18  # base64 characters in which to look for the dimensions
_UNMEASURED_IMAGE = 1600


def text_tokens(text: str) -> int:
    # Bytes, not characters: scripts outside ASCII take about a token a character.
    size = len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))
    return size // BYTES_PER_TOKEN + 1


def thinking_tokens(text: str, signature: str) -> int:
    """The text is often a summary or empty, while the signature holds all of the reasoning, encrypted."""
    return max(text_tokens(text), len(signature) // 5 - 50, 10)


def encrypted_tokens(reasoning: str) -> int:
    """For reasoning that is only given encrypted. About 900 of its characters are there even if it is empty."""
    return max(len(reasoning) - 900, 0) // 6


def image_tokens(data: str, most: int) -> int:
    """For an image in base64. The API scales down one that would take more than `most` tokens."""
    import imagesize  # it brings urllib with it, which reports have no time for

    try:
        width, height = imagesize.get(io.BytesIO(base64.b64decode(data[:_IMAGE_HEADER])))
    except ValueError:
        width = height = -1
    if width <= 0 or height <= 0:
        return min(_UNMEASURED_IMAGE, most)
    return min(int(math.ceil(width / _PATCH) * math.ceil(height / _PATCH)), most)


def document_tokens(data: str) -> int:
    """For a PDF in base64, whose pages are billed as text and as images. A rough guess from its length."""
    return max(_UNMEASURED_IMAGE, min(len(data) // 40, 200_000))
