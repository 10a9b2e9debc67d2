// The whole compiler, in order: read, run the passes, generate bytecode and kernels.

#include "compiler/pipeline.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <new>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_format.h"
#include "compiler/codegen/bytecode/generate.h"
#include "compiler/codegen/llvm/generate.h"
#include "compiler/diagnostic.h"
#include "compiler/frontend/checkpoints/file/checkpoint.h"
#include "compiler/frontend/checkpoints/importer.h"
#include "compiler/frontend/onnx/file/model.h"
#include "compiler/frontend/onnx/file/skeleton.h"
#include "compiler/frontend/onnx/importer.h"
#include "compiler/frontend/script/parser.h"
#include "compiler/frontend/torch/importer.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/graph/describe.h"
#include "compiler/ir/graph/printer.h"
#include "compiler/ir/graph/verifier.h"
#include "compiler/ir/interrupt.h"
#include "compiler/ir/loop/interpreter.h"
#include "compiler/ir/loop/traverse.h"
#include "compiler/ops/common/support.h"
#include "compiler/passes/passes.h"
#include "limber/output_file.h"
#include "vm/base/errors.h"
#include "vm/base/file.h"

namespace limber::compiler {
namespace {

enum class Role : uint8_t {
  kRequired,
  kOptimisation,
  kKernelOptimisation,  // It hides no variable, so it stays on when debugging.
  kDebugging,
};

struct Choices {
  const vm::Target& target;
  const CompileOptions& options;
};

constexpr std::pair<const char*, Precision> kPrecisions[] = {
    {"bf16", Precision::kBFloat16}, {"int8", Precision::kInt8}, {"int4", Precision::kInt4}};

std::optional<Precision> FindPrecision(const std::string& name) {
  for (const auto& [known, precision] : kPrecisions) {
    if (name == known) return precision;
  }
  return std::nullopt;
}

struct Pass {
  const char* name;
  Role role;
  void (*run)(Program&, const Choices&);

