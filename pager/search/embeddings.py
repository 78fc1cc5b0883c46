"""The embedding model: all-MiniLM-L6-v2 (Apache-2.0), quantized. Importing this needs the extra `embeddings`."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

# The terminal may be an agent's, and nothing about its user is to be reported to anyone.
for _switch in ("HF_HUB_DISABLE_PROGRESS_BARS", "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"):
    os.environ.setdefault(_switch, "1")

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
import tokenizers  # noqa: E402
from huggingface_hub import hf_hub_download  # noqa: E402

REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_WEIGHTS = "onnx/model_quantized.onnx", "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
_TOKENIZER = "tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
_REMEMBERED = 4096  # vectors, so that a server which connects later costs only its own


class WrongChecksum(Exception):
    """A file in Hugging Face's cache is not the one that was pinned."""


class Embedder:
    """Threads may share it."""

    def __init__(self, tokenizer: bytes, weights: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.enable_cpu_mem_arena, options.log_severity_level = 1, False, 3
        self._tokenizer = tokenizers.Tokenizer.from_str(tokenizer.decode()).compile()
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._remembered = lru_cache(_REMEMBERED)(self._embed)

    def closeness(self, texts: Iterable[str]) -> Callable[[str], list[float]]:
        """Embeds the texts. The function that it returns gives the cosine of a query to each."""
        matrix = np.array([self._remembered(text) for text in texts])
        return lambda query: (matrix * self._embed(query)).sum(axis=1).tolist()

    def _embed(self, text: str) -> np.ndarray:
        # One at a time: in a batch the quantization would make each vector depend on its neighbours.
        ids = np.array([self._tokenizer.encode(text, padding=None).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: np.ndarray = self._session.run(None, inputs)[0][0].mean(axis=0)
        vector /= np.linalg.norm(vector)
        return vector


def download() -> tuple[bytes, bytes]:
    """The tokenizer and the weights. Once they are in Hugging Face's cache, it uses no network."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    return _fetch(*_TOKENIZER), _fetch(*_WEIGHTS)


def _fetch(name: str, checksum: str) -> bytes:
    path = Path(hf_hub_download(REPOSITORY, name, revision=REVISION, token=False))
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise WrongChecksum(path)
    return content
