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
elseif(GRAPHJIT_SANITIZE STREQUAL thread)
  set(checks -fsanitize=thread)
else()
  message(FATAL_ERROR "GRAPHJIT_SANITIZE is '${GRAPHJIT_SANITIZE}': it must be address or thread")
endif()

add_compile_options(${checks} -O1 -gline-tables-only -fno-omit-frame-pointer)
# Python has no sanitizer of its own, so all programs use the shared one that it can preload.
add_link_options(${checks} -shared-libsan -frtlib-add-rpath)
