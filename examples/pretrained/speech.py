"""Speaking and listening. Sounds are 16-bit WAV files."""

import json
import wave

import numpy as np

from models import EXPORTS, Array, Runtime, downloaded, exported, on_onnxruntime
from text import decode, tokenizer_of

# "The quick brown fox jumps over the lazy dog." `espeak-ng -q --ipa TEXT` spells other sentences.
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɒks dʒˈʌmps ˌəʊvə ðə lˈeɪzi dˈɒɡ."  # noqa: RUF001
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
LISTENING_RATE = 16000


def save(name: str, sound: Array, rate: int) -> str:
    EXPORTS.mkdir(parents=True, exist_ok=True)
    with wave.open(str(EXPORTS / name), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((sound.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return f"{sound.size / rate:.2f} s of speech in {EXPORTS / name}"


def heard(path: str) -> Array:
    """The file, or else a sentence spoken by Piper, as one channel at the rate that the listeners take."""
    if not path:
        piper(on_onnxruntime())
    with wave.open(path or str(EXPORTS / "piper.wav")) as file:
        if file.getsampwidth() != 2:
            raise ValueError(f"{path} must hold 16-bit samples")
        samples = np.frombuffer(file.readframes(-1), "<i2").reshape(-1, file.getnchannels()).mean(axis=1) / 32768
        length = samples.size * LISTENING_RATE // file.getframerate()
    return np.asarray(np.fft.irfft(np.fft.rfft(samples), length) * length / samples.size, np.float32)


def piper(runtime: Runtime, phonemes: str = PHONEMES) -> str:
    """Speaks phonemes. The voice's noise is set to 0, so that every run is the same."""
    settings = json.loads(downloaded("rhasspy/piper-voices", f"{VOICE}.json").read_text())
    tokens = [token for phoneme in ["^", *phonemes] for token in (*settings["phoneme_id_map"][phoneme], 0)]
    tokens += settings["phoneme_id_map"]["$"]
    scales = np.array([0, 1, 0], np.float32)  # The noise of the sound, the length, and the noise of the durations.
    model = runtime(downloaded("rhasspy/piper-voices", VOICE))
    outputs = model({"input": np.array([tokens]), "input_lengths": np.array([len(tokens)]), "scales": scales})
    return save("piper.wav", outputs["output"], settings["audio"]["sample_rate"])


def kokoro(runtime: Runtime, phonemes: str = PHONEMES) -> str:
    """Speaks phonemes, with a seeded style vector in place of a voice file."""
    vocabulary = json.loads(downloaded(KOKORO, "tokenizer.json").read_text())["model"]["vocab"]
    tokens = np.array([[0, *(vocabulary[phoneme] for phoneme in phonemes), 0]])
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    model = runtime(downloaded(KOKORO, "onnx/model.onnx"))
    outputs = model({"input_ids": tokens, "style": style, "speed": np.ones(1, np.float32)})
    return save("kokoro.wav", outputs["waveform"], 24000)


def whisper(runtime: Runtime, path: str = "") -> str:
    """Transcribes up to 30 seconds of English."""
    from transformers import WhisperFeatureExtractor

    features = WhisperFeatureExtractor()(heard(path), sampling_rate=LISTENING_RATE, return_tensors="np").input_features
    memory = runtime(exported("whisper", "encoder"))({"features": features})
    tokenizer = tokenizer_of("openai/whisper-tiny")
    vocabulary = tokenizer.get_vocab()
    prompt = [vocabulary[f"<|{word}|>"] for word in ("startoftranscript", "en", "transcribe", "notimestamps")]
    end = vocabulary["<|endoftext|>"]
    tokens = decode(runtime(exported("whisper", "decoder")), prompt, end, layers=4, heads=6, memory=memory, most=200)
    return str(tokenizer.decode(tokens)).strip()


def wav2vec2(runtime: Runtime, path: str = "") -> str:
    """Transcribes English, letter by letter."""
    sound = heard(path)
    logits = runtime(exported("wav2vec2"))({"sound": ((sound - sound.mean()) / (sound.std() + 1e-7))[None]})["logits"]
    vocabulary = json.loads(downloaded("facebook/wav2vec2-base-960h", "vocab.json").read_text())
    letters = {index: letter for letter, index in vocabulary.items()}
    best = logits[0].argmax(axis=1)
    changes = best[np.diff(best, prepend=0) != 0]
    return "".join(letters[index] for index in changes if index != 0).replace("|", " ").strip()
