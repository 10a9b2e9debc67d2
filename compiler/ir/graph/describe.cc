// A description keeps each symbolic size as text.

#include "compiler/ir/graph/describe.h"

#include "compiler/ir/arith/printer.h"

namespace limber::compiler {

ValueType DescribeType(const Type& type) {
  ValueType described = {.dtype = type.dtype};
  switch (type.kind) {
    case Type::Kind::kAny:
      return {};
    case Type::Kind::kCallable:
      return {.kind = ValueType::Kind::kFunction};
    case Type::Kind::kScalar:
      return {.kind = ValueType::Kind::kScalar, .dtype = type.dtype};
    case Type::Kind::kTuple:
      described.kind = ValueType::Kind::kTuple;
      for (const Type& field : type.fields) described.items.push_back(DescribeType(field));
      return described;
    case Type::Kind::kTensor:
    case Type::Kind::kShape:
      break;
  }
  described.kind = type.IsTensor() ? ValueType::Kind::kTensor : ValueType::Kind::kShape;
  if (type.rank < 0) return described;
  std::vector<Dimension>& dimensions = described.dimensions.emplace(type.rank);
  for (int axis = 0; type.dimensions && axis < type.rank; ++axis) {
    const Expr& size = (*type.dimensions)[axis];
    dimensions[axis] = {size.AsInteger(), size.AsInteger() ? "" : ToString(size)};
  }
  return described;
}

std::vector<limber::Parameter> DescribeParameters(const Atoms& parameters) {
  std::vector<limber::Parameter> described;
  for (const Atom& parameter : parameters)
    described.push_back({parameter.text(), DescribeType(parameter.type())});
  return described;
}

SourceLocation RuntimeLocation(const Location& location, const std::string& source_name) {
  if (!location.file.empty())
    return {location.file, location.line, 0, location.operation, location.layer};
  if (location.line > 0) return {source_name, location.line, location.column, location.operation};
  return {.source = location.node, .operation = location.operation, .layer = location.layer};
}

}  // namespace limber::compiler
