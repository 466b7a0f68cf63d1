// The structs of `runtime/abi_library.h` as LLVM constants, whose fields follow the header's, and
// the entries with typed parameters.

#include <graphjit/strings.h>

#include "compiler/aot/Description.h"
#include "compiler/driver/Object.h"
#include "compiler/frontend/TensorImpl.h"
#include "runtime/core/Elements.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/Triple.h"

namespace graphjit::aot {
namespace {

using llvm::ArrayRef;
using llvm::Constant;
using llvm::SmallVector;
using llvm::StringRef;

static_assert(sizeof(gj_value) == 40 && sizeof(gj_function) == 96 && sizeof(gj_library) == 56,
              "a field that is added must be emitted too");

class Emitter {
public:
  explicit Emitter(const Description &library) : library(library) {
    auto functions = listOf(library.functions, &Emitter::describeFunction);
    llvm::GlobalVariable *self = global(fields({
        stamp(),
        text(library.target.cpu),
        text(library.features),
        library.needs.empty() ? null() : text(library.needs),
        functions,
        listOf(library.state, &Emitter::describeValue),
        countOf(library.functions),
        countOf(library.state),
    }));
    self->setName("gj_self");
    self->setLinkage(llvm::GlobalValue::ExternalLinkage);
    for (auto [index, function] : llvm::enumerate(library.functions))
      defineTypedEntry(function, static_cast<int32_t>(index));
  }

  llvm::LLVMContext context;
  llvm::Module module{"description", context};

private:
  Constant *null() { return llvm::ConstantPointerNull::get(b.getPtrTy()); }
  Constant *countOf(const auto &list) { return b.getInt32(list.size()); }
  Constant *fields(ArrayRef<Constant *> values) {
    return llvm::ConstantStruct::getAnon(context, values);
  }
  Constant *raw(StringRef bytes) {
    return llvm::ConstantDataArray::getString(context, bytes, /*AddNull=*/false);
  }

  /// Equal values share one, so weights that several entries have are there once.
  llvm::GlobalVariable *global(Constant *value) {
    llvm::GlobalVariable *&made = globals[value];
    if (!made) {
      made = new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                      llvm::GlobalValue::PrivateLinkage, value);
      made->setAlignment(llvm::Align(8));
    }
    return made;
  }

  Constant *text(StringRef bytes) { return global(raw(bytes.str() + '\0')); }

  template <typename T>
  Constant *numbers(const std::vector<T> &values) {
    return global(llvm::ConstantDataArray::get(context, values));
  }

  template <typename T, typename Describe>
  Constant *listOf(const std::vector<T> &items, Describe describe) {
    SmallVector<Constant *> pointers;
    for (const T &item : items)
      pointers.push_back((this->*describe)(item));
    return global(fields(pointers));
  }

  Constant *stamp() {
    gj_stamp stamp{.version = GJ_ABI_VERSION};
    llvm::copy(release(), stamp.release);
    llvm::copy(library.name, stamp.name);
    constexpr StringRef kOwner("graphjit\0\0\0\0", 12);
    llvm::GlobalVariable *note =
        global(fields({b.getInt32(sizeof "graphjit"), b.getInt32(sizeof stamp), b.getInt32(1),
                       raw(kOwner), raw({reinterpret_cast<const char *>(&stamp), sizeof stamp})}));
    note->setSection(".note.graphjit");
    note->setAlignment(llvm::Align(4));
    return llvm::ConstantExpr::getInBoundsGetElementPtr(
        note->getValueType(), note, ArrayRef<Constant *>{b.getInt32(0), b.getInt32(4)});
  }

  Constant *elements(const Tensor &tensor) {
    if (tensor.dtype() == string) {
      SmallVector<Constant *> handles;
      for (std::string_view bytes : detail::texts(tensor))
        handles.push_back(fields({text(bytes), b.getInt64(bytes.size())}));
      return global(fields(handles));
    }
    const gj_tensor &view = detail::viewOf(tensor);
    llvm::GlobalVariable *weights = global(raw(
        {static_cast<const char *>(view.data), static_cast<size_t>(runtime::byte_count(view))}));
    weights->setAlignment(llvm::Align(64));
    // The linker puts this section first, and so never between code and what that must be near.
    weights->setSection(".lrodata");
    weights->setCodeModel(llvm::CodeModel::Large);
    return weights;
  }

