# One static library for each folder, named cutaway_<last part of the folder>. New files are found by themselves.
#   USES   the folders that it may include, besides those that they use. A test holds the sources to this table.
#   LINKS  other people's libraries.
#   HOT    it loops over tensors, or runs on each inference, and so is worth the time that -O2 takes over -O1.
function(cutaway_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "HOT" "" "USES;LINKS;GENERATED")
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(TRANSFORM arg_USES PREPEND cutaway_)
  if(sources OR arg_GENERATED)
    add_library(cutaway_${name} STATIC ${sources} ${arg_GENERATED})
    target_link_libraries(cutaway_${name} PUBLIC cutaway_headers ${arg_USES} ${arg_LINKS})
    if(arg_HOT AND NOT CUTAWAY_SANITIZER)
      target_compile_options(cutaway_${name} PRIVATE $<$<CONFIG:Release>:-O2>)
    else()
      target_precompile_headers(cutaway_${name} REUSE_FROM precompiled)
    endif()
  else()
    add_library(cutaway_${name} INTERFACE)
    target_link_libraries(cutaway_${name} INTERFACE cutaway_headers ${arg_USES} ${arg_LINKS})
  endif()
endfunction()

cutaway_precompiled_headers(precompiled ${standard_headers})

add_library(cutaway_headers INTERFACE)
target_include_directories(cutaway_headers INTERFACE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(cutaway_headers INTERFACE CUTAWAY_VERSION="${PROJECT_VERSION}")

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS backends/cuda/*.cuh)
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed_sources.cmake)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_source.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/backends/cuda -DOUTPUT=${embedded} -P ${embed}
  DEPENDS ${embed} ${cuda_sources})

file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/src/*)
set(page ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
add_custom_command(
  OUTPUT ${page}
  COMMAND python3 -m tools.web ${page}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS ${PROJECT_SOURCE_DIR}/tools/web.py ${PROJECT_SOURCE_DIR}/web/package-lock.json ${web_sources})

cutaway_folder(base HOT LINKS Threads::Threads ${CMAKE_DL_LIBS} fmt::fmt xxhash dlpack::dlpack nlohmann_json::nlohmann_json)
cutaway_folder(io USES base LINKS libzip::zip PNG::PNG libjpeg-turbo::turbojpeg)
cutaway_folder(ir USES base)
cutaway_folder(ops USES ir)
cutaway_folder(evaluate HOT USES ops)
cutaway_folder(onnx USES evaluate LINKS ONNX::onnx protobuf::libprotobuf)
cutaway_folder(passes USES evaluate)
cutaway_folder(kernel USES ops)
cutaway_folder(runtime HOT USES ir)
cutaway_folder(backends/reference USES evaluate kernel runtime)
cutaway_folder(backends/cpu HOT USES reference LINKS DNNL::dnnl hwy::hwy)
cutaway_folder(backends/cuda USES evaluate kernel runtime LINKS cuda_headers GENERATED ${embedded})
cutaway_folder(engine USES onnx passes reference cpu cuda)
cutaway_folder(report USES base)
cutaway_folder(tensorrt USES onnx report)
cutaway_folder(analysis USES engine io tensorrt)
cutaway_folder(viewer USES analysis GENERATED ${page})
cutaway_folder(cli USES viewer LINKS CLI11::CLI11 indicators::indicators)
cutaway_folder(api USES cli)

add_executable(cutaway cli/main.cpp)
target_link_libraries(cutaway PRIVATE cutaway_cli)
