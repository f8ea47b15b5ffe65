#!/usr/bin/env python3
"""Download a dense Granite 4 or SmolLM2 chat model (kept as Q8_0) or a MiniLM encoder (F16), and write it as a GGUF file.

    pip install gguf huggingface_hub numpy
    make_gguf.py ibm-granite/granite-4.0-350m chat.gguf

For networks that serve the model's safetensors but not its publisher's GGUF.
"""

import json
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download

Json = dict[str, Any]


def tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the float tensors of a safetensors file as float32 (numpy has no bfloat16)."""
    with path.open("rb") as file:
        (size,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(size))
    data = np.memmap(path, np.uint8, "r", offset=8 + size)
    for name, info in header.items():
        if info.get("dtype") not in ("BF16", "F32"):
            continue
        raw = data[slice(*info["data_offsets"])]
        if info["dtype"] == "BF16":
            raw = raw.view(np.uint16).astype(np.uint32) << 16
        yield name, raw.view(np.float32).reshape(info["shape"])


def interleave_rotary(weight: np.ndarray, heads: int) -> np.ndarray:
    """Transformers keeps each head's rotary pairs half a head apart; llama.cpp, side by side."""
    halves = weight.reshape(heads, 2, -1, weight.shape[1])
    return halves.swapaxes(1, 2).reshape(weight.shape)


def llama_tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the tensors as a Llama model names them. Granite keeps two of its feed-forward matrices in one."""
    for name, weight in tensors(path):
        layer, _, part = name.partition("shared_mlp.")
        if part == "input_linear.weight":
            half = len(weight) // 2
            yield f"{layer}mlp.gate_proj.weight", weight[:half]
            yield f"{layer}mlp.up_proj.weight", weight[half:]
        elif part == "output_linear.weight":
            yield f"{layer}mlp.down_proj.weight", weight
        else:
            yield name, weight


def describe_granite(out: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    out.add_embedding_scale(config["embedding_multiplier"])
    out.add_attention_scale(config["attention_multiplier"])
    out.add_residual_scale(config["residual_multiplier"])
    out.add_logit_scale(config["logits_scaling"])
    out.add_tokenizer_pre("dbrx")
    out.add_chat_template((folder / "chat_template.jinja").read_text())


def describe_smollm(out: gguf.GGUFWriter, folder: Path) -> None:
    out.add_tokenizer_pre("smollm")
    out.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])


def describe_chat(out: gguf.GGUFWriter, folder: Path, config: Json, tokenizer: Json) -> None:
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_tokenizer_model("gpt2")
    out.add_token_list(sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get))
    merges = tokenizer["model"]["merges"]
    out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    out.add_bos_token_id(config["bos_token_id"])
    out.add_eos_token_id(config["eos_token_id"])
    out.add_add_bos_token(False)
    if config["model_type"] == "llama":
        describe_smollm(out, folder)
    else:
        describe_granite(out, folder, config)


def describe_encoder(out: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    def piece(token: str) -> str:
        if token.startswith("[") and token.endswith("]"):
            return token
        return token[2:] if token.startswith("##") else "\u2581" + token

    vocab = tokenizer["model"]["vocab"]
    out.add_layer_norm_eps(config["layer_norm_eps"])
    out.add_causal_attention(False)
    out.add_pooling_type(gguf.PoolingType.MEAN)
    out.add_tokenizer_model("bert")
    out.add_token_type_count(config["type_vocab_size"])
    out.add_token_list([piece(token) for token in sorted(vocab, key=vocab.get)])


def main(repo: str, target: str) -> None:
    folder = Path(snapshot_download(repo, allow_patterns=["*.json", "*.jinja", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_text())

    # A dense Granite 4 has the type of its hybrid siblings, and the layers of a plain Granite.
    architecture = {"granitemoehybrid": "granite"}.get(config["model_type"], config["model_type"])
    out = gguf.GGUFWriter(target, architecture)
    out.add_name(repo)
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    chat = architecture != "bert"
    if chat:
        describe_chat(out, folder, config, tokenizer)
    else:
        describe_encoder(out, config, tokenizer)
    kinds = [gguf.TokenType.NORMAL] * config["vocab_size"]
    for token in tokenizer["added_tokens"]:
        # Left as a normal token, <tool_call> would be cut into pieces, and the model would not know it.
        kinds[token["id"]] = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
    out.add_token_types(kinds)

    arch = gguf.MODEL_ARCH.LLAMA if chat else gguf.MODEL_ARCH.BERT
    names = gguf.get_tensor_name_map(arch, config["num_hidden_layers"])
    for source, weight in llama_tensors(folder / "model.safetensors"):
        if source.startswith("pooler."):
            continue
        name = names.get_name(source, try_suffixes=(".weight", ".bias"))
        if source.endswith("q_proj.weight"):
            weight = interleave_rotary(weight, config["num_attention_heads"])
        elif source.endswith("k_proj.weight"):
            weight = interleave_rotary(weight, config["num_key_value_heads"])
        if weight.ndim == 1 or name.startswith(("position_embd", "token_types")):
            out.add_tensor(name, np.array(weight))
        elif chat:
            kind = gguf.GGMLQuantizationType.Q8_0
            out.add_tensor(name, gguf.quants.quantize(weight, kind), raw_dtype=kind)
        else:
            out.add_tensor(name, weight.astype(np.float16))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
