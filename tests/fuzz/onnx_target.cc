// Fuzzes the ONNX importer, and through it the converters and the type rules.

#include "compiler/frontend/onnx/importer.h"
#include "compiler/ir/graph/printer.h"
#include "compiler/ir/graph/verifier.h"
#include "tests/fuzz/targets.h"

namespace limber::fuzz {

Fault FuzzOnnx(std::string_view bytes) {
  compiler::Program program;
  try {
    program = compiler::ImportOnnx(bytes, {}, {}).program;
  } catch (const compiler::CompileError&) {
    return std::nullopt;
  }
  try {
    compiler::Verify(program);
    compiler::Print(program);
  } catch (const compiler::CompileError& error) {
    return error.what();
  }
  return std::nullopt;
}

}  // namespace limber::fuzz
