"""Sentence embeddings, text generation and translation."""

from collections.abc import Sequence

import numpy as np
from tokenizers import Tokenizer

from models import Arrays, Model, Runtime, downloaded, exported

SENTENCES = "A man is playing a guitar. | Someone strums an instrument on a stage. | The stock market fell today."


def tokenizer_of(repository: str) -> Tokenizer:
    return Tokenizer.from_file(str(downloaded(repository, "tokenizer.json")))


def minilm(runtime: Runtime, text: str = SENTENCES, file: str = "model.onnx") -> str:
    """How alike the first of several sentences, set apart by |, is to each of the others."""
    sentences = [sentence.strip() for sentence in text.split("|")]
    tokenizer = tokenizer_of("Xenova/all-MiniLM-L6-v2")
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(sentences)
    tokens = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    model = runtime(downloaded("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    hidden = model({"input_ids": tokens, "attention_mask": mask, "token_type_ids": 0 * tokens})["last_hidden_state"]
    vectors = (hidden * mask[..., None]).sum(axis=1)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return "\n".join(f"{score:5.2f}  {other}" for score, other in zip(vectors @ vectors[0], sentences, strict=True))


def minilm_quantised(runtime: Runtime, text: str = SENTENCES) -> str:
    """The same, with 8-bit products."""
    return minilm(runtime, text, "model_quantized.onnx")


def decode(
    decoder: Model, prompt: Sequence[int], end: int, layers: int, heads: int, memory: Arrays, most: int = 40
) -> list[int]:
    """The likeliest next token, again and again. Each step reads the new token and the cache."""
    cache: Arrays = {f"past.{index}": np.zeros((1, heads, 0, 64), np.float32) for index in range(2 * layers)}
    tokens: list[int] = []
    while len(tokens) < most:
        outputs = decoder({"tokens": np.array([tokens[-1:] or prompt]), **cache, **memory})
        token = int(outputs["logits"].argmax())
        if token == end:
            break
        tokens.append(token)
        cache = {name: outputs[name.replace("past", "present")] for name in cache}
    return tokens


def gpt2(runtime: Runtime, text: str = "The best way to learn how a compiler works is") -> str:
    """Continues a text."""
    tokenizer = tokenizer_of("openai-community/gpt2")
    tokens = decode(runtime(exported("gpt2")), tokenizer.encode(text).ids, end=50256, layers=12, heads=12, memory={})
    return f"{text}{tokenizer.decode(tokens)}"


def t5(
    runtime: Runtime, text: str = "The old bridge is closed today, so we will take the ferry across the river."
) -> str:
    """Translates English into German."""
    tokenizer = tokenizer_of("google-t5/t5-small")
    question = tokenizer.encode(f"translate English to German: {text}").ids
    memory = runtime(exported("t5", "encoder"))({"tokens": np.array([question])})
    return str(
        tokenizer.decode(decode(runtime(exported("t5", "decoder")), [0], end=1, layers=6, heads=8, memory=memory))
    )
