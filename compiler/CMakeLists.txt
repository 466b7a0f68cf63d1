find_package(absl REQUIRED)

add_subdirectory(reference)
add_subdirectory(codegen)
add_subdirectory(driver)
add_subdirectory(frontend)
add_subdirectory(import)
add_subdirectory(aot)

# The compiler and its LLVM live once, here. Only what the public headers declare is exported, and
# the main function of each tool.
file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.cpp)
add_library(graphjit SHARED ${tool_sources})
graphjit_use_headers(graphjit frontend)
set_property(SOURCE ${tool_sources} PROPERTY
             COMPILE_DEFINITIONS GRAPHJIT_VERSION="${PROJECT_VERSION}")
add_library(graphjit::graphjit ALIAS graphjit)
target_include_directories(graphjit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(graphjit PUBLIC cxx_std_20)
target_link_libraries(graphjit PRIVATE graphjit-aot graphjit-import MLIROptLib)
set_property(TARGET graphjit PROPERTY LINK_LIBRARY_OVERRIDE
             WHOLE_ARCHIVE,graphjit-frontend,graphjit-import,graphjit-aot)
graphjit_shared(graphjit ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# driver/Statics.cpp stands in for these.
foreach(name __cxa_atexit __cxa_guard_abort __cxa_guard_acquire __cxa_guard_release
             _ZNK4llvm17ManagedStaticBase21RegisterManagedStaticEPFPvvEPFvS1_E)
  target_link_options(graphjit PRIVATE -Wl,--wrap=${name})
endforeach()
# The compile cache tells one build from another by this.
target_link_options(graphjit PRIVATE -Wl,--build-id=sha1)
