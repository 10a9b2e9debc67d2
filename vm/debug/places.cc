// A name is tried as a function, a node or layer, a kernel and a builtin, in that order.
#include "vm/debug/places.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "limber/suggestions.h"
#include "vm/base/errors.h"
#include "vm/run/operands.h"

namespace limber::vm {
namespace {

using Sites = std::vector<Site>;

bool IsSameLine(const Location& a, const Location& b) {
  return a.line == b.line && a.source == b.source;
}

bool IsSamePlace(const Location& a, const Location& b) {
  return IsSameLine(a, b) && a.column == b.column;
}

bool EndsWithPart(std::string_view whole, char separator, std::string_view part) {
  return whole.ends_with(part) &&
         (whole.size() == part.size() || whole[whole.size() - part.size() - 1] == separator);
}

Sites SitesWhere(const Executable& executable, absl::FunctionRef<bool(const Site&)> holds) {
  Sites sites;
  for (const Function& function : executable.functions) {
    for (int i = 0; i < std::ssize(function.instructions); ++i) {
      if (holds({&function, i})) sites.push_back({&function, i});
    }
  }
  return sites;
}

// Whether the instruction has a location that matches, or is run by a line of Python that does.
bool IsUnder(const Executable& executable, const Instruction& instruction,
             absl::FunctionRef<bool(const Location&)> matches) {
  return matches(instruction.location) ||
         (instruction.node != kNoNode &&
          std::ranges::any_of(executable.nodes[instruction.node].callers, matches));
}

// In a PyTorch model, a line or a layer may cover many others. These are where one is entered.
Sites EntrySites(const Executable& executable, absl::FunctionRef<bool(const Location&)> matches) {
  bool was_under = false;
  return SitesWhere(executable, [&](const Site& site) {
    const Instruction& instruction = site.instruction();
    was_under &= site.index > 0;
    if (instruction.location.layer.empty() || CallsHostKernel(executable, instruction))
      return false;
    const bool is_under = IsUnder(executable, instruction, matches);
    return !std::exchange(was_under, is_under) && is_under;
  });
}

// Where the lines that match start, or if they were fused, the kernels that took them in.
Sites LineSites(const Executable& executable, absl::FunctionRef<bool(const Location&)> matches) {
  Sites sites = EntrySites(executable, matches);
  if (!sites.empty()) return sites;
  sites = SitesWhere(executable, [&](const Site& site) {
    return matches(site.instruction().location) &&
           StartsLine(executable, *site.function, site.index);
  });
  if (!sites.empty()) return sites;
  for (const Function& function : executable.functions) {
    for (const Variable& variable : function.variables) {
      if (variable.absorbed_by != kNever && matches(variable.location))
        sites.push_back({&function, variable.absorbed_by});
    }
  }
  return sites;
}

// A function that loops through closures is compiled as two, which share their place.
Sites FunctionSites(const Executable& executable, const Function& named) {
  Sites sites;
  for (const Function& function : executable.functions) {
    if (&function != &named &&
        (named.location.line == 0 || !IsSamePlace(function.location, named.location)))
      continue;
    int first = 0;
    while (first < std::ssize(function.instructions) && !StartsLine(executable, function, first))
      ++first;
    if (first < std::ssize(function.instructions)) sites.push_back({&function, first});
  }
  return sites.empty() ? Sites{{&named, 0}} : sites;
}

Place AtSites(const Sites& sites) {
  const std::string line = LineText(sites[0].instruction().location);
  return {absl::StrCat(sites[0].function->signature.name, line.empty() ? "" : ", ", line), sites};
}

// The calls of the hand-written kernel whose definition is the last to start by `line`.
Sites KernelSites(const Executable& executable, int line,
                  absl::FunctionRef<bool(const Location&)> is_in_file) {
  int start = 0;
  const auto note = [&](const Location& location) {
    if (is_in_file(location) && location.line <= line) start = std::max(start, location.line);
  };
  for (const Kernel& kernel : executable.kernels) note(kernel.location);
  for (const Function& function : executable.functions) {
    // The line before a function is its decorator.
    note({function.location.source, function.location.line - 1});
  }
  return SitesWhere(executable, [&](const Site& site) {
    const Instruction& call = site.instruction();
    return start > 0 && call.opcode == Opcode::kCallKernel &&
           executable.kernels[call.target].location.line == start;
  });
}

absl::StatusOr<Place> FindLine(const Executable& executable, const std::string& file, int line) {
  const auto is_in_file = [&](const Location& location) {
    return location.line > 0 && (file.empty() || EndsWithPart(location.source, '/', file) ||
                                 EndsWithPart(file, '/', location.source));
  };
  const auto on_line = [&](const Location& location) {
    return location.line == line && is_in_file(location);
  };
  Sites sites = LineSites(executable, on_line);
  if (sites.empty()) sites = KernelSites(executable, line, is_in_file);
  if (!sites.empty()) return AtSites(sites);
  if (LineSites(executable, is_in_file).empty()) {
    return file.empty() ? Invalid("this module has no source lines")
                        : Invalid("this module has no code from %s", file);
  }
  int next = kNever;
  const auto note = [&](const Location& location) {
    if (is_in_file(location) && location.line > line) next = std::min(next, location.line);
  };
  for (const Node& node : executable.nodes) std::ranges::for_each(node.callers, note);
  for (const Site& site : SitesWhere(executable, [&](const Site& site) {
         return StartsLine(executable, *site.function, site.index);
       }))
    note(site.instruction().location);
  if (next == kNever) return Invalid("there is no code on or after line %d", line);
  line = next;
  return AtSites(LineSites(executable, on_line));
}

// "3" or "main+3".
absl::StatusOr<Place> FindInstruction(const Executable& executable, const Function& current,
                                      const std::string& text) {
  const Function* function = &current;
  const size_t sign = text.rfind('+');
  if (sign != std::string::npos) {
    LIMBER_ASSIGN_OR_RETURN(function, FindFunction(executable, text.substr(0, sign)));
  }
  const std::string& name = function->signature.name;
  int index = 0;
  if (!absl::SimpleAtoi(text.substr(sign + 1), &index) || index < 0 ||
      index >= std::ssize(function->instructions)) {
    return Invalid("%s has the instructions *0 to *%d", name, function->instructions.size() - 1);
  }
  return Place{absl::StrCat("*", name, "+", index), {{function, index}}};
}

// `kind` is empty if any will do.
absl::StatusOr<Place> FindNamed(const Executable& executable, const std::string& kind,
                                const std::string& name) {
  const auto allows = [&](const char* other) { return kind.empty() || kind == other; };
  if (const auto function = FindFunction(executable, name); function.ok() && allows("function")) {
    return AtSites(FunctionSites(executable, **function));
  }
  const Sites nodes = LineSites(executable, [&](const Location& location) {
    return (location.line == 0 && location.source == name) || location.layer == name ||
           location.layer.starts_with(name + ".");
  });
  if (!nodes.empty() && allows("node")) return AtSites(nodes);
  for (const auto& [label, wanted] :
       {std::pair("kernel", Callee::Kind::kKernel), std::pair("builtin", Callee::Kind::kBuiltin)}) {
    const Callee::Kind callee_kind = wanted;
    const Sites calls = SitesWhere(executable, [&](const Site& site) {
      const Callee callee = CalleeOf(executable, site.instruction());
      return callee.kind == callee_kind && EndsWithPart(callee.name, '.', name);
    });
    if (calls.empty() || !allows(label)) continue;
    return Place{
        absl::StrCat(label, " ", std::string(CalleeOf(executable, calls[0].instruction()).name)),
        calls};
  }
  for (const Function& function : executable.functions) {
    const auto is_from_node = [&](const Variable& variable) {
      return variable.location.line == 0 && variable.location.source == name;
    };
    if (allows("node") && std::ranges::any_of(function.variables, is_from_node)) {
      return Invalid("node %s has no code: it is a view, or was worked out when compiling", name);
    }
  }
  return Invalid("there is no %s '%s'%s", kind.empty() ? "function, node, kernel or builtin" : kind,
                 name, Suggestion(name, PlaceNames(executable)));
}

}  // namespace

bool CallsHostKernel(const Executable& executable, const Instruction& instruction) {
  return instruction.opcode == Opcode::kCallKernel &&
         executable.kernels[instruction.target].is_host_func;
}

bool StartsLine(const Executable& executable, const Function& function, int index) {
  const std::vector<Instruction>& instructions = function.instructions;
  // A shape_func may run long before the line of its first check.
  const auto is_hoisted = [&](int i) {
    return CallsHostKernel(executable, instructions[i]) &&
           !IsSameLine(instructions[i].location, instructions[i + 1].location);
  };
  const Location& location = instructions[index].location;
  if (location.source.empty() || IsSamePlace(location, function.location) || is_hoisted(index))
    return false;
  int previous = index - 1;
  while (previous >= 0 && is_hoisted(previous)) --previous;
  return previous < 0 || !Info(instructions[previous].opcode).falls_through ||
         !IsSameLine(instructions[previous].location, location) ||
         IsSamePlace(instructions[previous].location, function.location);
}

absl::StatusOr<Place> FindPlace(const Executable& executable, const Function& current,
                                std::string_view text) {
  const std::string whole(text);
  if (text.starts_with('*')) return FindInstruction(executable, current, whole.substr(1));
  for (const std::string kind : {"function", "node", "kernel", "builtin"}) {
    if (text.starts_with(kind + " "))
      return FindNamed(executable, kind, whole.substr(kind.size() + 1));
  }
  absl::StatusOr<Place> named = FindNamed(executable, "", whole);
  const size_t colon = whole.rfind(':');
  int line = 0;
  if (named.ok() || !absl::SimpleAtoi(whole.substr(colon + 1), &line)) return named;
  return FindLine(executable, colon == std::string::npos ? "" : whole.substr(0, colon), line);
}

absl::StatusOr<const Function*> FindFunction(const Executable& executable, std::string_view name) {
  std::vector<std::string> names;
  for (const Function& function : executable.functions) {
    if (function.signature.name == name) return &function;
    names.push_back(function.signature.name);
  }
  for (const Function& function : executable.functions) {
    const auto is_lifted_from = [&](const std::string& outer) {
      return function.signature.name == outer + "_" + std::string(name);
    };
    if (!function.is_public && std::ranges::any_of(names, is_lifted_from)) return &function;
  }
  return Invalid("there is no function '%s'%s", std::string(name), Suggestion(name, names));
}

absl::StatusOr<const Kernel*> FindKernel(const Executable& executable, std::string_view name) {
  for (const Kernel& kernel : executable.kernels) {
    if (kernel.source_name() == name || kernel.name == name) return &kernel;
  }
  return Invalid("there is no kernel '%s'%s", std::string(name),
                 Suggestion(name, KernelNames(executable)));
}

std::vector<std::string> KernelNames(const Executable& executable) {
  std::vector<std::string> names;
  for (const Kernel& kernel : executable.kernels) names.emplace_back(kernel.source_name());
  return names;
}

std::vector<std::string> PlaceNames(const Executable& executable) {
  std::set<std::string> names(executable.builtins.begin(), executable.builtins.end());
  for (const Kernel& kernel : executable.kernels) names.emplace(kernel.source_name());
  for (const Function& function : executable.functions) {
    names.insert(function.signature.name);
    for (const Instruction& instruction : function.instructions) {
      if (instruction.location.line == 0) names.insert(instruction.location.source);
      names.insert(instruction.location.layer);
    }
  }
  names.erase("");
  return {names.begin(), names.end()};
}

}  // namespace limber::vm
