// Times a language model's module as llama-bench does, on random tokens and without drafts. It
// prints a JSON line for each number of threads.
//
//   generate MODULE STREAMS PROMPT_TOKENS NEW_TOKENS THREADS...

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "limber/engine.h"

namespace {

template <typename T>
T OrExit(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  absl::FPrintF(stderr, "%s\n", result.status().message());
  std::exit(1);
}

// Runs a request for each prompt. Gives the seconds in which the engine made `tokens` more, after
// every request had its first, or the seconds until then if `tokens` is 0.
double Time(limber::Engine& engine, const std::vector<std::vector<limber::Token>>& prompts,
            int64_t tokens) {
  std::vector<limber::RequestId> requests;
  for (const auto& prompt : prompts)
    requests.push_back(OrExit(engine.Add({.prompt = prompt, .sampling = {.temperature = 0}})));
  auto start = std::chrono::steady_clock::now();
  while (OrExit(engine.Step()).size() < prompts.size()) {
  }
  if (tokens > 0) start = std::chrono::steady_clock::now();
  for (int64_t made = 0; made < tokens;) made += std::ssize(OrExit(engine.Step()));
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  for (const limber::RequestId request : requests) engine.Cancel(request);
  return seconds.count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 6) return 2;
  const int64_t streams = std::stoi(argv[2]);
  const int64_t prompt_tokens = std::stoi(argv[3]);
  const int64_t new_tokens = std::stoi(argv[4]) * streams;
  std::atomic<int> threads = limber::kMaxThreads;
  limber::Engine engine =
      OrExit(limber::Engine::Create(OrExit(limber::Module::Load(argv[1])),
                                    {.machine = {.thread_limit = &threads}, .draft_tokens = 0}));
  std::mt19937 random;
  std::vector prompts(streams, std::vector<limber::Token>(prompt_tokens));
  for (int i = 5; i < argc; ++i) {
    // Decoding keeps its prompts, which are then cached. Prefill needs new ones.
    for (auto& prompt : prompts) {
      if (i > 5 && new_tokens > 0) break;
      for (limber::Token& token : prompt)
        token = static_cast<limber::Token>(random() % engine.vocabulary_size());
    }
    threads = std::stoi(argv[i]);
    const double seconds = Time(engine, prompts, new_tokens);
    absl::PrintF(
        "{\"threads\": %d, \"rate\": %g}\n", threads.load(),
        static_cast<double>(new_tokens > 0 ? new_tokens : prompt_tokens * streams) / seconds);
  }
}
