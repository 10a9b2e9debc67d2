// A generated kernel's buffers and symbols.

#include "compiler/passes/common/kernel_signature.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/loop/traverse.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler {
namespace {

std::optional<Expr> OnlyElement(const Atom& tensor) {
  if (!tensor.IsConstant() || tensor.tensor().element_count() != 1) return std::nullopt;
  const DType dtype = tensor.dtype();
  const void* data = tensor.tensor().data();
  return IsFloat(dtype) ? Real(dtype, LoadReal(dtype, data, 0))
                        : Integer(dtype, LoadInteger(dtype, data, 0));
}

}  // namespace

KernelSignature::KernelSignature(const std::vector<Binding>& bindings) {
  for (const Binding& binding : bindings) {
    CopySymbols(binding.variable.type());
    for (const Atom& argument : binding.arguments) CopySymbols(argument.type());
  }
  result_ = BufferFor(bindings.back().variable, "result");
}

Expr KernelSignature::Read(const Atom& tensor, const Exprs& index) {
  if (std::optional<Expr> literal = OnlyElement(tensor)) {
    // An index that may fail must still be evaluated.
    const auto is_checked = [](const Expr& i) { return Contains(i, ExprKind::kCheckedIndex); };
    if (std::ranges::none_of(index, is_checked)) return *literal;
  }
  Buffer& buffer = inputs_[tensor];
  if (buffer == nullptr) {
    buffer = BufferFor(tensor, absl::StrCat("input", call_.inputs.size()));
    call_.inputs.push_back(tensor);
    call_.kernel.parameters.emplace_back(buffer);
  }
  return Load(buffer, index);
}

KernelCall KernelSignature::Finish(Body body) {
  call_.kernel.body = std::move(body);
  call_.kernel.parameters.emplace_back(result_);
  ExprSet used;
  const auto note = [&](const Expr& expr) {
    for (const Expr& variable : FreeVariables(expr)) used.insert(variable);
  };
  VisitExprs(call_.kernel.body, note);
  for (const KernelParameter& parameter : call_.kernel.parameters) {
    std::ranges::for_each(std::get<Buffer>(parameter)->shape, note);
  }
  for (const Expr& symbol : symbols_) {
    if (!used.contains(copies_.at(symbol))) continue;
    call_.symbols.push_back(symbol);
    call_.kernel.parameters.emplace_back(copies_.at(symbol));
  }
  return std::move(call_);
}

void KernelSignature::CopySymbols(const Type& type) {
  VisitDimensions(type, [&](const Expr& dimension) {
    for (const Expr& symbol : FreeVariables(dimension)) {
      if (copies_.contains(symbol)) continue;
      symbols_.push_back(symbol);
      copies_.emplace(
          symbol, symbol->is_size ? Symbol(symbol->text) : Variable(symbol->text, symbol->dtype));
    }
  });
}

Buffer KernelSignature::BufferFor(const Atom& tensor, std::string name) const {
  Exprs shape;
  for (const Expr& size : tensor.shape()) shape.push_back(Inside(size));
  return MakeBuffer(std::move(name), tensor.dtype(), std::move(shape));
}

}  // namespace limber::compiler
