graphjit_layer(import HEADERS frontend USES graphjit-frontend)
target_include_directories(graphjit-import SYSTEM PRIVATE ${GRAPHJIT_PROTOZERO})
# Rules run once for each node, and spend their time in the front end.
graphjit_optimize(graphjit-import -O0)
graphjit_guide_fuzzers(TARGET graphjit-import)
