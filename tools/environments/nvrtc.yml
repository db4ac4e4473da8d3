# Installed without its dependencies. Lets the tests compile kernels on a machine with no GPU.
name: nvrtc
channels: [conda-forge]
dependencies:
  - cuda-nvrtc=13.0.88
