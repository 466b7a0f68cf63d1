graphjit_layer(codegen HEADERS dialect
  USES graphjit-passes MLIRLLVMDialect MLIRNVVMDialect MLIRNVVMToLLVMIRTranslation
  LLVM TargetParser)
graphjit_tablegen(graphjit-codegen host/Passes.td "-gen-pass-decls -name Codegen"
  host/Passes.h.inc)
