# Installed for linux-aarch64, without its dependencies. `./dev cross` takes all headers from the usual toolchain.
name: cross-libraries
channels: [conda-forge]
dependencies:
  - libhwy>=1.3
