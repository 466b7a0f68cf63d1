graphjit_layer(frontend HEADERS frontend USES graphjit-driver)
target_include_directories(graphjit-frontend PUBLIC ${PROJECT_SOURCE_DIR}/compiler/include)
set_property(SOURCE store/SavedProgram.cpp PROPERTY
             COMPILE_DEFINITIONS GRAPHJIT_VERSION="${PROJECT_VERSION}")
file(GLOB readers CONFIGURE_DEPENDS store/*.cpp)
graphjit_guide_fuzzers(SOURCE ${readers})
