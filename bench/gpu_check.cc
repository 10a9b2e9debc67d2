// Checks modules for a GPU against the CPU, and times MiniLM beside cuBLAS. gpu_check.py packs it.
//
//   gpu_check FOLDER TARGET   compiles the modules, which needs no GPU
//   gpu_check FOLDER          runs them, which needs no toolkit

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "limber/compiler.h"
#include "limber/elements.h"
#include "limber/profiler.h"
#include "tests/generated/comparison.h"
#include "vm/base/errors.h"
#include "vm/base/shared_library.h"

namespace limber {
namespace {

constexpr int kPrograms = 60;
constexpr int kBatch = 8;
constexpr int kLength = 128;
constexpr double kTolerance = 1e-4;

std::string ProgramPath(const std::string& folder, int seed) {
  return absl::StrCat(folder, "/program", seed, ".lmb");
}

absl::Status Prepare(const std::string& folder, const std::string& target) {
  for (int seed = 0; seed < kPrograms; ++seed) {
    LIMBER_ASSIGN_OR_RETURN(const Module module,
                            CompileScript(generated::Generate(seed).text, {.target = target}));
    LIMBER_RETURN_IF_ERROR(module.Save(ProgramPath(folder, seed)));
  }
  LIMBER_ASSIGN_OR_RETURN(const Module model,
                          CompileFile(folder + "/minilm.onnx", {.target = target}));
  return model.Save(folder + "/minilm.lmb");
}

// The median, after a first run that is not counted.
absl::StatusOr<double> Milliseconds(absl::FunctionRef<absl::Status()> work) {
  using Clock = std::chrono::steady_clock;
  LIMBER_RETURN_IF_ERROR(work());
  std::vector<double> times;
  for (const auto end = Clock::now() + std::chrono::seconds(2); Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    LIMBER_RETURN_IF_ERROR(work());
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

struct Cublas : vm::SharedLibrary {
  explicit Cublas(const char* file = std::getenv("LIMBER_CUBLAS"))
      : SharedLibrary({file != nullptr ? file : "libcublas.so"},
                      "the comparison needs cuBLAS, which LIMBER_CUBLAS can name") {}

  int (*Create)(void**) = Find("cublasCreate_v2");
  int (*Multiply)(void*, int, int, int, int, int, const float*, const void*, int, int64_t,
                  const void*, int, int64_t, const float*, void*, int, int64_t,
                  int) = Find("cublasSgemmStridedBatched");
};

// The model's matrix products alone, in float32.
absl::StatusOr<double> TimeCublas(const Cublas& cublas) {
  constexpr int kLayers = 6, kHeads = 12, kWidth = 384, kHidden = 1536, kRows = kBatch * kLength;
  constexpr struct {
    int repeats, batch, rows, columns, depth;
  } kProducts[] = {{4, 1, kRows, kWidth, kWidth},
                   {1, 1, kRows, kHidden, kWidth},
                   {1, 1, kRows, kWidth, kHidden},
                   {1, kBatch * kHeads, kLength, kLength, kWidth / kHeads},
                   {1, kBatch * kHeads, kLength, kWidth / kHeads, kLength}};
  LIMBER_ASSIGN_OR_RETURN(Value numbers, Value::NewTensor(DType::kFloat32, {kRows, kHidden}));
  for (int64_t i = 0; i < numbers.element_count(); ++i) SetReal(numbers, i, std::sin(i));
  Value a, b, c;
  for (Value* matrix : {&a, &b, &c}) {
    LIMBER_ASSIGN_OR_RETURN(*matrix, MoveTo(kCuda, numbers));
  }
  void* handle = nullptr;
  if (cublas.Create(&handle) != 0) return absl::InternalError("cuBLAS did not start");
  return Milliseconds([&]() -> absl::Status {
    const float one = 1, zero = 0;
    for (const auto [repeats, batch, m, n, k] : kProducts) {
      for (int i = 0; i < kLayers * repeats; ++i) {
        // cuBLAS is column-major, so the factors change places.
        const int code =
            cublas.Multiply(handle, 0, 0, n, m, k, &one, b.data(), n, int64_t{k} * n, a.data(), k,
                            int64_t{m} * k, &zero, c.data(), n, int64_t{m} * n, batch);
        if (code != 0) return absl::InternalError(absl::StrCat("cuBLAS failed with ", code));
      }
    }
    return MoveTo(kHost, c.Reshaped({1})).status();  // Which waits for the default stream too.
  });
}

// Tokens, a mask with some padding, and token types.
std::vector<Value> Sentences(int64_t batch, int64_t length) {
  std::mt19937 random(length);
  std::vector<Value> inputs;
  for (int input = 0; input < 3; ++input) {
    Value& tensor = inputs.emplace_back(Value::NewTensor(DType::kInt64, {batch, length}).value());
    for (int64_t i = 0; i < batch * length; ++i) {
      const bool is_token = i % length + i / length < length;
      SetInteger(tensor, i, input == 0 ? random() % 30000 : input == 1 && is_token);
    }
  }
  return inputs;
}

absl::Status CheckModel(const Module& on_device, const Module& on_cpu) {
  for (const auto& [batch, length] : {std::pair(1, 1), {3, 37}, {1, 300}, {kBatch, kLength}}) {
    const std::vector<Value> inputs = Sentences(batch, length);
    LIMBER_ASSIGN_OR_RETURN(const Value actual, generated::Call(on_device, inputs, 0));
    LIMBER_ASSIGN_OR_RETURN(const Value expected, generated::Call(on_cpu, inputs, 0));
    if (actual.shape() != expected.shape()) return Invalid("MiniLM gave a %s", Describe(actual));
    for (int64_t i = 0; i < actual.element_count(); ++i) {
      if (std::abs(RealAt(actual, i) - RealAt(expected, i)) <= kTolerance) continue;
      return Invalid("MiniLM at %d x %d: element %d is %g, not %g", batch, length, i,
                     RealAt(actual, i), RealAt(expected, i));
    }
    absl::PrintF("MiniLM at %d x %d agrees with the CPU.\n", batch, length);
  }
  return absl::OkStatus();
}

absl::Status TimeModel(const Module& module) {
  LIMBER_ASSIGN_OR_RETURN(const EntryPoint main, module.Find("main"));
  std::vector<Value> inputs = Sentences(kBatch, kLength);
  for (Value& input : inputs) {
    LIMBER_ASSIGN_OR_RETURN(input, MoveTo(module.device(), input));
  }
  LIMBER_ASSIGN_OR_RETURN(const Profile profile, ProfileCall(main, inputs));
  std::map<std::string, double> times;
  for (const Profile::Site& site : profile.sites) {
    if (!site.is_overhead) times[site.name] += site.time / 1e6;
  }
  absl::PrintF("Kernels at %d x %d, with a wait after each:\n", kBatch, kLength);
  for (const auto& [name, time] : times) absl::PrintF("%10.3f ms  %s\n", time, name);
  VirtualMachine machine;
  LIMBER_ASSIGN_OR_RETURN(const double whole, Milliseconds([&] {
                            return machine.Call(main, inputs, {.keep_on_device = true}).status();
                          }));
  absl::PrintF("%10.3f ms  a whole call, from and to the device's memory\n", whole);
  if (module.device() != kCuda) return absl::OkStatus();
  const Cublas cublas;
  if (!cublas.status().ok()) {
    absl::PrintF("Not compared: %s\n", cublas.status().message());
    return absl::OkStatus();
  }
  LIMBER_ASSIGN_OR_RETURN(const double products, TimeCublas(cublas));
  absl::PrintF("%10.3f ms  its products alone in cuBLAS: the call takes %.2f times that\n",
               products, whole / products);
  return absl::OkStatus();
}

absl::Status Run(const std::string& folder) {
  LIMBER_ASSIGN_OR_RETURN(const Module model, Module::Load(folder + "/minilm.lmb"));
  LIMBER_ASSIGN_OR_RETURN(const std::string name, DescribeDevice(model.device()));
  absl::PrintF("On %s, through %s.\n", name, std::string(DeviceName(model.device())));
  for (int seed = 0; seed < kPrograms; ++seed) {
    LIMBER_ASSIGN_OR_RETURN(const Module module, Module::Load(ProgramPath(folder, seed)));
    const absl::Status status = CompareWithReference(generated::Generate(seed), module);
    if (!status.ok()) return About(absl::StrCat("generated program ", seed), status);
  }
  absl::PrintF("%d generated programs agree with the reference path.\n", kPrograms);
  LIMBER_ASSIGN_OR_RETURN(const Module on_cpu, CompileFile(folder + "/minilm.onnx"));
  LIMBER_RETURN_IF_ERROR(CheckModel(model, on_cpu));
  return TimeModel(model);
}

}  // namespace
}  // namespace limber

int main(int count, char** words) {
  const absl::Status status = count == 3   ? limber::Prepare(words[1], words[2])
                              : count == 2 ? limber::Run(words[1])
                                           : limber::Invalid("usage: gpu_check FOLDER [TARGET]");
  if (!status.ok()) absl::FPrintF(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
