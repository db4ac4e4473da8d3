# Everything here is listed in environment.yml, or in tools/environments/cuda-headers.yml.
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PNG REQUIRED)
foreach(package CLI11 dlpack dnnl fmt hwy indicators libjpeg-turbo libzip nlohmann_json protobuf ONNX)
  find_package(${package} CONFIG REQUIRED)
endforeach()

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
add_library(xxhash INTERFACE)
target_include_directories(xxhash SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
target_compile_definitions(xxhash INTERFACE XXH_INLINE_ALL)

# Declarations only: the CUDA back end opens the libraries at run time.
add_library(cuda_headers INTERFACE)
file(GLOB cuda_includes ${CUTAWAY_CUDA_HEADERS}/targets/*/include)
target_include_directories(cuda_headers SYSTEM INTERFACE ${cuda_includes} ${CUTAWAY_CUDA_HEADERS}/include)

# The Python that runs pip, or else that of tools/environments/python.yml.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
