// The commands that show, save and change values.
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "limber/elements.h"
#include "tools/common/numpy_files.h"
#include "tools/debugger/commands.h"

namespace limber::debugger {
namespace {

using Kind = Value::Kind;

std::string Trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

std::string Unquoted(const std::string& text) {
  return text.size() > 1 && text.starts_with('"') && text.ends_with('"')
             ? text.substr(1, text.size() - 2)
             : text;
}

void ShowTable(const tools::Rows& rows, const char* if_empty) {
  Print(rows.empty() ? if_empty : tools::TableText(rows, "lll"));
}

}  // namespace

std::string OneLine(const Value& value) {
  if (value.is(Kind::kBool)) return value.integer() != 0 ? "true" : "false";
  if (value.is(Kind::kInt)) return absl::StrCat(value.integer());
  if (value.is(Kind::kFloat)) return absl::StrCat(value.real());
  if (value.is_tensor() && value.rank() == 0)
    return absl::StrFormat("%s (%s)", FormatElements(value), Name(value.dtype()));
  return Debugger::DescribeValue(value);
}

void ShowValue(const std::string& name, const Value& value) {
  Print(name + " = " + OneLine(value) + "\n");
  if ((value.is_tensor() && value.rank() > 0) || value.is_strings())
    Print(FormatElements(value) + "\n");
  for (size_t i = 0; i < value.items().size(); ++i)
    ShowValue(absl::StrCat(name, "[", i, "]"), value.items()[i]);
}

void PrintValue(Shell& shell, const std::string& argument) {
  ShowValue(argument, OrFail(shell.debugger.Evaluate(argument, shell.frame)));
}

void Save(Shell& shell, const std::string& argument) {
  const size_t start = argument.ends_with('"') ? argument.rfind(" \"") : argument.rfind(' ');
  const std::string path = Unquoted(argument.substr(start + 1));
  if (start == std::string::npos || !path.ends_with(".npy")) Fail("usage: save EXPR FILE.npy");
  const Value value = OrFail(shell.debugger.Evaluate(argument.substr(0, start), shell.frame));
  tools::WriteNpy(path, value);
  Print("Wrote " + Describe(value) + " to " + path + ".\n");
}

void Set(Shell& shell, const std::string& argument) {
  const size_t sign = argument.find('=');
  if (sign == std::string::npos) Fail("usage: set EXPR = EXPR|FILE.npy");
  const std::string source = Trimmed(argument.substr(sign + 1));
  const Value value = Unquoted(source).ends_with(".npy")
                          ? tools::ReadNpy(Unquoted(source))
                          : OrFail(shell.debugger.Evaluate(source, shell.frame));
  OrFail(shell.debugger.Assign(Trimmed(argument.substr(0, sign)), value, shell.frame));
}

void InfoVariables(Shell& shell, const std::string&) {
  shell.Frame();
  tools::Rows rows;
  for (const auto& [name, value, note] : shell.debugger.Variables(shell.frame)) {
    rows.push_back(
        {value.ok() ? name + " = " + OneLine(*value) : std::string(value.status().message())});
  }
  ShowTable(rows, "There are no variables yet.\n");
}

void InfoNode(Shell& shell, const std::string& argument) {
  const NodeInfo node = OrFail(shell.debugger.Node(argument, shell.frame));
  const std::string& operation = node.location.operation;
  Print((operation.empty() ? "" : operation + " at ") + LineText(node.location) + "\n",
        Style::kPlace);
  tools::Rows rows;
  for (const auto& [name, description] : node.inputs) rows.push_back({"input", name, description});
  for (const auto& [name, description] : node.outputs)
    rows.push_back({"output", name, description});
  for (const auto& [name, value] : node.attributes) rows.push_back({"attribute", name, value});
  ShowTable(rows, "");
}

void InfoRegisters(Shell& shell, const std::string&) {
  shell.Frame();
  tools::Rows rows;
  for (const auto& [name, value, variable] : shell.debugger.Registers(shell.frame)) {
    if (!value->is(Kind::kNone)) rows.push_back({name, OneLine(*value), variable});
  }
  ShowTable(rows, "Every register is empty.\n");
}

void InfoShapes(Shell& shell, const std::string&) {
  shell.Frame();
  constexpr size_t kLongestShown = 60;  // Longer ones are the memory plan's offsets.
  tools::Rows symbols;
  std::string derived;
  for (const auto& [name, value, origin] : shell.debugger.Shapes(shell.frame)) {
    const std::string text =
        value.ok() ? name + " = " + OneLine(*value) : name + " is not bound yet";
    if (!origin.empty()) symbols.push_back({text, origin});
    if (origin.empty() && value.ok() && name.size() <= kLongestShown) derived += text + "\n";
  }
  ShowTable(symbols, "This function has no symbols.\n");
  Print(derived, Style::kFaint);
}

void InfoMemory(Shell& shell, const std::string&) {
  const MemoryUse use = shell.debugger.Memory();
  Print(tools::TableText({{"frames and temporaries", tools::BytesText(use.frame_bytes)},
                          {"other tensors, from 1 KiB", tools::BytesText(use.storage_bytes)},
                          {"peak of the two", tools::BytesText(use.peak_bytes)},
                          {"limit", tools::BytesText(use.limit_bytes)},
                          {"weights", tools::BytesText(use.weight_bytes)}},
                         "ll"));
}

}  // namespace limber::debugger
