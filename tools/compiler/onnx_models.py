#!/usr/bin/env python3
"""Compares five real models with ONNX Runtime: onnx_models.py TTC FOLDER [MODEL...]

Needs torch, transformers, onnxscript and onnxruntime. Each model is made once, in a folder of its own under FOLDER,
with a .npy file for each input and ONNX Runtime's results under expected/.
"""

import pathlib
import shutil
import subprocess
import sys
from typing import Any

import numpy as np

SOURCES = {
    "minilm": "Xenova/all-MiniLM-L6-v2",
    "distilgpt2": "distilbert/distilgpt2",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "resnet50": "microsoft/resnet-50",
    "vit": "google/vit-base-patch16-224",
}
TOKENS = 32
TEXT = (
    "The quick brown fox jumps over the lazy dog, and then it runs through the forest until it finds a river, "
    "where it stops to drink some water and to rest for a while before going home again."
)


def write_model(name: str, path: pathlib.Path) -> dict[str, Any]:
    """Writes a model, and gives its inputs."""
    import huggingface_hub
    import torch
    import transformers

    source = SOURCES[name]
    if name in ("resnet50", "vit"):
        model = transformers.AutoModelForImageClassification.from_pretrained(source)
        torch.manual_seed(0)
        blots = torch.nn.functional.interpolate(torch.randn(1, 3, 14, 14), size=224, mode="bilinear")
        inputs = {"pixel_values": blots + 0.2 * torch.randn(1, 3, 224, 224)}
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        ids = tokenizer(TEXT, truncation=True, max_length=TOKENS, return_tensors="pt").input_ids
        if name == "minilm":
            shutil.copy(huggingface_hub.hf_hub_download(source, "onnx/model.onnx"), path)
            ids = ids.numpy()
            return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, use_cache=False)
        inputs = {"input_ids": ids}
    torch.onnx.export(model.eval(), tuple(inputs.values()), path, input_names=list(inputs), verbose=False)
    return {key: value.numpy() for key, value in inputs.items()}


def prepare(name: str, folder: pathlib.Path) -> None:
    import onnxruntime

    (folder / "expected").mkdir(parents=True, exist_ok=True)
    inputs = write_model(name, folder / "model.onnx")
    for key, value in inputs.items():
        np.save(folder / f"{key}.npy", value)
    for index, value in enumerate(onnxruntime.InferenceSession(folder / "model.onnx").run(None, inputs)):
        np.save(folder / f"expected/{index}.npy", value)


def main() -> None:
    ttc, root, *names = sys.argv[1:]
    all_agree = True
    for name in names or SOURCES:
        folder = pathlib.Path(root) / name
        if not (folder / "expected/0.npy").exists():
            prepare(name, folder)
        inputs = [f"--input={file.stem}={file}" for file in folder.glob("*.npy")]
        subprocess.run([ttc, "run", folder / "model.onnx", "--out", folder / "out", *inputs], check=True)
        for file in sorted((folder / "expected").iterdir()):
            got, want = np.load(folder / "out" / file.name), np.load(file)
            correlation = np.corrcoef(got.ravel(), want.ravel())[0, 1]
            error = np.abs(got - want).max() / np.abs(want).max()
            print(f"{name} {file.name}: correlation {correlation:.7f}, greatest error {error:.1e} of the range")
            all_agree &= got.shape == want.shape and correlation >= 0.999
    sys.exit(not all_agree)


main()
