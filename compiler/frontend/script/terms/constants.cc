// `R.const`: a tensor from a number, from nested lists, or from the base64 that the printer writes.

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "compiler/frontend/script/terms/vocabulary.h"
#include "limber/value.h"
#include "vm/base/elements.h"

namespace limber::compiler::script {
namespace {

using Shape = std::vector<int64_t>;

Value NewTensor(DType dtype, const Shape& shape) {
  absl::StatusOr<Value> tensor = Value::NewTensor(dtype, shape);
  if (!tensor.ok()) Fail(tensor.status().message());
  return *std::move(tensor);
}

void Flatten(const Term& term, const Shape& shape, size_t axis, Exprs& elements) {
  const bool is_list = term.As<Sequence>() != nullptr;
  if (is_list != (axis < shape.size()) || (is_list && std::ssize(ToItems(term)) != shape[axis])) {
    Fail("the lists of a constant must have the same length at each depth");
  }
  const Expr* expr = term.As<Expr>();
  if (is_list) {
    for (const Term& item : ToItems(term)) Flatten(item, shape, axis + 1, elements);
  } else if (const double* real = term.As<double>()) {
    elements.push_back(Real(DType::kFloat64, *real));
  } else if (term.IsNumber()) {
    elements.push_back(term.As<bool>() != nullptr ? Boolean(ToBool(term)) : Expr(ToInteger(term)));
  } else if (expr != nullptr && (expr->Is(ExprKind::kInteger) || expr->Is(ExprKind::kReal))) {
    elements.push_back(*expr);
  } else {
    Fail("a constant is made of numbers, but got ", Describe(term));
  }
}

DType DefaultDType(const Exprs& elements) {
  const auto has = [&](auto test) {
    return std::ranges::any_of(elements, [&](const Expr& element) { return test(element->dtype); });
  };
  if (elements.empty() || has(IsFloat)) return DType::kFloat32;
  return has(IsInteger) ? DType::kInt32 : DType::kBool;
}

void StoreElement(const Value& tensor, int64_t index, const Expr& element) {
  const DType dtype = tensor.dtype();
  const bool is_huge = element->dtype == DType::kUInt64 && element->integer < 0;
  const double real = element.Is(ExprKind::kReal) ? element->real
                      : is_huge ? static_cast<double>(static_cast<uint64_t>(element->integer))
                                : static_cast<double>(element->integer);
  if (element.Is(ExprKind::kReal) || (is_huge && IsFloat(dtype))) {
    StoreReal(dtype, tensor.data(), index, real);
  } else {
    StoreInteger(dtype, tensor.data(), index, element->integer);
  }
  if (IsInteger(dtype) && LoadReal(dtype, tensor.data(), index) != real) {
    Fail(std::string(Name(dtype)), " cannot hold ", Describe(Term{element}));
  }
}

Value FromLists(const Term& lists, const Term& dtype) {
  Shape shape;
  for (const Term* inner = &lists; inner->As<Sequence>() != nullptr;
       inner = ToItems(*inner).data()) {
    shape.push_back(std::ssize(ToItems(*inner)));
    if (shape.back() == 0) break;
  }
  Exprs elements;
  Flatten(lists, shape, 0, elements);
  Value tensor = NewTensor(IsNone(dtype) ? DefaultDType(elements) : ToDType(dtype), shape);
  for (int64_t i = 0; i < std::ssize(elements); ++i) StoreElement(tensor, i, elements[i]);
  return tensor;
}

Atom FromBase64(const Term& text, DType dtype, const Term& dimensions) {
  if (text.IsPath("...")) Fail("this module was printed without the data of its constants");
  std::string bytes;
  if (!absl::Base64Unescape(ToText(text), &bytes)) Fail("the constant's data is not base64");
  Shape shape;
  for (const Term& dimension : ToItems(dimensions)) shape.push_back(ToInteger(dimension));
  return ConstantFromBytes(dtype, shape, bytes);
}

}  // namespace

Atom ConstantFromBytes(DType dtype, const Shape& shape, std::string_view bytes) {
  // Borrowed first, so that a wrong shape allocates nothing.
  const absl::StatusOr<Value> borrowed = Value::BorrowTensor(dtype, shape, bytes.data());
  if (!borrowed.ok()) Fail(borrowed.status().message());
  if (borrowed->byte_size() != std::ssize(bytes)) {
    Fail("the ", Describe(*borrowed), " has ", borrowed->byte_size(), " bytes, but the data has ",
         bytes.size());
  }
  Value tensor = NewTensor(dtype, shape);
  std::ranges::transform(bytes, static_cast<char*>(tensor.data()), [&](char byte) {
    return dtype == DType::kBool ? static_cast<char>(byte != 0) : byte;
  });
  return Atom::Constant(std::move(tensor));
}

Atom MakeConstant(const Arguments& arguments) {
  const Terms terms = arguments.Bind({"value", "dtype", "shape", "base64"}, 0);
  if (!IsNone(terms[3])) return FromBase64(terms[3], ToDType(terms[1]), terms[2]);
  if (!IsNone(terms[2])) Fail("R.const takes a shape only with base64 data");
  return Atom::Constant(FromLists(terms[0], terms[1]));
}

}  // namespace limber::compiler::script
