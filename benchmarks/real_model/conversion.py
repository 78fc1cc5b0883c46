"""Downloading a dense Granite 4 model, and converting it to GGUF, the format that llama.cpp reads.

Only this file needs `gguf`, `numpy` and `huggingface_hub`.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download

_EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0
_LENGTH_BYTES = 8  # a safetensors file begins with the length of its index


def convert(repository: str, target: Path) -> None:
    """Writes the model of a Hugging Face repository to `target`, with 8 bits for a weight."""
    folder = Path(snapshot_download(repository, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    if config["model_type"] != "granitemoehybrid" or set(config["layer_types"]) != {"attention"}:
        raise SystemExit(f"{repository} is not a dense Granite 4 model. Give a GGUF file with --gguf.")
    unfinished = target.with_suffix(".part")
    unfinished.parent.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(unfinished, "granite")
    _add_shape(writer, config)
    _add_vocabulary(writer, folder, config)
    for name, tensor in _renamed(_tensors(folder), config):
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, gguf.quantize(tensor, _EIGHT_BITS), raw_dtype=_EIGHT_BITS)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.replace(target)


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    tokens = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    in_order = [tokens[number] for number in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")  # llama.cpp's name for the pattern by which this tokenizer splits text
    writer.add_token_list([text for text, _ in in_order])
    writer.add_token_types([kind for _, kind in in_order])
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((folder / "chat_template.jinja").read_text(encoding="utf-8"))


def _tensors(folder: Path) -> Iterator[tuple[str, np.ndarray]]:
    """The weights as float32. They are stored as bfloat16, which is the upper half of that."""
    for path in sorted(folder.glob("*.safetensors")):
        content = np.memmap(path, mode="r")
        data_start = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES].tobytes(), "little")
        index = json.loads(content[_LENGTH_BYTES:data_start].tobytes())
        index.pop("__metadata__", None)
        for name, place in index.items():
            if place["dtype"] != "BF16":
                raise SystemExit(f"{name} is {place['dtype']}, and only BF16 is converted. Give a file with --gguf.")
            start, end = place["data_offsets"]
            halves = np.asarray(content[data_start + start : data_start + end]).view("<u2")
            yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(place["shape"])


def _renamed(tensors: Iterator[tuple[str, np.ndarray]], config: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    """The tensors as llama.cpp names and arranges them."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GRANITE, config["num_hidden_layers"])
    for name, tensor in tensors:
        layer, _, part = name.removeprefix("model.layers.").partition(".")
        match part:
            case "shared_mlp.input_linear.weight":
                gate, up = np.split(tensor, 2)
                yield f"blk.{layer}.ffn_gate.weight", gate
                yield f"blk.{layer}.ffn_up.weight", up
            case "shared_mlp.output_linear.weight":
                yield f"blk.{layer}.ffn_down.weight", tensor
            case "self_attn.q_proj.weight":
                yield f"blk.{layer}.attn_q.weight", _interleaved(tensor, config["num_attention_heads"])
            case "self_attn.k_proj.weight":
                yield f"blk.{layer}.attn_k.weight", _interleaved(tensor, config["num_key_value_heads"])
            case _:
                yield names.get_name(name, try_suffixes=[".weight"]), tensor


def _interleaved(projection: np.ndarray, heads: int) -> np.ndarray:
    """Rotary positions turn rows in pairs. Here a pair is half a head apart, and llama.cpp wants it side by side."""
    first, second = np.split(projection.reshape(heads, -1, projection.shape[1]), 2, axis=1)
    return np.stack([first, second], axis=2).reshape(projection.shape)
