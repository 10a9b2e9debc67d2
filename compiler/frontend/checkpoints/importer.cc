// Finds a checkpoint's architecture, and puts functions around what that writes.

#include "compiler/frontend/checkpoints/importer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "compiler/frontend/checkpoints/architectures/architectures.h"
#include "limber/value.h"
#include "vm/format/builtin_names.h"

namespace limber::compiler {
namespace {

using checkpoints::Checkpoint;
using checkpoints::Sizes;

struct Architecture {
  checkpoints::Name name;
  Sizes (*sizes)(const checkpoints::Config&, const checkpoints::Weights&);
  Tensor (*logits)(checkpoints::Decoder&);
};

constexpr Architecture kArchitectures[] = {
    {{"llama", "llama"}, checkpoints::LlamaSizes, checkpoints::Llama},
    {{"mistral"}, checkpoints::LlamaSizes, checkpoints::Llama},
    {{"qwen2", "qwen2"}, checkpoints::LlamaSizes, checkpoints::Qwen2},
    {{"qwen3", "qwen3"}, checkpoints::LlamaSizes, checkpoints::Qwen3},
    {{"gemma3_text", "gemma3"}, checkpoints::Gemma3Sizes, checkpoints::Gemma3},
    {{"phi3", "phi3"}, checkpoints::LlamaSizes, checkpoints::Phi3},
    {{"gpt2", "gpt2"}, checkpoints::Gpt2Sizes, checkpoints::Gpt2},
};

const Architecture& FindArchitecture(const Checkpoint& checkpoint) {
  std::vector<std::string> names;
  for (const Architecture& known : kArchitectures) {
    const std::string name(checkpoint.config.is_gguf() ? known.name.gguf : known.name.hub);
    if (!name.empty() && names.emplace_back(name) == checkpoint.architecture) return known;
  }
  Fail("the architecture \"", checkpoint.architecture, "\" is not supported; Limber has ",
       absl::StrJoin(names, ", "));
}

class Importer {
 public:
  Importer(const std::string& path, const CompileOptions& options)
      : checkpoint_(checkpoints::OpenCheckpoint(path)),
        architecture_(FindArchitecture(checkpoint_)),
        sizes_(architecture_.sizes(checkpoint_.config, checkpoints::Weights(checkpoint_))),
        cache_dtype_(options.cache_dtype) {
    constexpr int64_t kLargestHead = 4096;
    if (sizes_.head_size > kLargestHead)
      Fail("the head size is ", sizes_.head_size, ", but may be at most ", kLargestHead);
  }

  Program Run() {
    const Atom step = AddStep();
    AddMain(AddCreateCache(), step);
    return std::move(program_);
  }

 private:
  static Atom TokenVector(Builder& builder, const char* name, const char* length) {
    return builder.NewVariable(name, Type::Tensor(DType::kInt64, {builder.NewSymbol(length)}));
  }

  Atom AddFunction(Builder& builder, const char* name, const Atoms& parameters, bool is_pure,
                   absl::FunctionRef<Atom()> body) {
    builder.set_location({.node = name});
    Function function = {.name = name, .is_pure = is_pure, .location = builder.location()};
    function.body = builder.BuildBlock(parameters, [&] {
      for (const Atom& parameter : parameters) builder.Name(parameter.text(), parameter);
      return body();
    });
    function.result_type = function.body.result.type();
    const Atom global = Atom::Global(name, function.type());
    program_.functions.push_back(std::move(function));
    return global;
  }

  Atom AddStep() {
    Builder builder(program_);
    const checkpoints::StepInputs in = {TokenVector(builder, "tokens", "n"),
                                        TokenVector(builder, "wanted", "m"),
                                        builder.NewVariable("cache", Type())};
    return AddFunction(builder, "step", {in.tokens, in.wanted, in.cache}, /*is_pure=*/true, [&] {
      checkpoints::Decoder decoder(builder, checkpoint_, sizes_, in, cache_dtype_);
      return architecture_.logits(decoder);
    });
  }

  Atom AddCreateCache() {
    Builder builder(program_);
    const Atom capacity = builder.NewVariable("capacity", Type::Scalar(DType::kInt64));
    const Atom layout = Atom::Shape({sizes_.layers, sizes_.key_heads, sizes_.head_size});
    return AddFunction(builder, "create_cache", {capacity}, /*is_pure=*/true, [&] {
      return builder.Call("call_pure_packed",
                          {Atom::String(builtin_name::kPagedCacheCreate),
                           Atom::Tuple({layout, Atom::OfDType(cache_dtype_),
                                        Atom::Scalar(sizes_.context), capacity})},
                          {}, "cache");
    });
  }

  void AddMain(const Atom& create_cache, const Atom& step) {
    Builder builder(program_);
    const Atom tokens = TokenVector(builder, "tokens", "n");
    const Expr& count = tokens.shape()[0];
    AddFunction(builder, "main", {tokens}, /*is_pure=*/false, [&] {
      const Atom capacity = Atom::Scalar(Min(Max(count, 1), sizes_.context));
      const Atom cache = builder.Call("call", {create_cache, Atom::Tuple({capacity})}, {}, "cache");
      builder.Call("call_packed", {Atom::String(builtin_name::kAddSequence),
                                   Atom::Tuple({cache, Atom::Scalar(0)})});
      builder.Call("call_packed", {Atom::String(builtin_name::kBeginForward),
                                   Atom::Tuple({cache, Atom::Shape({0}), Atom::Shape({count})})});
      return builder.Call("call", {step, Atom::Tuple({tokens, Positions(builder, count), cache})},
                          {}, "logits");
    });
  }

  Checkpoint checkpoint_;
  const Architecture& architecture_;
  Sizes sizes_;
  DType cache_dtype_;
  Program program_;
};

}  // namespace

Program ImportCheckpoint(const std::string& path, const CompileOptions& options) {
  if (options.weights || !options.dimensions.empty())
    Fail("a checkpoint's weights and sizes cannot be replaced");
  return Importer(path, options).Run();
}

}  // namespace limber::compiler
