# On Arm a plain `char` is unsigned, and a product and a sum become one operation with other rounding. These make the
# scalar code mean what it does on x86-64, where it is tested.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  add_compile_options(-fsigned-char -ffp-contract=off)
endif()