  bool is_optimisation() const {
    return role == Role::kOptimisation || role == Role::kKernelOptimisation;
  }
};

template <void (*Run)(Program&)>
void OnAnyTarget(Program& program, const Choices&) {
  Run(program);
}

template <void (*Run)(Program&, const vm::Target&)>
void ForTarget(Program& program, const Choices& choices) {
  Run(program, choices.target);
}

void QuantizeIfAsked(Program& program, const Choices& choices) {
  if (const auto precision = FindPrecision(choices.options.quantize)) Quantize(program, *precision);
}

constexpr Pass kPasses[] = {
    {"lift-lambdas", Role::kRequired, OnAnyTarget<LiftLambdas>},
    {"bind-shapes", Role::kRequired, OnAnyTarget<BindShapes>},
    {"copy-in-place", Role::kRequired, OnAnyTarget<CopyInPlace>},
    {"decompose", Role::kRequired, OnAnyTarget<Decompose>},
    {"copy-written", Role::kRequired, OnAnyTarget<CopyWritten>},
    {"clear-unwritten", Role::kRequired, OnAnyTarget<ClearUnwritten>},
    {"check-kernels", Role::kRequired, OnAnyTarget<CheckKernels>},
    {"quantize", Role::kRequired, QuantizeIfAsked},
    {"prove-rows", Role::kRequired, OnAnyTarget<ProveRows>},
    {"keep-variables", Role::kDebugging, OnAnyTarget<KeepVariables>},
    {"fold-constants", Role::kOptimisation, OnAnyTarget<FoldConstants>},
    {"simplify", Role::kOptimisation, OnAnyTarget<SimplifyProgram>},
    {"channels-last", Role::kOptimisation, OnAnyTarget<MoveChannelsLast>},
    {"tabulate", Role::kOptimisation, OnAnyTarget<Tabulate>},
    {"integer-products", Role::kOptimisation, ForTarget<UseIntegerProducts>},
    {"simplify", Role::kOptimisation, OnAnyTarget<SimplifyProgram>},
    {"winograd", Role::kOptimisation, ForTarget<UseWinograd>},
    {"choose-layout", Role::kOptimisation, ForTarget<ChooseLayout>},
    {"simplify", Role::kOptimisation, OnAnyTarget<SimplifyProgram>},
    {"share-weights", Role::kOptimisation, OnAnyTarget<ShareWeights>},
    {"fold-constants", Role::kOptimisation, OnAnyTarget<FoldConstants>},
    {"fuse-attention", Role::kOptimisation, OnAnyTarget<FuseAttention>},
    {"fuse", Role::kOptimisation, OnAnyTarget<Fuse>},
    {"schedule-bodies", Role::kKernelOptimisation, ForTarget<ScheduleBodies>},
    {"legalize", Role::kRequired, OnAnyTarget<Legalize>},
    {"update-in-place", Role::kOptimisation, ForTarget<UpdateInPlace>},
    {"place", Role::kRequired, ForTarget<Place>},
    {"schedule", Role::kKernelOptimisation, ForTarget<Schedule>},
    {"launch-kernels", Role::kRequired, ForTarget<LaunchKernels>},
    {"allocate-outputs", Role::kRequired, OnAnyTarget<AllocateOutputs>},
    {"plan-memory", Role::kOptimisation, ForTarget<PlanMemory>},
    {"lower-builtins", Role::kRequired, OnAnyTarget<LowerBuiltins>},
    {"lower-shapes", Role::kRequired, OnAnyTarget<LowerShapes>},
};

std::string PassNames(bool only_optimisations) {
  std::string names;
  for (const Pass& pass : kPasses) {
    const bool repeats = (names + ",").find(absl::StrCat(pass.name, ",")) != std::string::npos;
    if (repeats || (only_optimisations && !pass.is_optimisation())) continue;
    absl::StrAppend(&names, names.empty() ? "" : ", ", pass.name);
  }
  return names;
}

absl::StatusOr<const Pass*> FindPass(const std::string& name) {
  for (const Pass& pass : kPasses) {
    if (name == pass.name) return &pass;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no pass named \"", name, "\"; the passes are ", PassNames(false)));
}

absl::Status CheckDisabledPasses(const CompileOptions& options) {
  for (const std::string& name : options.disabled_passes) {
    LIMBER_ASSIGN_OR_RETURN(const Pass* pass, FindPass(name));
    if (!pass->is_optimisation()) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the pass ", name, " is required; those that can be disabled are ", PassNames(true)));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckRange(const std::string& name, const DimensionRange& range) {
  const auto refuse = [&](const char* why) {
    return absl::InvalidArgumentError(absl::StrCat("the range of ", name, " ", why));
  };
  if (range.lowest < 0) return refuse("starts below 0");
  if (range.highest && *range.highest < range.lowest) return refuse("ends before it starts");
  if (range.is_untied && (range.lowest > 0 || range.highest))
    return refuse("is untied, so it cannot have bounds");
  return absl::OkStatus();
}

bool IsOnnx(const Source& source) {
  return source.name == kOnnxBytes || source.name.ends_with(".onnx");
}

onnx::ExternalData ExternalDataOf(const Source& source) {
  return source.file ? onnx::ExternalData(source.name, *source.file) : onnx::ExternalData();
}

bool HasDotProducts(const Program& program) {
  bool found = false;
  for (const PrimFunc& kernel : program.kernels) {
    if (!kernel.is_helper) continue;
    VisitExprs(kernel.body, [&](const Expr& expr) {
      found = found || Contains(expr, ExprKind::kDot) || Contains(expr, ExprKind::kMatrixDot);
    });
  }
  return found;
}

// One program on its way through the compiler.
class Compilation {
 public:
  Compilation(Source& source, const CompileOptions& options, vm::Target target)
      : source_(source), options_(options), target_(std::move(target)) {}

  absl::StatusOr<Compiled> Compile() {
    LIMBER_RETURN_IF_ERROR(Read());
    CheckSource(program_);
    if (options_.debug && (source_.is_checkpoint || IsOnnx(source_))) listing_ = List(program_);
    for (const Pass& pass : kPasses) {
      if (pass.role != Role::kDebugging || options_.debug) LIMBER_RETURN_IF_ERROR(Run(pass));
    }
    return Generate();
  }

  absl::StatusOr<std::string> Transform(absl::Span<const std::string> names) {
    std::vector<const Pass*> passes;
    for (const std::string& name : names) {
      LIMBER_ASSIGN_OR_RETURN(const Pass* pass, FindPass(name));
      passes.push_back(pass);
    }
    LIMBER_RETURN_IF_ERROR(Read());
    for (const Pass* pass : passes) LIMBER_RETURN_IF_ERROR(Run(*pass));
    return Print(program_);
  }

 private:
  absl::Status Read() {
    return Step("read", [&] {
      if (source_.is_checkpoint) {
        program_ = ImportCheckpoint(source_.name, options_);
        return;
      }
      if (!IsOnnx(source_) && source_.name != kTorchGraph) {
        program_ = ParseScript(source_.bytes, options_);
        return;
      }
      // A script's text is kept for its errors to quote. A model's bytes are large, and are not.
      const std::string bytes = std::exchange(source_.bytes, {});
      ImportedModel model = IsOnnx(source_) ? ImportOnnx(bytes, ExternalDataOf(source_), options_)
                                            : ImportTorch(bytes, source_.weights, options_);
      program_ = std::move(model.program);
      signature_ = std::move(model.signature);
    });
  }

  absl::Status Run(const Pass& pass) {
    const bool is_disabled =
        options_.reference || std::ranges::count(options_.disabled_passes, pass.name) > 0;
    if (is_disabled && pass.is_optimisation()) return absl::OkStatus();
    if (options_.debug && pass.role == Role::kOptimisation) return absl::OkStatus();
    return Step(pass.name, [&] { pass.run(program_, {target_, options_}); });
  }

  void Announce(const char* step) const {
    constexpr double kSteps = std::size(kPasses) + 1;
    if (options_.progress) options_.progress(step, std::min(steps_ / kSteps, 1.0));
  }

  // The one hook: times `work`, dumps the program that it leaves, and verifies it.
  absl::Status Step(const char* name, absl::FunctionRef<void()> work) {
    Announce(name);
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (!options_.dump_ir_directory.empty()) {
      const std::filesystem::path folder = options_.dump_ir_directory;
      std::error_code ignored;  // Writing the file then says what is wrong.
      std::filesystem::create_directories(folder, ignored);
      const std::string text =
          absl::StrFormat("# After %s, which took %.1f ms.\n%s", name, took.count(),
                          Print(program_, ConstantData::kOmitted));
      LIMBER_RETURN_IF_ERROR(
          ReplaceFile(folder / absl::StrFormat("%02d-%s.py", steps_, name), {text}));
    }
    ++steps_;
    Verify(program_);
    return absl::OkStatus();
  }

  absl::StatusOr<Compiled> Generate() const {
    Announce("generate-code");
    NodeTable nodes(listing_.lines);
    Compiled compiled = {.executable = GenerateBytecode(program_, source_.name, nodes)};
    vm::Executable& executable = compiled.executable;
    executable.target = HasDotProducts(program_) ? target_ : vm::WithoutExtensions(target_);
    if (signature_) {
      Signature& signature = executable.functions[0].signature;
      signature.rows = std::exchange(signature, *signature_).rows;
    }
    // A borrowed weight is copied only now, and only if no pass has made another of it.
    for (Value& constant : executable.constants) {
      LIMBER_ASSIGN_OR_RETURN(constant, constant.Owned());
    }
    CheckTable checks;
    if (options_.reference) {
      for (const PrimFunc& kernel : program_.kernels) {
        compiled.host_kernels.push_back(InterpretedKernel(kernel, checks));
      }
    } else if (!program_.kernels.empty()) {
      DeviceSource device_source(checks);
      executable.code =
          GenerateCode(program_.kernels.items(), executable.target, checks, &device_source);
      LIMBER_ASSIGN_OR_RETURN(executable.device_code, device_source.Finish(target_.device()));
    }
    for (const auto& [message, location] : checks.entries()) {
      executable.checks.push_back({.message = message, .node = nodes.IndexOf(location)});
      if (location.known()) {
        executable.checks.back().location = RuntimeLocation(location, source_.name);
      }
    }
    executable.nodes = nodes.Finish();
    executable.script = listing_.text;
    return compiled;
  }

  Source& source_;
  const CompileOptions& options_;
  const vm::Target target_;
  Program program_;
  std::optional<Signature> signature_;  // Of a model's one function.
  Listing listing_;
  int steps_ = 0;
  Analyzer lasting_;  // While it lives, what one pass has simplified is known to the next.
};

absl::StatusOr<std::vector<vm::Target>> TargetsOf(const CompileOptions& options) {
  LIMBER_RETURN_IF_ERROR(CheckOptions(options));
  return vm::FindTargets(options.reference ? "native" : options.target);
}

// Each target gets a program of its own, since its registers and instructions shape even the graph.
absl::StatusOr<Compiled> CompileForEach(Source& source, const CompileOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(const std::vector<vm::Target> targets, TargetsOf(options));
  if (targets.size() == 1) return Compilation(source, options, targets[0]).Compile();
  std::vector<vm::Executable> programs;
  std::unordered_map<std::string_view, Value> tensors;
  for (const vm::Target& target : targets) {
    Source copy = source;
    CompileOptions own = options;
    if (!own.dump_ir_directory.empty()) own.dump_ir_directory += "/" + target.name;
    LIMBER_ASSIGN_OR_RETURN(Compiled compiled, Compilation(copy, own, target).Compile());
    // Extensions that the program does not use have been dropped, so it may repeat an earlier one.
    const auto features = [](const vm::Executable& program) { return program.target.features; };
    if (std::ranges::count(programs, features(compiled.executable), features) > 0) continue;
    for (Value& constant : programs.emplace_back(std::move(compiled.executable)).constants) {
      if (!constant.is_tensor()) continue;
      const std::string_view bytes(static_cast<const char*>(constant.data()), constant.byte_size());
      const Value& first = tensors.try_emplace(bytes, constant).first->second;
      if (first.dtype() == constant.dtype()) constant = first.Part(constant.shape(), 0);
    }
  }
  Compiled whole = {std::move(programs[0])};
  std::move(programs.begin() + 1, programs.end(),
            std::back_inserter(whole.executable.alternatives));
  return whole;
}

template <typename Work>
auto CatchingErrors(const Source& source, const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const CompileError& error) {
    LIMBER_RETURN_IF_ERROR(InterruptScope::Check());  // A read that was cut short ends up here.
    return absl::InvalidArgumentError(Diagnose(error, source.name, source.bytes));
  } catch (const Interrupted& interrupted) {
    return interrupted.reason;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(source.name + ": out of memory while compiling");
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat(source.name, ": internal error: ", error.what()));
  }
}

}  // namespace

