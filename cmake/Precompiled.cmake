# Sets of precompiled headers. Parsing them anew for each file would be most of the build, and of
# clang-tidy's time. A target sees the headers of MLIR and LLVM only through a set that has them.

function(graphjit_use_headers target set)
  target_link_libraries(${target} PRIVATE graphjit-${set}-headers)
  target_precompile_headers(${target} REUSE_FROM graphjit-${set}-precompiled)
endfunction()

# CMake precompiles headers only for a target with a source.
file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")

# graphjit_header_set(<set> [SYSTEM <folder>...] [OWN <folder>...] HEADERS <header>...)
function(graphjit_header_set set)
  cmake_parse_arguments(set "" "" "SYSTEM;OWN;HEADERS" ${ARGN})
  add_library(graphjit-${set}-headers INTERFACE)
  target_include_directories(graphjit-${set}-headers SYSTEM INTERFACE ${set_SYSTEM})
  target_include_directories(graphjit-${set}-headers INTERFACE ${set_OWN})
  target_compile_options(graphjit-${set}-headers INTERFACE "SHELL:-Xclang -fno-pch-timestamp")
  add_library(graphjit-${set}-precompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
  target_link_libraries(graphjit-${set}-precompiled PRIVATE graphjit-${set}-headers)
  target_precompile_headers(graphjit-${set}-precompiled PRIVATE ${set_HEADERS})
endfunction()

set(standard <absl/container/inlined_vector.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
             <algorithm> <chrono> <condition_variable> <deque> <functional> <map> <mutex> <thread>)
graphjit_header_set(runtime HEADERS ${standard})
set_target_properties(graphjit-runtime-precompiled PROPERTIES CXX_VISIBILITY_PRESET default)

# The build folder has what TableGen writes.
set(folders ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})
set(mlir
    <llvm/ADT/TypeSwitch.h>
    <llvm/Support/FormatVariadic.h>
    <mlir/Dialect/Func/IR/FuncOps.h>
    <mlir/IR/IRMapping.h>
    <mlir/IR/Matchers.h>
    <mlir/IR/PatternMatch.h>
    <mlir/Interfaces/LoopLikeInterface.h>
    <mlir/Interfaces/ViewLikeInterface.h>)
graphjit_header_set(mlir SYSTEM ${folders} HEADERS ${mlir})
graphjit_header_set(dialect SYSTEM ${folders} OWN ${PROJECT_SOURCE_DIR} HEADERS ${mlir}
                    <dialect/Ops.h> <mlir/Dialect/LLVMIR/LLVMDialect.h> <mlir/Pass/Pass.h>
                    <mlir/Pass/PassManager.h> <mlir/Transforms/RegionUtils.h>)
foreach(set mlir dialect)
  target_compile_options(graphjit-${set}-headers INTERFACE ${checks_in_passes})
endforeach()
# More of the public API would join the overloads of the primitives with the same names.
graphjit_header_set(frontend SYSTEM ${folders}
                    OWN ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/compiler/include
                    HEADERS ${mlir} ${standard} <dialect/Ops.h> <graphjit/tensor.h> <sstream>)
add_dependencies(graphjit-dialect-precompiled graphjit-dialect)
add_dependencies(graphjit-frontend-precompiled graphjit-dialect)
