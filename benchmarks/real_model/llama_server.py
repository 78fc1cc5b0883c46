"""llama.cpp's server, with a model that is downloaded and converted at first use."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.real_model.processes import serving

MODEL = "ibm-granite/granite-4.0-350m"
_OPTIONS = "--jinja --temp 0 --parallel 1 --ctx-size 4096 --flash-attn off"


def llama_server(program: str, model: str, gguf: Path | None, threads: int) -> AbstractContextManager[str]:
    """Serves the file `gguf`, or else the Hugging Face repository `model`, and gives the server's URL."""
    if not shutil.which(program):
        raise SystemExit(f"There is no {program}. Install llama.cpp, or give --llama-server or --base-url.")
    weights = gguf or _converted(model)
    return serving([program, "--model", str(weights), "--threads", str(threads), *_OPTIONS.split()], "/health")


def _converted(model: str) -> Path:
    path = user_cache_path("ctxpager-benchmarks") / f"{model.replace('/', '--')}.gguf"
    if not path.exists():
        try:
            from benchmarks.real_model.conversion import convert
        except ModuleNotFoundError as error:
            raise SystemExit(f"{error}. Run this with `uv run --with gguf --with huggingface-hub`.") from None
        convert(model, path)
    return path
