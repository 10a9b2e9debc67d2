// Operators that stand for a call of a builtin, and those that mean nothing on one device.

#include <string>
#include <utility>
#include <vector>

#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

using Kind = Parameter::Kind;

Atom CallPure(Builder& builder, const std::string& builtin, Atoms arguments, Type result) {
  return builder.Call("call_pure_packed", {Atom::String(builtin), Atom::Tuple(std::move(arguments)),
                                           Atom::OfType(std::move(result))});
}

Atom CallForEffect(Builder& builder, const std::string& builtin, Atoms first, const Atoms& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return builder.Call("call_packed", {Atom::String(builtin), Atom::Tuple(std::move(first)),
                                      Atom::OfType(Type::Tuple({}))});
}

Atom CallPrint(Builder& builder, const Atoms& arguments) {
  return CallForEffect(builder, builtin_name::kPrint, {arguments[1]}, arguments[0].fields());
}

// TVM prints the values one by one, but its users write a list of them and then the format.
Atom CallAssert(Builder& builder, const Atoms& arguments) {
  const Type& type = arguments[0].type();
  const bool is_one_bool =
      type.IsTensor() && type.rank <= 0 && (!type.dtype || type.dtype == DType::kBool);
  const bool is_integral = type.Is(Type::Kind::kScalar) && type.dtype && !IsFloat(*type.dtype);
  if (!is_one_bool && !is_integral && !type.Is(Type::Kind::kAny)) {
    Fail("the condition must be one bool, but is ", ToString(type));
  }
  Atoms values = arguments[1].fields();
  Atom format = arguments[2];
  if (format.text().empty() && values.size() == 2 && values[1].Is(Atom::Kind::kString)) {
    format = values[1];
    values.pop_back();
  }
  if (values.size() == 1 && (values[0].Is(Atom::Kind::kTuple) || values[0].IsNone())) {
    values = Atoms(values[0].fields());
  }
  return CallForEffect(builder, builtin_name::kAssertOp, {arguments[0], format}, values);
}

Atom Unique(Builder& builder, const Atoms& arguments) {
  const Atom& tensor = arguments[0];
  const Atom& axis = arguments[5];
  const Expr slices = axis.IsNone() ? Simplify(Product(tensor.shape()))
                                    : tensor.shape()[NormalizeAxis(axis.integer(), tensor.rank())];
  const Type indices = Type::TensorOfRank(DType::kInt64, 1);
  std::vector<Type> results = {
      Type::TensorOfRank(tensor.dtype(), axis.IsNone() ? 1 : tensor.rank())};
  if (arguments[2].boolean()) results.push_back(indices);
  if (arguments[3].boolean()) results.push_back(Type::Tensor(DType::kInt64, {slices}));
  if (arguments[4].boolean()) results.push_back(indices);
  return CallPure(builder, builtin_name::kUnique, arguments,
                  results.size() == 1 ? results[0] : Type::Tuple(results));
}

Atom Nonzero(Builder& builder, const Atoms& arguments) {
  return CallPure(builder, builtin_name::kNonzero, arguments, Type::TensorOfRank(DType::kInt64, 2));
}

// TVM writes an empty tuple for an argument that is left out.
Atom View(Builder& builder, const Atoms& arguments) {
  const auto is_given = [&](int i) {
    return !arguments[i].IsNone() && arguments[i] != Atom::Tuple({});
  };
  Type type = arguments[0].type();
  if (!type.IsTensor()) Fail("expected a tensor, but got ", ToString(type));
  Atoms passed = {arguments[0], Atom(), Atom(), is_given(3) ? arguments[3] : Atom::Scalar(0)};
  if (is_given(1)) {
    const bool is_list = arguments[1].Is(Atom::Kind::kTuple);
    passed[1] = is_list ? Atom::Shape(arguments[1].scalars()) : arguments[1];
    const Type& shape = passed[1].type();
    if (!shape.Is(Type::Kind::kShape)) Fail("expected a shape, but got ", ToString(shape));
    type.rank = shape.rank;
    type.dimensions = shape.dimensions;
  }
  if (is_given(2)) {
    const Atom& dtype = arguments[2];
    type.dtype = dtype.Is(Atom::Kind::kDType) ? dtype.dtype() : ParseDType(dtype.text());
    if (!type.dtype) Fail("expected a dtype, such as \"float32\"");
    passed[2] = Atom::OfDType(*type.dtype);
  }
  return CallPure(builder, builtin_name::kCreateView, std::move(passed), std::move(type));
}

Operator Passing(std::string name, std::string summary, std::vector<Parameter> parameters) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .parameters = std::move(parameters),
          .compose = [](Builder&, const Atoms& arguments) { return arguments[0]; }};
}

}  // namespace

Operators HostOperators() {
  const Parameter format = {"format", Kind::kString, Atom::String("")};
  const Parameter data = {"data", Kind::kValue};
  const Parameter device = {"dst_vdevice", Kind::kValue};
  const auto flag = [](const char* name, bool value) {
    return Parameter{name, Kind::kBool, Atom::Bool(value)};
  };
  return {
      {.name = "print",
       .summary = "Prints a line, with the values in place of each `{}` in the format.",
       .parameters = {{"values", Kind::kRest}, format},
       .compose = CallPrint,
       .has_effect = true},
      {.name = "assert_op",
       .summary = "Fails with a formatted message unless a condition holds.",
       .parameters = {{"condition", Kind::kValue}, {"format_args", Kind::kRest}, format},
       .compose = CallAssert,
       .has_effect = true},
      {.name = "unique",
       .summary = "The distinct elements, or slices along an axis, as in NumPy.",
       .parameters = {TensorParameter("x"), flag("sorted", true), flag("return_index", false),
                      flag("return_inverse", false), flag("return_counts", false),
                      OptionalParameter("axis", Kind::kInteger)},
       .compose = Unique},
      {.name = "nonzero",
       .summary = "The indices of the elements that are not 0, with a row for each axis.",
       .parameters = {TensorParameter("x")},
       .compose = Nonzero},
      {.name = "memory.view",
       .summary = "Part of a tensor's memory, with another shape or dtype.",
       .parameters = {data, OptionalParameter("shape", Kind::kValue),
                      OptionalParameter("dtype", Kind::kValue),
                      OptionalParameter("relative_byte_offset", Kind::kValue)},
       .compose = View},
      Passing("memory.ensure_zero_offset", "Its argument, as no tensor has an offset.", {data}),
      Passing("builtin.stop_lift_params", "Its argument.", {{"x", Kind::kValue}}),
      Passing("to_vdevice", "Its argument, as a module runs on one device.", {data, device}),
      Passing("hint_on_device", "Its argument, as a module runs on one device.",
              {data, device, {"memory_scope", Kind::kString, Atom::String("global")}}),
  };
}

}  // namespace limber::compiler
