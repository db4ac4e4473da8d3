name: lint
channels: [conda-forge]
dependencies:
  - clang-tools=21
  - clang=21  # Without it, clang-tidy cannot find stddef.h.
