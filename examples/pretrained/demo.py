"""Runs a pretrained model from Hugging Face on Cutaway."""

import argparse
from collections.abc import Callable

import speech
import text
import vision
from models import on_cutaway

EXAMPLES: dict[str, Callable[..., str]] = {
    "minilm": text.minilm,
    "minilm_quantised": text.minilm_quantised,
    "gpt2": text.gpt2,
    "t5": text.t5,
    "whisper": speech.whisper,
    "wav2vec2": speech.wav2vec2,
    "piper": speech.piper,
    "kokoro": speech.kokoro,
    "detr": vision.detr,
}


def main() -> None:
    summaries = "\n".join(f"{name:18}{example.__doc__}" for name, example in EXAMPLES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=summaries, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("example", choices=EXAMPLES, metavar="EXAMPLE")
    parser.add_argument("input", nargs="?", help="a text, phonemes or a file, in place of the example's own")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="fp32")
    options = parser.parse_args()
    runtime = on_cutaway(device=options.device, precision=options.precision)
    print(EXAMPLES[options.example](runtime, *filter(None, [options.input])))


if __name__ == "__main__":
    main()
