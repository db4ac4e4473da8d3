# PyTorch without its gigabytes of CUDA, for the wheel to share a process with in tests/package/.
name: peers
channels: [conda-forge]
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu
