"""How large each block is, before the recorded usage corrects their sum. No local tokenizer is Claude's own."""

import hashlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pager.core.history import Block, Kind
from pager.core.sizes import text_tokens

# tiktoken downloads a vocabulary that is not in its cache, or is damaged, with no timeout. So we look first.
_ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/{}.tiktoken"
_VOCABULARIES = {
    "o200k_base": "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    "cl100k_base": "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
}
_SLICE = 8192  # characters; a long run of spaces makes tiktoken panic
COUNTED = (Kind.TEXT, Kind.TOOL_CALL, Kind.RESULT, Kind.TOOL)


@dataclass(frozen=True)
class Counting:
    vocabulary: str = ""  # without one, sizes are estimated from lengths
    factors: Mapping[Kind, float] = field(default_factory=dict)  # the API's count over ours

    def __call__(self, block: Block) -> int:
        """Images, thinking and the framing of a block keep their estimates."""
        if block.kind not in COUNTED:
            return block.tokens
        text = text_of(block)
        return max(block.tokens - text_tokens(text), 0) + round(self.count(text) * self.factors.get(block.kind, 1))

    def count(self, text: str) -> int:
        if not self.vocabulary:
            return text_tokens(text)
        import tiktoken

        encode = tiktoken.get_encoding(self.vocabulary).encode_ordinary
        return sum([len(encode(text[start : start + _SLICE])) for start in range(0, len(text), _SLICE)])


def text_of(block: Block) -> str:
    return bytes(block.wire).decode() if block.kind is Kind.TOOL else block.text


def vocabulary_at_hand() -> str:
    """The name of one that tiktoken can load with no network, if there is any."""
    default = os.environ.get("DATA_GYM_CACHE_DIR", str(Path(tempfile.gettempdir(), "data-gym-cache")))
    if not (folder := os.environ.get("TIKTOKEN_CACHE_DIR", default)):
        return ""
    for name, digest in _VOCABULARIES.items():
        path = Path(folder, hashlib.sha1(_ADDRESS.format(name).encode(), usedforsecurity=False).hexdigest())
        try:
            if hashlib.sha256(path.read_bytes()).hexdigest() == digest:
                return name
        except OSError:
            continue
    return ""
