"""python scripts/exported_models.py DIR [NAME...]: export small networks from PyTorch, as model cases.

Each is one of the architectures in `transformers`, with two narrow layers and random weights, through both of PyTorch's
exporters. Then run `scripts/check-models DIR`. Needs `pip install torch transformers onnxscript onnxruntime`.
The expected values are those of ONNX Runtime's CPU provider.

With --whole for the names, it writes BERT, GPT-2 and ViT at their base sizes instead, for benches/peers/files.py.
"""

import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnxruntime as ort
import torch
import transformers
from onnx import numpy_helper

WORDS = 200
# Each data set's batch, and its tokens. The first is traced.
SIZES = [(2, 9), (1, 1), (3, 37)]
# Each architecture takes the keys that it has.
SMALL = {
    **dict.fromkeys(["hidden_size", "d_model", "embedding_size", "word_embed_proj_dim", "pooler_hidden_size"], 64),
    **dict.fromkeys(["intermediate_size", "d_ff", "d_inner", "encoder_ffn_dim", "decoder_ffn_dim", "ffn_dim"], 96),
    **dict.fromkeys(["num_hidden_layers", "encoder_layers", "decoder_layers", "num_decoder_layers"], 2),
    **dict.fromkeys(["num_attention_heads", "encoder_attention_heads", "decoder_attention_heads"], 4),
    **{"num_key_value_heads": 2, "head_dim": 16, "d_kv": 16, "rotary_dim": 8, "sliding_window": 8},
    **{"vocab_size": WORDS, "pad_token_id": 0, "use_cache": False, "image_size": 64, "initializer_range": 0.1},
}

Inputs = Callable[[int, int], dict[str, Any]]


def text(batch: int, tokens: int) -> dict[str, Any]:
    """Later rows are shorter, and padded at their end."""
    mask = torch.arange(tokens) < tokens - 3 * torch.arange(batch)[:, None]
    return {"input_ids": torch.randint(3, WORDS, mask.shape) * mask, "attention_mask": mask.long()}


def continued(batch: int, tokens: int) -> dict[str, Any]:
    """With a cache that is padded at its start: two heads of keys and of values, for each of two layers."""
    cache = {f"past_{i}": torch.randn(batch, 2, tokens + 5, 16) for i in range(4)}
    return text(batch, tokens) | {"attention_mask": text(batch, 2 * tokens + 5)["attention_mask"].flip(1)} | cache


