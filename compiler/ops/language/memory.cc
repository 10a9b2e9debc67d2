// Explicit allocation, and the unchecked operators in which the last passes say where kernels'
// operands lie.

#include <string>
#include <utility>

#include "compiler/ir/graph/builder.h"
#include "compiler/ops/families.h"
#include "compiler/ops/language/kernel_call.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

void RequireDevice(const Atom& device) {
  if (device.integer() != 0 && device.integer() != -1) {
    Fail("there is no device ", device.integer(), "; the module's is 0, and the host is -1");
  }
}

Type InferTensor(Builder& builder, const Atom& shape, const Atom& dtype, const Atom& device) {
  RequireDevice(device);
  RequireValidShape(builder, shape.shape());
  return Type::Tensor(dtype.dtype(), shape.shape());
}

Type InferNothing(Builder&, const Atoms&) { return Type::Tuple({}); }

// The bytecode releases each value after its true last use. So these are only hints, and a wrong
// one does no harm.
Operator Kill(std::string name, std::string parameter) {
  return {.name = std::move(name),
          .summary = "Marks the last use of a value.",
          .parameters = {{std::move(parameter), Kind::kValue}},
          .infer = InferNothing,
          .compose = [](Builder&, const Atoms&) { return Atom::Tuple({}); }};
}

// Unlike memory.alloc_storage, this counts in elements.
Atom AllocateElements(Builder& builder, const Atoms& arguments) {
  const Expr bytes = Simplify(Product(arguments[0].shape()) * ByteSize(arguments[2].dtype()));
  return builder.Call("memory.alloc_storage", {Atom::Shape({bytes}), arguments[1], arguments[3],
                                               Atom::OfDType(DType::kUInt8)});
}

}  // namespace

// An allocation has an effect in that two equal ones must stay two.
Operators MemoryOperators() {
  const Atom device = Atom::Scalar(0);
  const std::vector<Parameter> in_storage = {{"storage", Kind::kValue},
                                             {"offset", Kind::kScalar},
                                             {"shape", Kind::kShape},
                                             {"dtype", Kind::kDType},
                                             {"runtime_device_ind", Kind::kInteger, device}};
  return {
      {.name = "builtin.alloc_tensor",
       .summary = "A tensor of zeros, whose place the memory plan chooses.",
       .parameters = {{"shape", Kind::kShape},
                      {"dtype", Kind::kDType},
                      {"runtime_device_index", Kind::kInteger, device},
                      {"storage_scope", Kind::kString, Atom::String("global")}},
       .infer =
           [](Builder& builder, const Atoms& arguments) {
             return InferTensor(builder, arguments[0], arguments[1], arguments[2]);
           },
       .has_effect = true},
      {.name = "memory.alloc_storage",
       .summary = "Storage of `size` bytes, which start as zeros.",
       .parameters = {{"size", Kind::kShape},
                      {"virtual_device_index", Kind::kInteger},
                      {"storage_scope", Kind::kString},
                      {"dtype", Kind::kDType}},
       .infer =
           [](Builder&, const Atoms& arguments) {
             RequireDevice(arguments[1]);
             return Type();
           },
       .has_effect = true},
      {.name = "memory.alloc_tensor",
       .summary = "A tensor at a byte offset in storage.",
       .parameters = in_storage,
       .infer =
           [](Builder& builder, const Atoms& arguments) {
             return InferTensor(builder, arguments[2], arguments[3], arguments[4]);
           },
       .has_effect = true},
      {.name = "vm.alloc_storage",
       .summary = "Storage for `shape` elements of `dtype`, which start as zeros.",
       .parameters = {{"shape", Kind::kShape},
                      {"runtime_device_index", Kind::kInteger},
                      {"dtype", Kind::kDType},
                      {"storage_scope", Kind::kString, Atom::String("global")}},
       .compose = AllocateElements,
       .has_effect = true},
      {.name = "vm.alloc_tensor",
       .summary = "The same as memory.alloc_tensor.",
       .parameters = in_storage,
       .compose =
           [](Builder& builder, const Atoms& arguments) {
             return builder.Call("memory.alloc_tensor", arguments);
           },
       .has_effect = true},
      Kill("vm.kill_object", "obj"),
      Kill("memory.kill_tensor", "tensor"),
      Kill("memory.kill_storage", "storage"),
      {.name = "vm.address",
       .summary = "A tensor that exists only as a kernel's operand, and costs no instruction.",
       .parameters = {{"base", Kind::kValue}, {"offset", Kind::kValue}, {"ty", Kind::kType}},
       .infer = [](Builder&, const Atoms& arguments) { return arguments[2].type(); },
       .is_lowered = true},
      {.name = "vm.heap_slot",
       .summary = "A scalar that a kernel call reads from the frame's shape heap.",
       .parameters = {{"index", Kind::kInteger}},
       .infer = [](Builder&, const Atoms&) { return Type::Scalar(DType::kInt64); },
       .is_lowered = true},
      {.name = "vm.describe_heap",
       .summary = "For each slot of the shape heap, its expression, what bound it, and "
                  "float64 if it holds one.",
       .parameters = {{"slots", Kind::kRest}},
       .infer = InferNothing,
       .has_effect = true,
       .is_lowered = true},
      {.name = "vm.call_kernel",
       .summary = "Calls a prim function on operands that have been checked already.",
       .parameters = {{"kernel", Kind::kValue}, {"operands", Kind::kRest}},
       .infer = InferNothing,
       .has_effect = true,
       .is_lowered = true},
  };
}

}  // namespace limber::compiler
