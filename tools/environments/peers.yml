# What the wheel must share a process with, in tests/package/.
name: peers
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu
  - onnx=1.22.0
  - onnxruntime ==1.26.0 *cpu
