// What the commands share about their MODEL argument.
#ifndef LIMBER_TOOLS_CLI_MODEL_H_
#define LIMBER_TOOLS_CLI_MODEL_H_

#include "limber/module.h"
#include "tools/cli/commands.h"

namespace limber::tools::cli {

// With the weights of --params.
CompileOptions ReadCompileOptions(const Options& options);

// Loads the model if it is a compiled module, and compiles it if not.
Module OpenModel(const Options& options);

// Opens the model and finds the function to call.
EntryPoint OpenFunction(const Options& options);

// Fails if the model is a compiled module. `user` is what needs the source.
void RequireSource(const Options& options, const char* user);

// Fails if writing the output would replace the model or its weights.
void RequireSeparateOutput(const Options& options);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_MODEL_H_
