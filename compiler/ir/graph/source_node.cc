// Sorts a call's arguments into inputs and attributes.

#include "compiler/ir/graph/source_node.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_join.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/graph/traverse.h"
#include "limber/elements.h"

namespace limber::compiler {
namespace {

constexpr size_t kMostItemsShown = 16;

std::string AttributeText(const Atom& value) {
  if (value.IsConstant()) {
    const Value& tensor = value.tensor();
    return tensor.element_count() <= kMostItemsShown ? FormatElements(tensor) : Describe(tensor);
  }
  if (value.Is(Atom::Kind::kDType)) return std::string(Name(value.dtype()));
  if (value.Is(Atom::Kind::kType)) return ToString(value.type());
  if (value.Is(Atom::Kind::kScalar))
    return value.scalar().Is(ExprKind::kReal) ? absl::StrCat(value.real())
                                              : ToString(value.scalar());
  if (!value.Is(Atom::Kind::kTuple)) return value.IsNone() ? "None" : value.text();
  std::vector<std::string> items;
  const std::span fields(value.fields());
  for (const Atom& item : fields.first(std::min(fields.size(), kMostItemsShown)))
    items.push_back(AttributeText(item));
  if (fields.size() > items.size()) items.emplace_back("...");
  return "[" + absl::StrJoin(items, ", ") + "]";
}

}  // namespace

SourceNode SourceNode::OfCall(const Operator& op, const Atoms& arguments,
                              const AtomMap<std::string>& names) {
  SourceNode node;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& parameter = op.parameters[i].name;
    const size_t before = node.inputs.size();
    VisitLeaves(arguments[i], [&](const Atom& leaf) {
      if (!leaf.IsVariable() && !leaf.IsConstant() && !leaf.Is(Atom::Kind::kShape)) return;
      const std::string& name = names.contains(leaf) ? names.at(leaf) : leaf.text();
      node.inputs.push_back({!name.empty()       ? name
                             : leaf.IsConstant() ? "a constant"
                                                 : parameter,
                             leaf.type()});
    });
    if (node.inputs.size() == before && !arguments[i].IsNone())
      node.AddAttribute(parameter, arguments[i]);
  }
  return node;
}

void SourceNode::AddAttribute(const std::string& name, const Atom& value) {
  attributes.emplace(name, AttributeText(value));
}

}  // namespace limber::compiler
