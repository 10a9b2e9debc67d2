// copy-in-place: `call_tir_inplace` becomes `call_tir` of a kernel that first copies each reused
// argument to its output. The argument keeps its value, so no later pass has to think about
// mutation, and a caller's input or a weight is never written.

#include <map>
#include <utility>

#include "compiler/ir/graph/traverse.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/passes/common/kernel_from_operators.h"
#include "compiler/passes/passes.h"

namespace limber::compiler {
namespace {

PrimFunc CopyingFirst(const PrimFunc& kernel, size_t input_count,
                      const std::vector<int64_t>& indices) {
  PrimFunc copying = kernel;
  copying.name += "_on_copy";
  copying.body.clear();
  std::vector<KernelParameter>& parameters = copying.parameters;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] < 0) continue;
    const Buffer output = std::get<Buffer>(kernel.parameters[indices[i]]);
    const Buffer input = MakeBuffer(output->name + "_before", output->dtype, output->shape);
    parameters[indices[i]] = input;
    parameters.emplace(parameters.begin() + static_cast<ptrdiff_t>(input_count + i), output);
    const auto [axes, index] = TraverseShape(output->shape);
    Append(copying.body, ToLoops({axes, Load(output, index), Load(input, index)}));
  }
  Append(copying.body, kernel.body);
  return copying;
}

}  // namespace

void CopyInPlace(Program& program) {
  std::map<std::tuple<std::string, size_t, std::vector<int64_t>>, Atom> made;
  RewriteFunctions(program, [&](Builder& builder, const Binding& call) -> std::optional<Atom> {
    if (!call.Is("call_tir_inplace")) return std::nullopt;
    const std::string& name = call.arguments[0].text();
    const size_t input_count = call.arguments[1].fields().size();
    const std::vector<int64_t> indices = call.arguments[2].integers();
    const auto [entry, is_new] = made.try_emplace({name, input_count, indices});
    if (is_new) {
      entry->second =
          program.AddKernel(CopyingFirst(*program.FindKernel(name), input_count, indices));
    }
    return builder.Call("call_tir",
                        {entry->second, call.arguments[1], call.arguments[3], call.arguments[4]},
                        {}, call.variable.text());
  });
}

}  // namespace limber::compiler
