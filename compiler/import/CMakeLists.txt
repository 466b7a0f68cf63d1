graphjit_layer(import HEADERS frontend USES graphjit-frontend)
target_include_directories(graphjit-import SYSTEM PRIVATE ${GRAPHJIT_PROTOZERO})
graphjit_guide_fuzzers(TARGET graphjit-import)
