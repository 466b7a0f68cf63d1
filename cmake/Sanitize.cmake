# Instruments every target with the sanitizers that GRAPHJIT_SANITIZE names. LLVM, the kit and the
# generated code stay as they are.

set(GRAPHJIT_SANITIZE "" CACHE STRING "address (ASan and UBSan), thread (TSan) or nothing")

# graphjit_guide_fuzzers(TARGET <target>... | SOURCE <file>...)
#
# In the build for `address`, lets libFuzzer see which way this code goes.
function(graphjit_guide_fuzzers)
  if(GRAPHJIT_SANITIZE STREQUAL address)
    # Clang would refuse a header precompiled without the option, which changes nothing in it.
    set_property(${ARGN} APPEND PROPERTY COMPILE_OPTIONS
                 -fsanitize=fuzzer-no-link -Xclang=-fno-validate-pch)
  endif()
endfunction()

if(NOT GRAPHJIT_SANITIZE)
  return()
elseif(GRAPHJIT_SANITIZE STREQUAL address)
  # The check of `function` reads the bytes before a callee, and generated code may start a page.
  set(checks -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all)
  # ASan cannot see an index that is wrong but stays inside a container's own storage.
  add_compile_options(-UNDEBUG -D_GLIBCXX_ASSERTIONS)
  set(level -O1)
  set(library asan)
  # Passes reach memory only through MLIR, where these checks are a third of the time to compile.
  set(checks_in_passes -fno-sanitize=alignment,null,object-size,pointer-overflow
                       -fsanitize-address-outline-instrumentation)
elseif(GRAPHJIT_SANITIZE STREQUAL thread)
  set(checks -fsanitize=thread)
  set(level -O0)
  set(library tsan)
else()
  message(FATAL_ERROR "GRAPHJIT_SANITIZE is '${GRAPHJIT_SANITIZE}': it must be address or thread")
endif()

add_compile_options(${checks} ${level} -gline-tables-only -fno-omit-frame-pointer)
# Python has no sanitizer of its own, so all programs use the shared one that it can preload.
execute_process(COMMAND ${CMAKE_CXX_COMPILER}
                        -print-file-name=libclang_rt.${library}-${CMAKE_SYSTEM_PROCESSOR}.so
                OUTPUT_VARIABLE sanitizer_library OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT EXISTS ${sanitizer_library})
  message(FATAL_ERROR "clang has no ${sanitizer_library} (Debian: libclang-rt-22-dev)")
endif()
cmake_path(GET sanitizer_library PARENT_PATH folder)
add_link_options(${checks} -shared-libsan -Wl,-rpath,${folder})