def translation(batch: int, tokens: int) -> dict[str, Any]:
    return text(batch, tokens) | {"decoder_input_ids": torch.randint(3, WORDS, (batch, tokens // 2 + 1))}


def picture(batch: int, _: int) -> dict[str, Any]:
    return {"pixel_values": torch.randn(batch, 3, 64, 64)}


def sound(batch: int, tokens: int) -> dict[str, Any]:
    return {"input_values": torch.randn(batch, 400 + 320 * tokens)}


def speech(batch: int, tokens: int) -> dict[str, Any]:
    return {"input_features": torch.randn(batch, 80, 60), "decoder_input_ids": torch.randint(3, WORDS, (batch, tokens))}


STAGES = {"depths": [1, 1, 1, 1], "hidden_sizes": [16, 32, 48, 64]}
WAVES = {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
# The architectures, their inputs, and what else keeps them small.
FAMILIES: list[tuple[str, Inputs, dict[str, Any]]] = [
    ("albert bert bloom convbert distilbert gpt2 gpt_neox gptj mpnet opt roberta roformer", text, {}),
    ("gemma2 gemma3_text llama mistral phi qwen2 qwen3", text, {}),
    ("bert gpt2 llama", text, {"attn_implementation": "eager"}),
    ("bert llama", text, {"attn_implementation": "eager", "dtype": "float16"}),
    ("llama qwen3", continued, {}),
    ("falcon", text, {"multi_query": True}),
    ("modernbert", text, {"local_attention": 8}),
    ("deberta-v2", text, {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]}),
    ("bart m2m_100 t5", translation, {}),
    ("whisper", speech, {"max_source_positions": 30}),
    ("wav2vec2 wavlm", sound, WAVES),
    ("wav2vec2-conformer", sound, WAVES | {"conv_depthwise_kernel_size": 7}),
    ("clip_vision_model dinov2 siglip_vision_model vit", picture, {"patch_size": 16}),
    ("beit", picture, {"use_relative_position_bias": True}),
    ("convnext convnextv2", picture, STAGES | {"num_stages": 4}),
    ("poolformer resnet", picture, STAGES),
    ("regnet", picture, STAGES | {"groups_width": 8}),
    ("segformer", picture, STAGES | {"num_attention_heads": [1, 2, 2, 4], "sr_ratios": [4, 2, 2, 1]}),
    ("swin swinv2", picture, {"embed_dim": 16, "depths": [2, 2], "num_heads": [2, 4], "window_size": 4}),
    ("mobilenet_v2", picture, {"depth_multiplier": 0.35}),
    ("mobilevit", picture, {"hidden_sizes": [16, 24, 32], "neck_hidden_sizes": [8, 8, 16, 16, 24, 24, 32]}),
    ("efficientnet", picture, {"width_coefficient": 0.25, "depth_coefficient": 0.4, "hidden_dim": 320}),
]


def network(name: str, options: dict[str, Any]) -> Any:
    kind = transformers.CONFIG_MAPPING[name]
    usual = kind()
    stored = usual.to_dict()
    keys = {key: usual.attribute_map.get(key, key) for key in SMALL}
    small = {own: SMALL[key] for key, own in keys.items() if own in stored}
    model = transformers.AutoModel.from_config(kind(**small | options)).eval()
    # Biases start as zeros and scales as ones, which would hide one that is dropped.
    for weights in model.parameters():
        weights.data += 0.05 * torch.randn_like(weights)
    return model


def export(model: Any, inputs: dict[str, Any], path: Path, *, dynamo: bool) -> None:
    def forward(*tensors: Any) -> Any:
        named = dict(zip(inputs, tensors, strict=True))
        if past := [named.pop(name) for name in inputs if name.startswith("past")]:
            named["past_key_values"] = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        return model(**named).last_hidden_state

    positional = torch.nn.Sequential(model).eval()
    positional.forward = forward
    lengths = {"decoder_input_ids": "answer"} | ({"attention_mask": "total"} if "past_0" in inputs else {})
    open_dims = {name: {0: "batch"} for name in inputs}
    for name, tensor in inputs.items():
        open_dims[name] |= {1: lengths.get(name, "length")} if tensor.ndim == 2 else {}
        open_dims[name] |= {2: "past"} if name.startswith("past") else {}
    dims = {"dynamic_shapes": (tuple(open_dims.values()),)} if dynamo else {"dynamic_axes": open_dims}
    options = {"input_names": list(inputs), "dynamo": dynamo, "external_data": False, "verbose": False}
    torch.onnx.export(positional, tuple(inputs.values()), path, **options, **dims)


def write(folder: Path, model: Any, inputs: Inputs, *, dynamo: bool) -> None:
    export(model, inputs(*SIZES[0]), folder / "model.onnx", dynamo=dynamo)
    (folder / "data.json").write_text(json.dumps({"rms": 1e-2 if model.dtype == torch.float16 else 1e-4}))
    session = ort.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    for number, size in enumerate(SIZES):
        tensors = inputs(*size)
        feed = {port.name: tensors[port.name].numpy() for port in session.get_inputs()}
        (data := folder / f"test_data_set_{number}").mkdir()
        for side, arrays in [("input", list(feed.values())), ("output", session.run(None, feed))]:
            for position, array in enumerate(arrays):
                (data / f"{side}_{position}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())


def main(root: Path, wanted: list[str]) -> None:
    for family, (names, inputs, options) in enumerate(FAMILIES):
        for name in (own for own in names.split() if own in wanted or not wanted):
            for exporter in ["script", "dynamo"]:
                torch.manual_seed(0)
                (folder := root / f"{family:02}-{name}-{exporter}").mkdir(parents=True)
                try:
                    write(folder, network(name, options), inputs, dynamo=exporter == "dynamo")
                except Exception as error:  # noqa: BLE001 (the exporters' and ONNX Runtime's errors share no base)
                    shutil.rmtree(folder)
                    print(f"{folder.name} is left out: {' '.join(str(error).split())[:200]}", flush=True)


def write_whole(root: Path) -> None:
    pixels = {"pixel_values": torch.randn(2, 3, 224, 224)}
    for name, inputs in [("bert", text(2, 9)), ("gpt2", text(2, 9)), ("vit", pixels)]:
        (root / name).mkdir(parents=True)
        model = transformers.AutoModel.from_config(transformers.CONFIG_MAPPING[name](use_cache=False))
        export(model.eval(), inputs, root / name / "model.onnx", dynamo=True)


if len(sys.argv) < 2:
    sys.exit(__doc__)
if sys.argv[2:] == ["--whole"]:
    write_whole(Path(sys.argv[1]))
else:
    main(Path(sys.argv[1]), sys.argv[2:])
