cmake_minimum_required(VERSION 3.24)
include(cmake/DefaultCompiler.cmake)
project(graphjit VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A tracing compiler for tensor programs with loops and branches")

option(GRAPHJIT_BUILD_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Settings)
include(Sanitize)
include(StaticMLIR)
include(Precompiled)
include(Layers)

# Each layer may use those above it in this list, and no other.
add_subdirectory(runtime)
add_subdirectory(dialect)
add_subdirectory(passes)
add_subdirectory(compiler)
add_subdirectory(tools)
include(Dependencies)
add_subdirectory(python)

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(Install)
endif()

if(GRAPHJIT_BUILD_TESTS)
  enable_testing()
  include(Suites)
  add_subdirectory(examples)
  add_subdirectory(test)
endif()
