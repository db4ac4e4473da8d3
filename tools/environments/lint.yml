name: lint
channels: [conda-forge]
dependencies:
  - clang-tools=22  # The first that skips the declarations in system headers, which halves the time.
  - clang=22  # Without it, clang-tidy cannot find stddef.h.
