// Parses the command line, and turns every fault into an exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <new>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "limber/compiler.h"
#include "limber/virtual_machine.h"
#include "tools/cli/commands.h"
#include "tools/cli/model.h"
#include "tools/common/failure.h"

namespace limber::tools::cli {
namespace {

constexpr int kFault = 1;
constexpr int kWrongUsage = 2;

constexpr const char* kSourceOptions[] = {"--target",  "--params",    "--dim",
                                          "--disable", "--quantize",  "--cache-dtype",
                                          "--dump-ir", "--reference", "--debug"};

// NAME=8, NAME=1..512 with either end left out, or NAME=any. An ONNX label may itself hold "=".
void AddDimension(const std::string& text, CompileOptions& options) {
  const size_t sign = text.rfind('=');
  const std::string value = text.substr(sign + 1);
  const std::vector<std::string> ends = absl::StrSplit(value, "..");
  DimensionRange range = {.is_untied = value == "any"};
  const auto read_ends = [&] {
    return ends.size() <= 2 && !(ends.front().empty() && ends.back().empty()) &&
           (ends.front().empty() || absl::SimpleAtoi(ends.front(), &range.lowest)) &&
           (ends.back().empty() || absl::SimpleAtoi(ends.back(), &range.highest.emplace()));
  };
  if (sign == std::string::npos || sign == 0 || !(range.is_untied || read_ends())) {
    throw CLI::ValidationError("--dim " + text, "expected NAME=8, NAME=1..512 or NAME=any");
  }
  if (!options.dimensions.emplace(text.substr(0, sign), range).second) {
    throw CLI::ValidationError("--dim " + text, "this name has a range already");
  }
}

void AddCompileOptions(CLI::App& command, Options& options) {
  command
      .add_option("--target", options.compile.target,
                  "native, x86-64-v3, x86-64-v4, aarch64, a list of those, opencl or cuda")
      ->capture_default_str();
  command
      .add_option("--quantize", options.compile.quantize, "Round the weights: bf16, int8 or int4")
      ->type_name("FORMAT");
  const std::map<std::string, DType> cache_dtypes = {
      {"float16", DType::kFloat16}, {"bfloat16", DType::kBFloat16}, {"float32", DType::kFloat32}};
  command
      .add_option_function<std::string>(
          "--cache-dtype",
          [&options, cache_dtypes](const std::string& name) {
            options.compile.cache_dtype = cache_dtypes.at(name);
          },
          "Of a language model's KV cache (default: float16)")
      ->check(CLI::IsMember(cache_dtypes));
  command.add_option("--params", options.params_file, "A script's weights, to bind as constants")
      ->type_name("FILE.npz")
      ->check([](const std::string& path) { return path.empty() ? "needs a file" : ""; });
  const auto add_dimensions = [&options](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) AddDimension(text, options.compile);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--dim", add_dimensions,
          "Fix a size (batch=1), bound it (seq=1..512) or untie it (label=any)")
      ->type_name("NAME=RANGE")
      ->allow_extra_args(false);
  command.add_option("--disable", options.compile.disabled_passes, "Leave an optimisation out")
      ->type_name("PASS")
      ->allow_extra_args(false)
      ->delimiter(',');
  command.add_option("--extern", options.externs, "A function that an embedder will provide")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->delimiter(',');
  command.add_option("--dump-ir", options.compile.dump_ir_directory, "Save the IR after each pass")
      ->type_name("DIR");
}

CLI::App& AddCommand(CLI::App& app, const char* name, const char* description, Options& options,
                     void (*run)(const Options&)) {
  CLI::App& command = *app.add_subcommand(name, description);
  command.add_option(
      "MODEL", options.model,
      "A script, an ONNX, .pt2 or GGUF file, a Hugging Face folder or a compiled module");
  AddCompileOptions(command, options);
  command.callback([&command, &options, run] {
    if (const absl::Status status = CheckCompileOptions(options.compile); !status.ok()) {
      throw CLI::ValidationError(std::string(status.message()));
    }
    for (const char* name : kSourceOptions) {
      const CLI::Option* option = command.get_option_no_throw(name);
      if (option != nullptr && !option->empty()) options.source_option = name;
    }
    if (!options.replay_file.empty()) ApplyReplay(options);
    if (options.model.empty() && !options.speaks_dap) throw CLI::RequiredError("MODEL");
    run(options);
  });
  return command;
}

void AddCallOptions(CLI::App& command, Options& options) {
  command.add_option("--function", options.function, "The function to call (default: main)");
  command
      .add_option("--input", options.inputs,
                  "FILE.npy, shape:2,3, random:1,128 or a scalar; positional without a name")
      ->type_name("[NAME=]VALUE")
      ->allow_extra_args(false);
  command.add_option("--inputs", options.inputs_file, "Inputs by name")->type_name("FILE.npz");
  command
      .add_option("--replay", options.replay_file,
                  "A request that the server has kept, with its model")
      ->type_name("FILE.npz");
  command.add_option("--threads", options.threads, "Threads per kernel (default: every core)")
      ->check(CLI::Range(1, kMaxThreads));
  command.add_flag("--symbols", options.publishes_kernels, "Name the kernels to perf and gdb");
}

void AddDebugCommand(CLI::App& app, Options& options, void (*run)(const Options&)) {
  CLI::App& debug = AddCommand(app, "debug", "Step through a call", options, run);
  AddCallOptions(debug, options);
  debug.add_flag("--optimize", options.optimize, "Keep fusion and storage reuse on");
  debug.add_option("-x", options.command_files, "Run these commands first")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->excludes(debug.add_flag("--dap", options.speaks_dap,
                                "Speak the Debug Adapter Protocol, for an editor"));
}

void AddCompareCommand(CLI::App& app, Options& options) {
  CLI::App& compare =
      AddCommand(app, "compare", "Find where two runs part", options, CompareCommand);
  AddCallOptions(compare, options);
  CLI::Option* other = compare.add_option("OTHER", options.other_model,
                                          "What to compare with (default: the reference)");
  CLI::Option* reference =
      compare.add_flag("--reference", options.compile.reference, "Interpret what is compared with");
  compare.add_option("--expected", options.expected_file, "Compare with these values")
      ->type_name("FILE.npz")
      ->excludes(other, reference);
  compare.add_option("--rtol", options.relative_tolerance, "Relative tolerance")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  compare.add_option("--atol", options.absolute_tolerance, "Absolute tolerance")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
}

void AddCommands(CLI::App& app, Options& options) {
  CLI::App& compile = AddCommand(app, "compile", "Write a module file", options, CompileCommand);
  compile.add_option("-o,--output", options.output, "The module to write")
      ->type_name("FILE.lmb")
      ->required();
  compile.add_flag("--debug", options.compile.debug, "Keep every variable, for `limber debug`");

  CLI::App& run = AddCommand(app, "run", "Call a function once", options, RunCommand);
  AddCallOptions(run, options);
  run.add_option("--output", options.output, "Save the results in place of printing them")
      ->type_name("FILE.npz");
  run.add_flag("--reference", options.compile.reference, "Interpret the unoptimised program");

  CLI::App& bench = AddCommand(app, "bench", "Time calls of a function", options, BenchCommand);
  AddCallOptions(bench, options);
  bench.add_flag("--json", options.json, "Print one JSON object");

  CLI::App& profile =
      AddCommand(app, "profile", "Time each kernel and line", options, ProfileCommand);
  AddCallOptions(profile, options);
  profile.add_option("--trace", options.output, "Write a trace for Perfetto")
      ->type_name("FILE.json");
  profile.add_option("--html", options.page, "Write a page with charts")->type_name("FILE.html");

  AddDebugCommand(app, options, DebugCommand);
  AddCompareCommand(app, options);

  CLI::App& inspect = AddCommand(app, "inspect", "Describe a module", options, InspectCommand);
  inspect
      .add_flag("--device-code", options.device_code, "Print only a GPU module's OpenCL C or PTX")
      ->excludes(inspect.add_flag("--bytecode", options.bytecode, "Print the bytecode too"));

  AddCommand(app, "opt", "Run some passes and print the program", options, OptCommand)
      .add_option("--passes", options.passes, "The passes, in order")
      ->type_name("A,B")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->required();

  // Only for the help. These parse their own arguments.
  app.add_subcommand("chat", "Talk to a language model, or serve it as OpenAI does");
  app.add_subcommand("serve", "Serve a folder of models over HTTP and gRPC");
}

int Dispatch(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == "serve") ServeCommand(argv + 1);
  if (argc > 1 && std::string_view(argv[1]) == "chat") ChatCommand(argv + 1);
  Options options;
  CLI::App app("Compiles and runs tensor programs with dynamic shapes.", "limber");
  app.set_version_flag("--version", "limber " LIMBER_VERSION);
  // With none required, CLI11 names a mistyped command in its error.
  app.require_subcommand(0, 1);
  AddCommands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return 0;
  std::perror("cannot write to standard output");
  return kFault;
}

}  // namespace

Options WithDebugArguments(Options options, std::vector<std::string> arguments) try {
  CLI::App app;
  options.speaks_dap = false;
  AddDebugCommand(app, options, [](const Options&) {});
  arguments.insert(arguments.begin(), "debug");
  std::ranges::reverse(arguments);
  app.parse(arguments);
  return options;
} catch (const CLI::Success&) {
  Fail("a launch cannot ask for help; run `limber debug --help`");
} catch (const CLI::ParseError& error) {
  Fail("%s", error.what());
}

int RunCommandLine(int argc, char** argv) {
  try {
    return Dispatch(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return kFault;
}

}  // namespace limber::tools::cli
