// An engine is for one thread at a time, which limber.text.runner sees to.

#include "python/native/engine.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <utility>

#include "limber/engine.h"
#include "python/native/function.h"
#include "python/native/gil.h"

namespace limber::python {
namespace {

void MakeEngine(Engine* self, const BoundModule& model, int threads, int64_t cache_tokens,
                int64_t step_tokens, int64_t draft_tokens, int64_t max_requests) {
  new (self) Engine(ValueOrRaise(Engine::Create(
      model.module,
      {{.threads = threads}, cache_tokens, step_tokens, draft_tokens, max_requests})));
}

void BindRequests(nb::module_& module) {
  nb::class_<Sampling>(module, "Sampling")
      .def(nb::init<double, int64_t, double, double, double, double, double,
                    std::vector<std::pair<Token, float>>, uint64_t, std::optional<int>>(),
           nb::arg("temperature"), nb::arg("top_k"), nb::arg("top_p"), nb::arg("min_p"),
           nb::arg("repetition_penalty"), nb::arg("presence_penalty"), nb::arg("frequency_penalty"),
           nb::arg("logit_bias"), nb::arg("seed"), nb::arg("logprobs").none());
  nb::class_<Generated>(module, "Generated")
      .def_ro("request", &Generated::request)
      .def_ro("cached_tokens", &Generated::cached_tokens)
      .def_prop_ro("token", [](const Generated& self) { return self.chosen.token; })
      .def_prop_ro("logprob", [](const Generated& self) { return self.chosen.logprob; })
      .def_prop_ro("likeliest",
                   [](const Generated& self) {
                     std::vector<std::pair<Token, float>> pairs;
                     for (const auto& [token, logprob] : self.likeliest)
                       pairs.emplace_back(token, logprob);
                     return pairs;
                   })
      .def_prop_ro("ending", [](const Generated& self) -> nb::object {
        if (self.ending == Ending::kNone) return nb::none();
        return Text(self.ending == Ending::kStop ? "stop" : "length");
      });
}

nb::dict StatisticsOf(const Engine& engine) {
  const EngineStatistics now = engine.statistics();
  nb::dict all;
  for (const auto& [name, value] : {std::pair("running", now.running),
                                    {"waiting", now.waiting},
                                    {"page_limit", now.page_limit},
                                    {"pages_in_use", now.pages_in_use},
                                    {"pages_cached", now.pages_cached},
                                    {"steps", now.steps},
                                    {"computed_tokens", now.computed_tokens},
                                    {"cached_tokens", now.cached_tokens},
                                    {"generated_tokens", now.generated_tokens},
                                    {"drafted_tokens", now.drafted_tokens},
                                    {"accepted_tokens", now.accepted_tokens},
                                    {"preemptions", now.preemptions}}) {
    all[name] = value;
  }
  return all;
}

}  // namespace

void BindEngine(nb::module_& module) {
  BindRequests(module);
  nb::class_<Engine>(module, "Engine")
      .def("__init__", MakeEngine)
      .def_prop_ro("vocabulary_size", &Engine::vocabulary_size)
      .def_prop_ro("context", &Engine::context)
      .def("statistics", StatisticsOf)
      .def("add",
           [](Engine& self, std::vector<Token> prompt, int64_t max_tokens,
              std::vector<Token> stop_tokens, const Sampling& sampling) {
             return ValueOrRaise(
                 self.Add({std::move(prompt), max_tokens, std::move(stop_tokens), sampling}));
           })
      .def("cancel", &Engine::Cancel)
      .def("set_mask",
           [](Engine& self, RequestId request, const nb::bytes& bits) {
             std::vector<uint32_t> words(bits.size() / sizeof(uint32_t));
             std::memcpy(words.data(), bits.data(), words.size() * sizeof(uint32_t));
             if (const absl::Status status = self.SetMask(request, words); !status.ok())
               Raise(status);
           })
      .def("step",
           [](Engine& self) { return ValueOrRaise(RunWithoutGil([&] { return self.Step(); })); });
}

}  // namespace limber::python
