// Compiles single elementwise ops for a processor, and runs them on elements given as their bits.

#pragma once

#include "compiler/codegen/common/Elementwise.h"
#include "compiler/driver/Executable.h"
#include "compiler/driver/NativeCode.h"
#include "compiler/driver/Object.h"
#include "dialect/Builder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Object/ObjectFile.h"

#include <gtest/gtest.h>

#include <cstring>

namespace mlir::graph::testing {

using Column = std::vector<uint64_t>;

inline APFloat floatOf(Type element, uint64_t bits) {
  return {cast<FloatType>(element).getFloatSemantics(),
          APInt(element.getIntOrFloatBitWidth(), bits)};
}

/// Equal bits, or two NaNs.
inline bool identical(Type element, uint64_t x, uint64_t y) {
  return x == y || (isFloat(element) && floatOf(element, x).isNaN() && floatOf(element, y).isNaN());
}

/// The host, and those baselines that it can run.
inline std::vector<std::string> runnableProcessors() {
  std::vector<std::string> names{"host"};
  Target host = *Target::named("host");
  if (StringRef(host.features).contains("+avx2") && host.hasFma)
    names.emplace_back("x86-64-v3");
  if (StringRef(host.triple).starts_with("x86_64"))
    names.emplace_back("x86-64");
  return names;
}

class ElementwiseKernels {
public:
  using Build = function_ref<Value(Builder &, ValueRange)>;

  ElementwiseKernels(MLIRContext &context, StringRef processor)
      : target(*Target::named(processor)), b(UnknownLoc::get(&context), &context),
        module(ModuleOp::create(b.getLoc())) {}

  /// Adds the op that `build` makes of operands with these element types, once for each number of
  /// lanes, and gives its index.
  size_t add(ArrayRef<Type> elements, ArrayRef<int64_t> laneCounts, Build build) {
    Block graph;
    for (Type element : elements)
      graph.addArgument(RankedTensorType::get({}, element), b.getLoc());
    b.setInsertionPointToEnd(&graph);
    Operation *op = build(b, graph.getArguments()).getDefiningOp();
    kernels.push_back(
        {llvm::to_vector(elements), elementOf(op->getResult(0)), llvm::to_vector(laneCounts)});
    for (int64_t lanes : laneCounts)
      emit(op, lanes);
    return kernels.size() - 1;
  }

  void compile() {
    ASSERT_TRUE(succeeded(verify(*module)));
    auto compiled = NativeCode::compile(*module, target);
    ASSERT_TRUE(compiled.ok()) << compiled.status();
    code = std::move(*compiled);
  }

  /// What the code would need from a library. The processor need not be one that can be run here.
  std::vector<std::string> undefinedSymbols() {
    std::unique_ptr<llvm::MemoryBuffer> code = emitObject(*module, target).value();
    auto object = llvm::cantFail(llvm::object::ObjectFile::createObjectFile(*code));
    std::vector<std::string> names;
    for (llvm::object::SymbolRef entry : object->symbols())
      if (llvm::cantFail(entry.getFlags()) & llvm::object::SymbolRef::SF_Undefined)
        names.push_back(llvm::cantFail(entry.getName()).str());
    return names;
  }

  /// The test fails unless every number of lanes gives the same results.
  Column run(size_t index, ArrayRef<Column> operands) const {
    const Kernel &kernel = kernels[index];
    Column first = run(index, kernel.laneCounts.front(), operands);
    for (int64_t lanes : ArrayRef(kernel.laneCounts).drop_front()) {
      Column other = run(index, lanes, operands);
      auto same = [&](uint64_t x, uint64_t y) { return identical(kernel.result, x, y); };
      auto [x, y] = std::ranges::mismatch(first, other, same);
      if (x != first.end())
        ADD_FAILURE() << lanes << " lanes give " << std::hex << *y << " and not " << *x << " for "
                      << operands[0][x - first.begin()];
    }
    return first;
  }

private:
  struct Kernel {
    SmallVector<Type> operands;
    Type result;
    SmallVector<int64_t> laneCounts;
  };

  static std::string symbol(size_t index, int64_t lanes) {
    return "kernel" + std::to_string(index) + "x" + std::to_string(lanes);
  }

  /// A function of four pointers: to the result, and to each operand of `op`, constant or not.
  void emit(Operation *op, int64_t lanes) {
    auto widen = [&](Type element) -> Type {
      return lanes == 1 ? memoryType(element) : VectorType::get(lanes, memoryType(element));
    };
    SmallVector<Type> pointers(4, b.getType<LLVM::LLVMPointerType>());
    b.setInsertionPointToEnd(module->getBody());
    auto function = LLVM::LLVMFuncOp::create(
        b, symbol(kernels.size() - 1, lanes),
        LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), pointers));
    b.setInsertionPointToStart(function.addEntryBlock(b));
    SmallVector<Value> operands;
    for (auto [index, element] : llvm::enumerate(kernels.back().operands)) {
      Value stored = LLVM::LoadOp::create(b, widen(element), function.getArgument(index + 1), 1);
      operands.push_back(fromMemory(b, target, stored, element));
    }
    Value result = emitElementwise(b, target, op, operands);
    LLVM::StoreOp::create(b, toMemory(b, target, result, kernels.back().result),
                          function.getArgument(0), 1);
    LLVM::ReturnOp::create(b, ValueRange());
  }

  Column run(size_t index, int64_t lanes, ArrayRef<Column> operands) const {
    const Kernel &kernel = kernels[index];
    size_t count = operands[0].size();
    // The result, then the operands.
    std::array<size_t, 4> widths{static_cast<size_t>(byteWidth(kernel.result))};
    std::array<std::vector<char>, 4> buffers;
    buffers[0].resize((count + lanes) * widths[0]);
    for (size_t k = 1; k <= operands.size(); ++k) {
      size_t width = widths[k] = byteWidth(kernel.operands[k - 1]);
      buffers[k].resize((count + lanes) * width);
      for (size_t i = 0; i < count; ++i)
        std::memcpy(&buffers[k][i * width], &operands[k - 1][i], width);
    }
    auto *function = code->function<void(char *, char *, char *, char *)>(symbol(index, lanes));
    for (size_t i = 0; i < count; i += lanes) {
      auto at = [&](size_t k) { return buffers[k].data() + i * widths[k]; };
      function(at(0), at(1), at(2), at(3));
    }
    Column result(count);
    for (size_t i = 0; i < count; ++i)
      std::memcpy(&result[i], &buffers[0][i * widths[0]], widths[0]);
    return result;
  }

  Target target;
  Builder b;
  OwningOpRef<ModuleOp> module;
  std::vector<Kernel> kernels;
  std::unique_ptr<NativeCode> code;
};

} // namespace mlir::graph::testing
