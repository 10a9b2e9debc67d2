// Reads a language model into the graph IR.

#ifndef LIMBER_COMPILER_FRONTEND_CHECKPOINTS_IMPORTER_H_
#define LIMBER_COMPILER_FRONTEND_CHECKPOINTS_IMPORTER_H_

#include <string>

#include "compiler/ir/graph/nodes.h"
#include "limber/compile_options.h"

namespace limber::compiler {

// The program has three functions:
//   create_cache(capacity)        a paged KV cache for so many tokens, or 0 for the default
//   step(tokens, wanted, cache)   runs the tokens of the cache's step, and gives the wanted rows'
//   logits main(tokens)                  the logits after each token of one sequence
Program ImportCheckpoint(const std::string& path, const CompileOptions& options);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_CHECKPOINTS_IMPORTER_H_
