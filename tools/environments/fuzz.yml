name: fuzz
channels: [conda-forge]
dependencies:
  - clang=22
  - compiler-rt=22  # libFuzzer and the sanitizers.
  - llvm-tools=22  # llvm-symbolizer, which names the frames of a finding.