absl::Status CheckOptions(const CompileOptions& options) {
  // What is wrong with "native" is the host's fault, and not the caller's.
  if (options.target != "native") LIMBER_RETURN_IF_ERROR(vm::FindTargets(options.target).status());
  if (!options.quantize.empty() && !FindPrecision(options.quantize)) {
    return Invalid("cannot quantize to '%s'; the formats are bf16, int8 and int4",
                   options.quantize);
  }
  if (Widened(options.cache_dtype) != DType::kFloat32)
    return Invalid("a KV cache cannot hold %s; the dtypes are float16, bfloat16 and float32",
                   Name(options.cache_dtype));
  for (const auto& [name, range] : options.dimensions)
    LIMBER_RETURN_IF_ERROR(CheckRange(name, range));
  for (size_t i = 0; options.weights && i < options.weights->size(); ++i) {
    const auto& [name, tensor] = (*options.weights)[i];
    if (tensor.device() != kHost) return Invalid("the weight %s must be on the host", name);
  }
  return CheckDisabledPasses(options);
}

std::vector<PassInfo> ListPasses() {
  std::vector<PassInfo> passes;
  for (const Pass& pass : kPasses) {
    if (pass.role != Role::kDebugging) passes.push_back({pass.name, pass.is_optimisation()});
  }
  return passes;
}

