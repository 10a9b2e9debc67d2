// Only a symbol's slot is read. A computed one may not have been filled when a check fails.
#include "vm/run/nodes.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "vm/expression/expression.h"

namespace limber::vm {
namespace {

std::string SizeText(const Dimension& dimension, const Function& function, const int64_t* heap) {
  if (dimension.size) return absl::StrCat(*dimension.size);
  if (dimension.text.empty()) return "?";
  const auto symbol = [&](const std::string& name) -> absl::StatusOr<Value> {
    std::set<int64_t> values;  // Two symbols may have one name.
    for (size_t slot = 0; heap != nullptr && slot < function.heap.size(); ++slot) {
      const HeapSlot& known = function.heap[slot];
      if (known.expression == name && !known.bound_by.empty() && heap[slot] != kUnbound)
        values.insert(heap[slot]);
    }
    if (values.size() != 1) return absl::NotFoundError(name);
    return Value::Int(*values.begin());
  };
  const absl::StatusOr<Expression> formula = ParseExpression(dimension.text);
  const absl::StatusOr<Value> size = formula.ok() ? Evaluate(*formula, symbol) : formula.status();
  return size.ok() ? absl::StrCat(size->integer())
                   : absl::StrReplaceAll(dimension.text, {{"\"", ""}});
}

}  // namespace

std::string DescribeOperand(const ValueType& type, const Function& function, const int64_t* heap) {
  if (!type.dimensions) return ToString(type);
  std::vector<std::string> sizes;
  for (const Dimension& size : *type.dimensions) sizes.push_back(SizeText(size, function, heap));
  const std::string list = absl::StrJoin(sizes, ", ");
  if (type.kind == ValueType::Kind::kShape) return "[" + list + "]";
  return absl::StrCat(type.dtype ? std::string(Name(*type.dtype)) : "tensor", " (", list,
                      sizes.size() == 1 ? ",)" : ")");
}

std::string DescribeInputs(const Node& node, const Function& function, const int64_t* heap) {
  constexpr size_t kMostShown = 12;
  std::vector<std::string> inputs;
  for (const auto& [name, type] : node.inputs) {
    if (inputs.size() == kMostShown) {
      inputs.push_back(absl::StrCat("and ", node.inputs.size() - kMostShown, " more"));
      break;
    }
    inputs.push_back(name + " = " + DescribeOperand(type, function, heap));
  }
  return inputs.empty() ? "" : "\n  with " + absl::StrJoin(inputs, ", ");
}

}  // namespace limber::vm
