# `ctest` runs everything. `check-<name>` builds and runs one suite, as in `check-runtime-CoreTest`.

# What follows this finds the simulator in place of any real GPU.
set(simulated ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cuda-sim)

find_program(GRAPHJIT_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
graphjit_suite(lit "graph-compile;graph-opt;graph-run;graph-fuzz"
               ${GRAPHJIT_LIT} -sv ${CMAKE_CURRENT_SOURCE_DIR}
               -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR}
               -Dsanitizer=${GRAPHJIT_SANITIZE})

if(TARGET python)
  get_directory_property(python DIRECTORY ${PROJECT_SOURCE_DIR}/python DEFINITION Python_EXECUTABLE)
  set(pytest ${simulated} PYTHONPATH=${PROJECT_BINARY_DIR}/python GRAPHJIT_VERIFY=1
             ${python_environment} ${python} -m pytest -q -p no:cacheprovider ${pytest_options})
  set(programs graph-compile graph-opt graph-run particle_filter policy_gradient transformer)
  graphjit_suite(python "python;cuda-sim;${programs}" ${pytest} ${python_tests})
  graphjit_suite(python-gpu "python;cuda-sim" ${pytest} --device=cuda:0
                 ${CMAKE_CURRENT_SOURCE_DIR}/python/test_ops.py)
endif()

if(TARGET python AND NOT GRAPHJIT_SANITIZE)
  set(surface ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
              ${python_environment} ${python} -B
              ${CMAKE_CURRENT_SOURCE_DIR}/surface/check.py --build ${PROJECT_BINARY_DIR}
              --llvm-tools ${LLVM_TOOLS_BINARY_DIR})
  graphjit_suite(surface "python;graph-compile;graph-opt;graph-run" ${surface})
  add_custom_target(accept-surface COMMAND ${surface} --accept USES_TERMINAL)
  add_dependencies(accept-surface python graph-compile graph-opt graph-run)
endif()

add_subdirectory(cuda-sim)
add_subdirectory(fuzz)

# Tests spend their time in the library, so optimising them would only slow the build.
find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
add_library(graphjit-test-main OBJECT Main.cpp)
target_include_directories(graphjit-test-main PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(graphjit-test-main PUBLIC GTest::gmock GTest::gtest)
target_compile_options(graphjit-test-main PUBLIC "SHELL:-Xclang -fno-pch-timestamp")
target_precompile_headers(graphjit-test-main PRIVATE <gmock/gmock.h> <gtest/gtest.h>)
graphjit_optimize(graphjit-test-main -O0)

# graphjit_tests(<folder> [MLIR] USES <target>...)
#
# Makes the program and the suite <folder>-<file> of each GoogleTest file in a folder.
function(graphjit_tests folder)
  cmake_parse_arguments(tests "MLIR" "" "USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM stem)
    set(name ${folder}-${stem})
    add_executable(${name} ${source})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(${name} PRIVATE graphjit-test-main ${tests_USES})
    graphjit_optimize(${name} -O0)
    if(tests_MLIR)
      graphjit_use_headers(${name} dialect)
    else()
      target_precompile_headers(${name} REUSE_FROM graphjit-test-main)
    endif()
    graphjit_suite(${name} ${name} ${name} --gtest_brief=1)
  endforeach()
endfunction()

graphjit_tests(runtime USES graphjit-runtime ZLIB::ZLIB)
graphjit_tests(compiler MLIR USES graphjit-test-run)
graphjit_tests(frontend USES graphjit)
add_subdirectory(parsers)

target_compile_definitions(compiler-RegistryTest PRIVATE
                           EVERY_OP_FILE="${CMAKE_CURRENT_SOURCE_DIR}/dialect/round-trip.mlir")

# The guide as C++: each example becomes a test on the line it has there, and the prose is skipped.
set(guide_path ${PROJECT_SOURCE_DIR}/docs/cpp.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide_path})
file(READ ${guide_path} guide)
string(REPLACE "\n\n```cpp\n" "\n#endif\nEXAMPLE {\n" guide "${guide}")
string(REPLACE "\n```\n\n" "\n}\n#if 0\n" guide "${guide}")
file(CONFIGURE OUTPUT Guide.inc CONTENT "#line 0 \"${guide_path}\"\n#if 0\n${guide}#endif\n" @ONLY)
target_include_directories(frontend-GuideTest PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
