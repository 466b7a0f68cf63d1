graphjit_runtime_part(capi USES absl::statusor ${CMAKE_DL_LIBS})
target_compile_definitions(graphjit-capi PRIVATE GRAPHJIT_VERSION="${PROJECT_VERSION}")