absl::StatusOr<Compiled> Compile(Source source, const CompileOptions& options) {
  return CatchingErrors(source, [&] { return CompileForEach(source, options); });
}

absl::StatusOr<Source> ReadSource(const std::string& path) {
  if (path.ends_with(".pt2"))
    return Invalid("%s: only PyTorch reads this file; make a module with `limber compile`", path);
  if (checkpoints::IsCheckpoint(path)) return Source{.name = path, .is_checkpoint = true};
  Source source = {path};
  if (!IsOnnx(source)) {
    LIMBER_ASSIGN_OR_RETURN(source.bytes, vm::ReadFile(path));
    return source;
  }
  LIMBER_ASSIGN_OR_RETURN(vm::InputFile file, vm::InputFile::Open(path));
  source.file = std::make_shared<const vm::InputFile>(std::move(file));
  return CatchingErrors(source, [&]() -> absl::StatusOr<Source> {
    source.bytes = onnx::ReadSkeleton(*source.file);
    return std::move(source);
  });
}

std::vector<std::string> TorchOperators() { return TorchOperatorNames(); }

absl::StatusOr<std::string> ReadGgufMetadata(const std::string& path) {
  return CatchingErrors(
      {path}, [&]() -> absl::StatusOr<std::string> { return checkpoints::GgufMetadata(path); });
}

absl::StatusOr<std::vector<std::string>> FilesOf(const Source& source) {
  return CatchingErrors(source, [&]() -> absl::StatusOr<std::vector<std::string>> {
    if (source.is_checkpoint) return checkpoints::OpenCheckpoint(source.name).files;
    std::vector<std::string> files = {source.name};
    if (IsOnnx(source))
      std::ranges::copy(onnx::ExternalFiles(source.bytes, ExternalDataOf(source)),
                        std::back_inserter(files));
    return files;
  });
}

absl::StatusOr<std::string> Transform(Source source, absl::Span<const std::string> passes,
                                      const CompileOptions& options) {
  LIMBER_ASSIGN_OR_RETURN(const std::vector<vm::Target> targets, TargetsOf(options));
  return CatchingErrors(source,
                        [&] { return Compilation(source, options, targets[0]).Transform(passes); });
}

}  // namespace limber::compiler
