# What `./dev python`, the Python tests and the Python linters run in.
name: python
channels: [conda-forge]
dependencies:
  - python=3.11
  - nanobind=2
  - numpy
  - onnx=1.22.0  # The last release that ships the conformance cases.
  - onnxruntime ==1.26.0 *cpu
  - huggingface_hub
  - tokenizers
  - pillow
  - pytest
  - ruff
  - mypy
