include(Kit)

find_library(GRAPHJIT_LLD_ELF liblldELF.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(GRAPHJIT_LLD_COMMON liblldCommon.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
graphjit_layer(aot HEADERS frontend USES graphjit-frontend ${GRAPHJIT_LLD_ELF} ${GRAPHJIT_LLD_COMMON}
               LLVM DebugInfoDWARF Demangle DTLTO LTO NVPTXCodeGen Option)
target_compile_definitions(graphjit-aot PRIVATE GRAPHJIT_VERSION="${PROJECT_VERSION}")
graphjit_add_kit(graphjit-aot ${PROJECT_SOURCE_DIR}/runtime/abi_types.h
                 ${CMAKE_CURRENT_SOURCE_DIR}/Header.h.in)

# lld starts every target of LLVM, for bitcode that it is never given here. That would link them
# all, and double the size of the library. The compiler starts those that it uses by itself.
foreach(target IN LISTS LLVM_TARGETS_TO_BUILD)
  set(parts AsmParser)
  if(NOT target MATCHES "^(X86|AArch64|NVPTX)$")
    list(APPEND parts TargetInfo Target TargetMC AsmPrinter)
  endif()
  foreach(part IN LISTS parts)
    target_link_options(graphjit-aot INTERFACE
                        LINKER:--defsym=LLVMInitialize${target}${part}=gj_skip_target)
  endforeach()
endforeach()