  Constant *describeValue(const Datum &value) {
    return global(fields({text(value.name), numbers(value.shape), countOf(value.shape),
                          b.getInt32(static_cast<gj_dtype>(value.dtype)), b.getInt32(value.role),
                          value.elements.has_value() ? elements(value.elements) : null()}));
  }

  Constant *describeFunction(const Function &function) {
    llvm::Type *pointer = b.getPtrTy();
    return global(fields({
        text(function.name),
        declare(function.entry, {pointer, pointer, pointer}),
        listOf(function.inputs, &Emitter::describeValue),
        listOf(function.results, &Emitter::describeValue),
        listOf(function.sizes, &Emitter::text),
        numbers(function.captures),
        numbers(function.assigned),
        numbers(function.fed),
        countOf(function.inputs),
        countOf(function.results),
        countOf(function.sizes),
        countOf(function.captures),
        countOf(function.assigned),
        countOf(function.fed),
        b.getInt32(function.hasEffects),
    }));
  }

  /// A function that returns a status.
  llvm::Function *declare(StringRef name, ArrayRef<llvm::Type *> parameters) {
    auto *type = llvm::FunctionType::get(b.getInt32Ty(), parameters, /*isVarArg=*/false);
    return llvm::cast<llvm::Function>(module.getOrInsertFunction(name, type).getCallee());
  }

  llvm::Type *parameterFor(const Datum &input) {
    if (!input.shape.empty())
      return b.getPtrTy();
    return input.dtype == float32   ? b.getFloatTy()
           : input.dtype == float64 ? b.getDoubleTy()
                                    : b.getIntNTy(8 * itemsize(input.dtype));
  }

  /// Has the parameters that `writeHeader` declares, and leaves all work to `gj_self_call`.
  void defineTypedEntry(const Function &function, int32_t index) {
    llvm::Type *pointer = b.getPtrTy();
    SmallVector<llvm::Type *> parameters{pointer};
    parameters.append(function.sizes.size(), b.getInt64Ty());
    for (const Datum &input : function.inputs)
      parameters.push_back(parameterFor(input));
    for (const Datum &result : function.results)
      parameters.append(result.isDynamic() ? 2 : 1, pointer);

    llvm::Function *typed = declare(function.symbol, parameters);
    typed->setUWTableKind(llvm::UWTableKind::Async);
    b.SetInsertPoint(llvm::BasicBlock::Create(context, "", typed));
    llvm::Value *words = b.CreateAlloca(b.getInt64Ty(), b.getInt32(parameters.size()));
    llvm::cast<llvm::AllocaInst>(words)->setAlignment(llvm::Align(8));
    for (llvm::Argument &argument : llvm::drop_begin(typed->args()))
      b.CreateStore(&argument,
                    b.CreateConstGEP1_32(b.getInt64Ty(), words, argument.getArgNo() - 1));
    b.CreateRet(b.CreateCall(declare("gj_self_call", {pointer, b.getInt32Ty(), pointer}),
                             {typed->getArg(0), b.getInt32(index), words}));
  }

  const Description &library;
  llvm::IRBuilder<> b{context};
  llvm::DenseMap<Constant *, llvm::GlobalVariable *> globals;
};

} // namespace

std::string emitDescription(const Description &library) {
  Emitter emitter(library);
  // This code runs before the processor has been checked.
  bool isX86 = llvm::Triple(library.target.triple).isX86();
  auto object = mlir::graph::emitObject(emitter.module,
                                        *mlir::graph::Target::named(isX86 ? "x86-64" : "generic"));
  if (!object.ok())
    throw Error(std::string(object.status().message()));
  return (*object)->getBuffer().str();
}

} // namespace graphjit::aot
