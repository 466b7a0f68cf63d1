# The runtime library. Its pools, threads and devices exist once in a process, whether the JIT, a
# compiled library or both use them, so no part of it is ever linked anywhere else.

find_package(absl REQUIRED)
find_package(Threads REQUIRED)

add_library(graphjit-runtime SHARED)
graphjit_shared(graphjit-runtime ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(graphjit-runtime PRIVATE -Wl,-Bsymbolic-functions)
target_include_directories(graphjit-runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(graphjit-runtime PUBLIC
  "$<BUILD_INTERFACE:absl::statusor;absl::strings;absl::str_format;Threads::Threads>")

# A project that includes this one finds the C headers where they are installed: <graphjit/...>.
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/include/graphjit SYMBOLIC)
add_library(graphjit::runtime INTERFACE IMPORTED GLOBAL)
target_include_directories(graphjit::runtime INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(graphjit::runtime INTERFACE graphjit-runtime)

# graphjit_runtime_part(<name> [FREESTANDING] [USES <library>...])
#
# Adds the sources in and below the current folder to the runtime library, as graphjit-<name>. A
# FREESTANDING part also goes into compiled libraries, which depend on the C library alone.
function(graphjit_runtime_part name)
  cmake_parse_arguments(part "FREESTANDING" "" "USES" ${ARGN})
  set(target graphjit-${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${target} OBJECT ${sources})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET default)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_link_libraries(${target} PRIVATE ${part_USES})
  graphjit_optimize(${target} -O2)
  if(part_FREESTANDING)
    target_compile_options(${target} PRIVATE -nostdinc++ -fno-exceptions -fno-rtti)
  else()
    graphjit_use_headers(${target} runtime)
  endif()
  target_link_libraries(graphjit-runtime PRIVATE ${target})
endfunction()

add_subdirectory(core)
add_subdirectory(aot)
add_subdirectory(base)
add_subdirectory(cuda)
add_subdirectory(formats)
add_subdirectory(ranks)
add_subdirectory(mpi)
add_subdirectory(data)
add_subdirectory(hostcalls)
add_subdirectory(capi)
