# With a Python of the version that `./dev wheel` is asked for.
name: wheel
channels: [conda-forge]
dependencies:
  - pip
