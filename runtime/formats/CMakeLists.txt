find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_library(GRAPHJIT_ISAL isal REQUIRED)
find_library(GRAPHJIT_SPNG spng REQUIRED)
find_path(GRAPHJIT_PROTOZERO protozero/pbf_reader.hpp REQUIRED)

graphjit_runtime_part(formats USES absl::statusor JPEG::JPEG ZLIB::ZLIB ${GRAPHJIT_ISAL}
                                   ${GRAPHJIT_SPNG} nlohmann_json::nlohmann_json)
target_include_directories(graphjit-formats SYSTEM PRIVATE ${GRAPHJIT_PROTOZERO})
graphjit_guide_fuzzers(TARGET graphjit-formats)
