// What the commands share about their MODEL argument.
#ifndef LIMBER_TOOLS_CLI_MODEL_H_
#define LIMBER_TOOLS_CLI_MODEL_H_

#include "limber/module.h"
#include "tools/cli/commands.h"

namespace limber::tools::cli {

// Reads the file of --replay. Its module and function stand in for any that were not given.
void ApplyReplay(Options& options);
// The copy of the kept module's script. Empty if there is none, or another model is to run.
std::string KeptScript(const Options& options);

bool IsModule(const std::string& path);

// With the weights of --params.
CompileOptions ReadCompileOptions(const Options& options);

// Loads the model if it is a compiled module, and compiles it if not.
Module OpenModel(const Options& options);

// Opens the model and finds the function to call.
EntryPoint OpenFunction(const Options& options);

// Fails if the model is a compiled module. `user` is what needs the source.
void RequireSource(const Options& options, const char* user);

// Fails if writing `output` would replace the model, its weights or the replayed request.
void RequireSeparateOutput(const Options& options, const std::string& output);

}  // namespace limber::tools::cli

#endif  // LIMBER_TOOLS_CLI_MODEL_H_
