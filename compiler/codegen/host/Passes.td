include "passes/Base.td"

def ToLLVMPass : Graph_Pass<"to-llvm", "::mlir::ModuleOp"> {
  let summary = "Turns a planned function into the LLVM dialect";
  let description = [{
    The function becomes a `gj_entry` of the same name. Its loops and branches become native ones,
    around vector code for the chosen processor. Kernels that are worth sharing among threads become
    functions of their own. Those of ops on a GPU go in a `gpu.module`, and the entry launches them.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
  let options = [
    Option<"cpu", "cpu", "std::string", [{"host"}], "The processor to generate code for">,
    Option<"fastMath", "fast-math", "bool", "false", "Let float arithmetic use FMA and reciprocals">,
    Option<"profile", "profile", "bool", "false",
           "Call the function that `gj.probe` points to around each kernel, loop and branch">,
    Option<"partOps", "part-ops", "unsigned", "4000",
           "Cut a much longer function into parts of about so many ops; 0 cuts none">,
  ];
}
