// `call_tir_inplace`: a kernel call in which some outputs start out as arguments.

#include <algorithm>

#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/families.h"
#include "compiler/ops/language/kernel_call.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

// Output `type` is argument `index`, which nothing else may be.
void RequireReusable(Builder& builder, const Atoms& inputs, const std::vector<int64_t>& indices,
                     int64_t index, const Type& type) {
  if (index < 0 || index >= std::ssize(inputs) || std::ranges::count(indices, index) > 1) {
    Fail("each of inplace_indices must be -1 or a different argument, but one is ", index);
  }
  if (Contradicts(inputs[index].type(), type, builder.analyzer())) {
    Fail("argument ", index, " is ", ToString(inputs[index].type()), ", so it can't become ",
         ToString(type));
  }
}

Type InferInPlaceBuiltin(Builder& builder, const Atoms& arguments) {
  const Atom& callee = arguments[0];
  const PrimFunc* kernel =
      callee.Is(Atom::Kind::kGlobal) ? builder.program().FindKernel(callee.text()) : nullptr;
  if (kernel == nullptr) Fail("the first argument must be a prim_func of this module");
  const Atoms& inputs = arguments[1].fields();
  const std::vector<int64_t> indices = arguments[2].integers();
  const Type& result = arguments[3].type();
  const std::vector<Type> outputs =
      result.Is(Type::Kind::kTuple) ? result.fields : std::vector{result};
  if (indices.size() != outputs.size() || !std::ranges::all_of(outputs, &Type::IsTensor)) {
    Fail("needs one of inplace_indices for each output, and each output must be a tensor");
  }
  std::vector<Type> fresh;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] == -1) {
      fresh.push_back(outputs[i]);
    } else {
      RequireReusable(builder, inputs, indices, indices[i], outputs[i]);
    }
  }
  MatchKernelCall(
      builder, *kernel,
      CallTirOperands({callee, arguments[1], Atom::OfType(Type::Tuple(fresh)), arguments[4]}));
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    const Buffer* buffer = std::get_if<Buffer>(&kernel->parameters[i]);
    if (buffer != nullptr && Writes(kernel->body, *buffer) && std::ranges::count(indices, i) == 0) {
      Fail(kernel->name, " writes ", (*buffer)->name, ", which is not among inplace_indices");
    }
  }
  return result;
}

}  // namespace

Operators InPlaceOperators() {
  const Operator on_copies = {
      .name = "call_tir_inplace",
      .summary =
          "Like call_tir, but output i starts as a copy of argument inplace_indices[i], "
          "unless that is -1.",
      .parameters = {{"gvar", Kind::kValue},
                     {"args", Kind::kTuple},
                     {"inplace_indices", Kind::kIntegers},
                     {"out_ty", Kind::kType, std::nullopt, "out_sinfo"},
                     {"tir_vars", Kind::kValue, Atom()}},
      .infer = InferInPlaceBuiltin};
  Operator on_arguments = on_copies;
  on_arguments.name = "vm.call_tir_owned";
  on_arguments.summary = "The same without the copies, for arguments that nothing else will read.";
  on_arguments.has_effect = on_arguments.is_lowered = true;
  return {on_copies, on_arguments};
}

}  // namespace limber::compiler
