// limber/engine.h: checks what callers give, and passes it to the scheduler.

#include "limber/engine.h"

#include <algorithm>

#include "vm/base/errors.h"
#include "vm/generate/scheduler.h"

namespace limber {
namespace {

// The width of the logits that `step` declares.
absl::StatusOr<int64_t> VocabularySize(const EntryPoint& step) {
  const ValueType& logits = step.signature().result;
  const bool is_matrix =
      logits.dtype == DType::kFloat32 && logits.dimensions && logits.dimensions->size() == 2;
  const int64_t size = is_matrix ? logits.dimensions->back().size.value_or(0) : 0;
  if (size < 1 || size > INT32_MAX)
    return Invalid("step must return float32 logits of a fixed width, but returns %s",
                   ToString(logits));
  return size;
}

}  // namespace

absl::StatusOr<Engine> Engine::Create(const Module& module, const EngineOptions& options) {
  if (options.step_tokens < 1 || options.max_requests < 1 || options.draft_tokens < 0 ||
      options.cache_tokens < 0)
    return Invalid(
        "step_tokens and max_requests must be positive, and draft_tokens and cache_tokens not "
        "negative");
  LIMBER_ASSIGN_OR_RETURN(const EntryPoint create_cache, module.Find("create_cache"));
  LIMBER_ASSIGN_OR_RETURN(EntryPoint step, module.Find("step"));
  LIMBER_ASSIGN_OR_RETURN(const int64_t vocabulary_size, VocabularySize(step));
  VirtualMachine machine(options.machine);
  LIMBER_ASSIGN_OR_RETURN(Value cache,
                          machine.Call(create_cache, {Value::Int(options.cache_tokens)}));
  vm::PagedCache* pages = vm::PagedCache::From(cache);
  if (pages == nullptr || !pages->empty())
    return Invalid("create_cache must return an empty paged KV cache, but gave %s",
                   Describe(cache));
  return Engine(std::make_unique<vm::Scheduler>(options, std::move(machine), std::move(step),
                                                std::move(cache), vocabulary_size));
}

Engine::Engine(std::unique_ptr<vm::Scheduler> scheduler) : scheduler_(std::move(scheduler)) {}
Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

int64_t Engine::vocabulary_size() const { return scheduler_->vocabulary_size(); }
int64_t Engine::context() const { return scheduler_->context(); }
EngineStatistics Engine::statistics() const { return scheduler_->statistics(); }
bool Engine::has_work() const { return scheduler_->has_work(); }

absl::StatusOr<RequestId> Engine::Add(Request request) {
  if (request.prompt.empty()) return Invalid("the prompt is empty");
  if (std::ssize(request.prompt) >= context()) {
    return Invalid("the prompt has %d tokens, but the context holds %d, with the output",
                   request.prompt.size(), context());
  }
  if (request.max_tokens < 1)
    return Invalid("max_tokens is %d, but must be at least 1", request.max_tokens);
  for (const Token token : request.prompt) {
    if (token < 0 || token >= vocabulary_size())
      return Invalid("the prompt has the token %d, but the vocabulary has %d", token,
                     vocabulary_size());
  }
  LIMBER_RETURN_IF_ERROR(vm::CheckSampling(request.sampling, vocabulary_size()));
  return scheduler_->Add(std::move(request));
}

void Engine::Cancel(RequestId request) { scheduler_->Cancel(request); }

absl::Status Engine::SetMask(RequestId request, std::span<const uint32_t> mask) {
  vm::Sampler* sampler = scheduler_->FindSampler(request);
  if (sampler == nullptr)
    return absl::NotFoundError(absl::StrFormat("there is no request %d", request));
  const int64_t words = (vocabulary_size() + 31) / 32;
  if (std::ssize(mask) != words)
    return Invalid("a mask needs %d words, but has %d", words, mask.size());
  const uint32_t last = mask.back() << (words * 32 - vocabulary_size());
  if (last == 0 && std::ranges::count(mask.first(words - 1), 0U) == words - 1)
    return Invalid("the mask allows no token");
  sampler->SetMask(mask);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Generated>> Engine::Step(const CallOptions& options) {
  return scheduler_->Step(options);
}

}  // namespace limber
