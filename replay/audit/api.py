"""Correcting our counts by the API's own, on a sample of each kind of text. Counting is free."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

from pager.core.errors import UserError
from pager.core.history import Kind
from pager.core.models import Models
from pager.dialects.base import Undecodable
from replay.extras import require
from replay.simulation.counting import COUNTED, Counting, text_of
from replay.simulation.preambles import UNRECORDED
from replay.simulation.script import Setting, prepare
from traces.read import NotATrace, read

_FILES = 8
_PIECES = 40  # of each kind
_PIECE = 2000  # characters
_PROBE = "."  # its count is what a request costs besides its text, and one token
_TIMEOUT = 30  # seconds


def calibrated(counting: Counting, files: Sequence[Path], models: Models, model: str) -> Counting:
    """With no `model`, the tokenizer is that of the sample's most used one."""
    require("api", "--count-with-api")
    import anthropic

    samples, used = _sample(files, models)
    if not samples:
        return counting
    if not (model := model or used):
        raise UserError("The traces name no model to count tokens for. Give one with --model.")

    def count(text: str) -> int:
        return client.messages.count_tokens(model=model, messages=[{"role": "user", "content": text}]).input_tokens

    try:
        with anthropic.Anthropic(timeout=_TIMEOUT) as client:
            framing = count(_PROBE) - 1
            factors = {kind: max(count(text) - framing, 1) / counting.count(text) for kind, text in samples.items()}
    except TypeError as error:  # which is how the SDK says that it has no credentials
        raise UserError("--count-with-api needs a key. Set ANTHROPIC_API_KEY, or leave that flag out.") from error
    except anthropic.AnthropicError as error:
        remedy = "Check ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL and --model, or leave out --count-with-api."
        raise UserError(f"The API did not count tokens for {model}: {str(error).rstrip('.')}. {remedy}") from error
    return replace(counting, factors=factors)


def _sample(files: Sequence[Path], models: Models) -> tuple[dict[Kind, str], str]:
    random, used = Random(0), Counter[str]()
    pieces: dict[Kind, list[str]] = defaultdict(list)
    for path in random.sample(files, min(len(files), _FILES)):
        with suppress(NotATrace, Undecodable):  # the audit itself names such a file
            for trace in read(path)[:_FILES]:
                script = prepare(trace, models, Setting())
                scenes = script.scenes
                used.update([scene.model for scene in scenes if scene.model])
                for block in dict.fromkeys([block for scene in scenes for block in scene.blocks()]):
                    if block.kind is Kind.TOOL and script.assumed_tools:
                        continue
                    if block.kind in COUNTED and (text := text_of(block)).strip() and text != UNRECORDED:
                        pieces[block.kind].append(text[:_PIECE])
    samples = {kind: "\n".join(random.sample(texts, min(len(texts), _PIECES))) for kind, texts in pieces.items()}
    return samples, max(used, key=used.__getitem__, default="")
