# What a suite is, and how it runs in a build with GRAPHJIT_SANITIZE.

# graphjit_suite(<name> <targets that it needs> <command>...)
function(graphjit_suite name needs program)
  if(TARGET ${program})
    set(program $<TARGET_FILE:${program}>)
  endif()
  set(command ${sanitized} ${program} ${ARGN})
  add_test(NAME ${name} COMMAND ${command})
  set_tests_properties(${name} PROPERTIES TIMEOUT ${suite_seconds})
  add_custom_target(check-${name} COMMAND ${command} USES_TERMINAL)
  add_dependencies(check-${name} ${needs})
  if(name MATCHES ${threaded_suites})
    set_tests_properties(${name} PROPERTIES LABELS threaded)
    add_dependencies(threaded-suites ${needs})
  endif()
endfunction()

set(suite_seconds 1200)
set(python_tests ${PROJECT_SOURCE_DIR}/test/python)
set(threaded_suites "^(python|runtime-.*|frontend-(Data|Jit|Profile|State|Thread.*)Test)$")
add_custom_target(threaded-suites)

if(NOT GRAPHJIT_SANITIZE)
  return()
endif()
set(suite_seconds 3600)

if(GRAPHJIT_SANITIZE STREQUAL address)
  # A report would otherwise exit with 1, which a test may expect.
  set(options abort_on_error=1:allocator_may_return_null=1)
  # LLVM's headers poison memory that its libraries, which are not instrumented, hand out again.
  set(asan ${options}:allow_user_poisoning=0)
  set(variables ASAN_OPTIONS=${asan} UBSAN_OPTIONS=${options}:print_stacktrace=1)
  # Python does not free all that it has before it exits.
  set(python_environment ASAN_OPTIONS=${asan}:detect_leaks=0)
else()
  # Some tests start threads in the child of a fork.
  set(options halt_on_error=1:allocator_may_return_null=1:die_after_fork=0)
  set(variables
      TSAN_OPTIONS=${options}:suppressions=${PROJECT_SOURCE_DIR}/test/tsan-suppressions.txt)
  file(GLOB python_tests CONFIGURE_DEPENDS ${python_tests}/test_data.py
       ${python_tests}/test_fork.py ${python_tests}/test_threads*.py)
endif()
set(sanitized ${CMAKE_COMMAND} -E env ${variables})

# A sanitizer must be the first library of a process. It looks for the C++ library's functions only
# once, so that cannot wait for the extension either.
list(APPEND python_environment LD_PRELOAD=${sanitizer_library}:libstdc++.so.6)
# What pytest captures from the file descriptors is lost when a report ends the process.
set(pytest_options --capture=sys -vv)
