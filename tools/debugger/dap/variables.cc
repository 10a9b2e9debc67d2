// A tensor unfolds one axis at a time.
#include "tools/debugger/dap/variables.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "limber/elements.h"
#include "tools/debugger/commands.h"

namespace limber::debugger::dap {
namespace {

constexpr int64_t kMostChildren = 10'000;

json Leaf(const std::string& name, const std::string& text) {
  return {{"name", name}, {"value", text}, {"variablesReference", 0}};
}

bool IsArray(const Value& value) { return value.is_tensor() || value.is_strings(); }

Value ChildOf(const Value& value, int64_t index) {
  if (!IsArray(value)) return value.items()[index];
  return value.Part(value.shape().subspan(1), index * (value.element_count() / value.shape()[0]));
}

}  // namespace

int64_t Variables::Add(Parent parent) {
  parents_.push_back(std::move(parent));
  return std::ssize(parents_);
}

json Variables::Describe(const std::string& name, const std::string& expression,
                         const Value& value) {
  const bool is_element = IsArray(value) && value.rank() == 0;
  json described = Leaf(name, is_element ? FormatElements(value) : OneLine(value));
  described["type"] = value.is_tensor() ? Name(value.dtype()) : Name(value.kind());
  described["evaluateName"] = expression;
  const int64_t count = !IsArray(value) ? std::ssize(value.items())
                        : is_element    ? 0
                                        : value.shape()[0];
  if (count == 0) return described;
  described["indexedVariables"] = count;
  described["variablesReference"] =
      Add({count, [=, this](int64_t index) {
             const std::string subscript = absl::StrCat("[", index, "]");
             return Describe(subscript, expression + subscript, ChildOf(value, index));
           }});
  return described;
}

Variables::Parent Variables::Listed(std::vector<NamedValue> values) {
  const int64_t count = std::ssize(values);
  return {count, [this, values = std::move(values)](int64_t index) {
            const auto& [name, value, note] = values[index];
            if (!value.ok()) return Leaf(name, std::string(value.status().message()));
            json described = Describe(name, '"' + name + '"', *value);
            if (!note.empty())
              described["value"] = described["value"].get<std::string>() + " (" + note + ")";
            return described;
          }};
}

Variables::Parent Variables::OperandsAt(int frame) {
  const NodeInfo node = debugger_.Node("", frame).value_or(NodeInfo());
  std::vector<json> items;
  for (const auto& [name, description] : node.inputs) {
    const absl::StatusOr<Value> value = debugger_.Evaluate('"' + name + '"', frame);
    items.push_back(value.ok() ? Describe("input " + name, '"' + name + '"', *value)
                               : Leaf("input " + name, description));
  }
  for (const auto& [name, description] : node.outputs)
    items.push_back(Leaf("output " + name, description));
  for (const auto& [name, value] : node.attributes) items.push_back(Leaf(name, value));
  return {std::ssize(items), [items](int64_t index) { return items[index]; }};
}

json Variables::Scope(const char* name, Parent parent) {
  return {{"name", name}, {"expensive", false}, {"variablesReference", Add(std::move(parent))}};
}

json Variables::Scopes(int frame) {
  json scopes = json::array({Scope("Locals", Listed(debugger_.Variables(frame))),
                             Scope("Node", OperandsAt(frame)),
                             Scope("Shape heap", Listed(debugger_.Shapes(frame))),
                             Scope("Registers", Listed(debugger_.Registers(frame)))});
  scopes.front()["presentationHint"] = "locals";
  scopes.back()["presentationHint"] = "registers";
  return scopes;
}

json Variables::Children(int64_t reference, int64_t start, int64_t count) {
  if (reference < 1 || reference > std::ssize(parents_))
    Fail("these variables are from an earlier stop");
  const Parent& parent = parents_[reference - 1];
  const int64_t most = count > 0 ? std::min(count, kMostChildren) : kMostChildren;
  json children = json::array();
  int64_t index = std::max<int64_t>(start, 0);
  for (; index < parent.count && std::ssize(children) < most; ++index)
    children.push_back(parent.child(index));
  if (count <= 0 && index < parent.count)
    children.push_back(Leaf("...", absl::StrCat(parent.count - index, " more")));
  return children;
}

}  // namespace limber::debugger::dap
