# The compiler and every library that Cutaway links. `./dev` installs this list by itself.
name: cutaway
channels: [conda-forge]
dependencies:
  - gxx_linux-64=15
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja
  - ccache
  - mold=2
  - patchelf=0.19
  - nodejs=24
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - onednn ==3.13.4 threadpool_*
  - libhwy=1.4
  - nlohmann_json=3.12
  - cli11=2.7
  - cpp-httplib=0.43
  - fmt=12
  - indicators=2.3
  - dlpack=1.3
  - xxhash=0.8
  - zlib
  - libzip
  - libpng
  - libjpeg-turbo
  - gtest=1.17
  - rapidcheck
