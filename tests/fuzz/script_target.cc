// Fuzzes the script parser, and through it the type rules, the verifiers and the printers.

#include "compiler/diagnostic.h"
#include "compiler/frontend/script/parser.h"
#include "compiler/ir/graph/printer.h"
#include "compiler/ir/graph/verifier.h"
#include "tests/fuzz/targets.h"

namespace limber::fuzz {
namespace {

std::string Reprint(std::string_view text) {
  const compiler::Program program = compiler::ParseScript(text);
  compiler::Verify(program);
  return compiler::Print(program);
}

}  // namespace

Fault FuzzScript(std::string_view bytes) {
  std::string printed;
  try {
    printed = Reprint(bytes);
  } catch (const compiler::CompileError& error) {
    compiler::Diagnose(error, "input", bytes);
    return std::nullopt;
  }
  try {
    const std::string again = Reprint(printed);
    if (again == printed) return std::nullopt;
    return absl::StrCat("This text:\n", printed, "\nparses back as:\n", again);
  } catch (const compiler::CompileError& error) {
    return absl::StrCat(printed, "\n", compiler::Diagnose(error, "printed", printed));
  }
}

}  // namespace limber::fuzz
