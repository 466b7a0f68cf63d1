# Other tests of the compiler call programs as the fuzzer does.
add_library(graphjit-test-run STATIC Functions.cpp Inputs.cpp Judge.cpp Oracle.cpp Run.cpp)
target_link_libraries(graphjit-test-run PUBLIC graphjit-driver)

add_executable(graph-fuzz ControlSteps.cpp Generator.cpp Main.cpp Shrink.cpp Transforms.cpp
                          ValueSteps.cpp)
target_link_libraries(graph-fuzz PRIVATE graphjit-test-run)

foreach(target graphjit-test-run graph-fuzz)
  graphjit_use_headers(${target} dialect)
  graphjit_optimize(${target} -O0)
endforeach()

graphjit_suite(fuzz-values graph-fuzz graph-fuzz --count 250)
graphjit_suite(fuzz-gradients graph-fuzz graph-fuzz --count 40 --gradients)
graphjit_suite(fuzz-guard graph-fuzz graph-fuzz --seed 1000 --count 100
               --passes graph-strip,graph-guard)
graphjit_suite(fuzz-gpu "graph-fuzz;cuda-sim" ${simulated} $<TARGET_FILE:graph-fuzz> --count 40
               --device cuda:0)
graphjit_suite(fuzz-devices "graph-fuzz;cuda-sim" ${simulated} $<TARGET_FILE:graph-fuzz> --seed 40
               --count 20 --device cuda:0,cuda:1,cpu)
