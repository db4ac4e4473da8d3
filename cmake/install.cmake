# Two layouts, which tools/vendor.py then makes self-contained: the wheel's, and that of `./dev install`.
if(SKBUILD)
  install(TARGETS _core DESTINATION cutaway)
  install(TARGETS cutaway DESTINATION cutaway/bin)
  install(CODE "execute_process(
    COMMAND \"${Python_EXECUTABLE}\" -m tools.vendor \"\${CMAKE_INSTALL_PREFIX}/cutaway\"
    WORKING_DIRECTORY \"${PROJECT_SOURCE_DIR}\" COMMAND_ERROR_IS_FATAL ANY)")
  return()
endif()

file(CONFIGURE OUTPUT library.cpp CONTENT "")
add_library(library SHARED ${PROJECT_BINARY_DIR}/library.cpp)
target_link_libraries(library PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,cutaway_api>)
target_link_options(library PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/library_exports.map)
target_include_directories(library INTERFACE $<INSTALL_INTERFACE:include>)
target_compile_features(library INTERFACE cxx_std_17)
set_target_properties(library PROPERTIES
  OUTPUT_NAME cutaway EXPORT_NAME cutaway SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(cutaway-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS cutaway DESTINATION bin)
install(TARGETS library EXPORT cutaway-config DESTINATION lib)
install(DIRECTORY include/cutaway DESTINATION include)
install(EXPORT cutaway-config NAMESPACE cutaway:: DESTINATION lib/cmake/cutaway)
install(FILES ${PROJECT_BINARY_DIR}/cutaway-config-version.cmake DESTINATION lib/cmake/cutaway)
