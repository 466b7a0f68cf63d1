# The package is put together in <build>/python: the extension, its stubs, and links to the sources.

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(Python_FOUND)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import nanobind, numpy; print(nanobind.cmake_dir())"
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT nanobind_ROOT)
  set(missing "Python 3.11 or later with its headers (Debian: python3-dev), nanobind and NumPy")
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs ${missing}")
  endif()
  message(STATUS "Skipping the Python package, which needs ${missing}: set Python_EXECUTABLE")
  return()
endif()
find_package(nanobind 3 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/graphjit)
file(MAKE_DIRECTORY ${package})
file(GLOB entries RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/graphjit CONFIGURE_DEPENDS graphjit/*)
foreach(entry IN LISTS entries)
  if(NOT entry STREQUAL __pycache__)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/graphjit/${entry} ${package}/${entry} SYMBOLIC)
  endif()
endforeach()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NB_DOMAIN graphjit ${sources})
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(_core PRIVATE GRAPHJIT_VERSION="${PROJECT_VERSION}")
target_compile_options(_core PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
target_precompile_headers(_core PRIVATE <graphjit/graphjit.h> <nanobind/nanobind.h>)
target_link_libraries(_core PRIVATE graphjit)
add_custom_target(python DEPENDS _core)

# Writing stubs loads the extension, which a sanitizer would have to precede. No test reads them.
if(GRAPHJIT_SANITIZE)
  return()
endif()

# The package claims the extension's classes as its own, so the stubs are written without it.
set(bare ${CMAKE_CURRENT_BINARY_DIR}/bare)
file(CONFIGURE OUTPUT ${bare}/graphjit/__init__.py CONTENT "")
add_custom_command(TARGET _core POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink
                   $<TARGET_FILE:_core> ${bare}/graphjit/$<TARGET_FILE_NAME:_core>)

set(stubs __init__ data distributed image io linalg modules nn ops storage)
list(TRANSFORM stubs REPLACE .+ ${package}/_core/\\0.pyi)
nanobind_add_stub(python-stubs MODULE graphjit._core RECURSIVE INCLUDE_PRIVATE
                  PYTHON_PATH ${bare} OUTPUT_PATH ${package} OUTPUT ${stubs}
                  DEPENDS _core)
add_dependencies(python python-stubs)

if(SKBUILD)
  include(Wheel)
endif()
