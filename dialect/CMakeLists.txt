graphjit_layer(dialect HEADERS mlir
  USES MLIRIR MLIRDialectUtils MLIRFuncDialect MLIRControlFlowInterfaces MLIRInferTypeOpInterface
       MLIRLoopLikeInterface MLIRSideEffectInterfaces MLIRViewLikeInterface
  LLVM Support)
graphjit_guide_fuzzers(TARGET graphjit-dialect)

graphjit_tablegen(graphjit-dialect Base.td
  -gen-dialect-decls Dialect.h.inc -gen-dialect-defs Dialect.cpp.inc
  -gen-typedef-decls Types.h.inc -gen-typedef-defs Types.cpp.inc
  -gen-enum-decls Enums.h.inc -gen-enum-defs Enums.cpp.inc)
graphjit_tablegen(graphjit-dialect Interfaces.td
  -gen-op-interface-decls Interfaces.h.inc -gen-op-interface-defs Interfaces.cpp.inc)
graphjit_tablegen(graphjit-dialect Ops.td -gen-op-decls Ops.h.inc -gen-op-defs Ops.cpp.inc)
graphjit_tablegen(graphjit-dialect KernelOps.td
  -gen-op-decls KernelOps.h.inc -gen-op-defs KernelOps.cpp.inc)
