# Installed without their dependencies: the build needs only declarations, as CUDA is loaded at run time.
name: cuda-headers
channels: [conda-forge]
dependencies:
  - cuda-cudart-dev_linux-64=13.0.96
  - cuda-crt-dev_linux-64=13.0.88
  - cuda-cccl_linux-64=13.0.85
  - cuda-nvrtc-dev=13.0.88
  - libcublas-dev=13.1.0.3
  - libcudnn-dev=9.17.0.29
  - cuda-nvml-dev=13.1.115
