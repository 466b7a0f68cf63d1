# A libFuzzer target for each parser, which `tools/dev fuzz` runs. In any build, the suite
# parser-<name> replays its seeds: some fixtures, and inputs/<name>, which has all that once failed.

set(fixtures ${PROJECT_SOURCE_DIR}/test/fixtures)

function(graphjit_parser_code target)
  graphjit_use_headers(${target} runtime)
  graphjit_optimize(${target} -O0)
endfunction()

add_library(graphjit-parser-support STATIC Messages.cpp Target.cpp)
target_include_directories(graphjit-parser-support SYSTEM PRIVATE ${GRAPHJIT_PROTOZERO})
target_link_libraries(graphjit-parser-support PUBLIC graphjit-runtime ZLIB::ZLIB)
graphjit_parser_code(graphjit-parser-support)
if(GRAPHJIT_SANITIZE STREQUAL address)
  # Clang would put the C++ library that libFuzzer needs before ASan, which must come first.
  target_link_options(graphjit-parser-support INTERFACE -fsanitize=fuzzer -nostdlib++)
  target_link_libraries(graphjit-parser-support INTERFACE stdc++)
else()
  target_sources(graphjit-parser-support PRIVATE Replay.cpp)
endif()

# graphjit_parser(<source> [USES <target>...] [FIXTURES <pattern>...])
function(graphjit_parser source)
  cmake_parse_arguments(parser "" "" "USES;FIXTURES" ${ARGN})
  cmake_path(GET source STEM name)
  string(TOLOWER ${name} name)
  set(target parser-${name})
  add_executable(${target} ${source})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PRIVATE graphjit-parser-support ${parser_USES})
  graphjit_parser_code(${target})

  list(TRANSFORM parser_FIXTURES PREPEND ${fixtures}/)
  file(GLOB seeds CONFIGURE_DEPENDS inputs/${name}/* ${parser_FIXTURES})
  graphjit_suite(${target} ${target} ${target} ${seeds})
  list(JOIN seeds , seeds)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.seeds ${seeds})
endfunction()

graphjit_parser(Csv.cpp)
graphjit_parser(Example.cpp)
graphjit_parser(Idx.cpp)
graphjit_parser(Image.cpp FIXTURES images/*.jpg images/*.png)
graphjit_parser(Iterator.cpp)
graphjit_parser(Npy.cpp)
graphjit_parser(Safetensors.cpp FIXTURES formats/*/checkpoint.safetensors)
graphjit_parser(Tfrecord.cpp FIXTURES tfrecord/*.tfrecord tfrecord/*.gz tfrecord/*.zlib)

graphjit_parser(Gjit.cpp USES graphjit FIXTURES formats/*/*.gjit)
graphjit_parser(Graphdef.cpp USES graphjit FIXTURES graphdef/*.pb graphdef/*.pbtxt)
graphjit_parser(Onnx.cpp USES graphjit)
