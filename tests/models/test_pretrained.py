"""The examples of examples/pretrained whose models are small, and ONNX already. bench/real.py has them all."""

import os
import subprocess
import sys

import pytest
from huggingface_hub import hf_hub_download
from huggingface_hub.constants import HF_HOME

from tests.support.program import ROOT


def python(*words, cache):
    environment = {**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HOME": HF_HOME, "XDG_CACHE_HOME": str(cache)}
    done = subprocess.run(
        [sys.executable, *words], cwd=ROOT, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def hub():
    try:
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json")
    except OSError:
        pytest.skip("Hugging Face cannot be reached")


def test_they_give_the_answers_of_onnx_runtime(tmp_path):
    models = ["minilm", "minilm_quantised", "piper"]
    table = python("bench/real.py", "--models", *models, "--rounds", "0", "--tune", "0", cache=tmp_path)
    assert table.count("| ok |") == len(models)


def test_the_demo_tells_like_sentences_from_unlike(tmp_path):
    lines = python(
        "examples/pretrained/demo.py", "minilm", "I am hungry | I want food | The sky is blue", cache=tmp_path
    )
    same, like, unlike = (float(line.split()[0]) for line in lines.splitlines())
    assert same > like > unlike + 0.3
