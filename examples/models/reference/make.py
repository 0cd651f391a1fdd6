"""Writes what `--check` compares with, from PyTorch in f32 on the CPU, and ImageNet's class names.

Needs `pip install torch transformers timm`.
"""

import json
import math
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image, ImageDraw
from timm.data import ImageNetInfo
from torchvision.transforms import functional as transforms
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

HERE = Path(__file__).resolve().parent
SENTENCES = ["Rain.", "The café opens at nine.", "A kiln fires clay until it is hard enough to hold water."]
QUESTION = "Why is the sky blue?"
STEPS = 32
# A prime, which keeps about 100 of each step's logits.
STRIDE = 499


def rounded(values: torch.Tensor, digits: int) -> Any:
    return values.double().round(decimals=digits).tolist()


def embed() -> object:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    means = [model(**tokenizer(sentence, return_tensors="pt")).last_hidden_state.mean(1) for sentence in SENTENCES]
    return {"sentences": SENTENCES, "embeddings": rounded(torch.nn.functional.normalize(torch.cat(means)), 7)}


def draw_clock() -> Image.Image:
    picture = Image.new("RGB", (896, 896), (96, 140, 170))
    pen = ImageDraw.Draw(picture)
    pen.circle((448, 448), 380, fill=(250, 245, 230), outline=(110, 60, 30), width=36)

    def point(hour: float, radius: float) -> tuple[float, float]:
        return 448 + radius * math.sin(hour * math.pi / 6), 448 - radius * math.cos(hour * math.pi / 6)

    for hour in range(1, 13):
        pen.text(point(hour, 280), str(hour), fill="black", anchor="mm", font_size=90)
    for place, length, width in ((10.1, 160, 22), (1.8, 230, 14)):
        pen.line([point(0, 0), point(place, length)], fill="black", width=width)
    return picture.reduce(4)


def classify() -> object:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    picture = draw_clock()
    picture.save(HERE / "clock.png", optimize=True)
    config = model.pretrained_cfg
    pixels = transforms.normalize(transforms.to_tensor(picture), config["mean"], config["std"])
    return rounded(model(pixels[None])[0], 6)


def round_to_4_bits(weights: torch.Tensor) -> None:
    """Gives each weight the value that `--dtype q4` stores for it."""
    blocks = weights.view(-1, 32)
    scales = blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -8
    blocks.copy_(((blocks / scales + 8.5).floor().clamp(max=15) - 8) * scales.half())


def chat() -> object:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    messages = [{"role": "user", "content": QUESTION}]
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    output = model.generate(
        **inputs, do_sample=False, max_new_tokens=STEPS, output_logits=True, return_dict_in_generate=True
    )
    tokens = output.sequences[0].tolist()
    prompt = inputs["input_ids"][0].tolist()
    for layer in model.model.layers.modules():
        if isinstance(layer, torch.nn.Linear):
            round_to_4_bits(layer.weight)
    q4_logits = model(output.sequences[:, :-1]).logits[0, -STEPS:]
    return {
        "question": QUESTION,
        "prompt": prompt,
        "answer": tokens[len(prompt) :],
        "stride": STRIDE,
        "logits": rounded(torch.cat(output.logits)[:, ::STRIDE], 5),
        "q4_logits": rounded(q4_logits[:, ::STRIDE], 3),
    }


def main() -> None:
    with torch.inference_mode():
        for make in (embed, classify, chat):
            text = json.dumps(make(), separators=(",", ":"))
            (HERE / f"{make.__name__}.json").write_text(text + "\n", encoding="utf-8")
    names = "".join(f"{names.split(',')[0]}\n" for names in ImageNetInfo().label_descriptions())
    (HERE.parent / "src" / "classify" / "labels.txt").write_text(names, encoding="utf-8")


if __name__ == "__main__":
    main()
