# Each file is a program of its own, built as a user would build it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE graphjit::graphjit)
endforeach()

# These check their own results, and need no data.
foreach(name beam_search ode_fit)
  graphjit_suite(example-${name} ${name} ${name})
endforeach()
