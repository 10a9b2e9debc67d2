// The choices that a compilation takes.
#ifndef LIMBER_COMPILE_OPTIONS_H_
#define LIMBER_COMPILE_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "limber/value.h"

namespace limber {

// The module shares `tensor`, which must not change afterwards. A borrowed one is copied.
struct Weight {
  std::string name;
  Value tensor;
};

// The sizes that a symbol may have, both ends included. Equal ends turn it into that number.
struct DimensionRange {
  int64_t lowest = 0;
  std::optional<int64_t> highest = std::nullopt;
  // For an ONNX label: the dimensions that share it often differ, so the fast path allows that.
  bool is_untied = false;
};

struct CompileOptions {
  // "native", "opencl", "cuda", or a level with any extensions, as in "x86-64-v3+avxvnni" or
  // "aarch64+dotprod". Several CPUs may be listed, with commas between them.
  std::string target = "native";
  std::vector<std::string> disabled_passes;
  // If set, the parameters from each function's `num_input` on become these constants. In an ONNX
  // model, they replace the initializers of the same names.
  std::optional<std::vector<Weight>> weights;
  // By the name of a symbol in the signatures of public functions, or by ONNX label.
  std::map<std::string, DimensionRange> dimensions;
  // If set, the IR is written into this folder after every pass.
  std::string dump_ir_directory;
  // Runs the unoptimised program in the loop IR interpreter. Such a module cannot be saved.
  bool reference = false;
  // Leaves out the optimisations that merge operators or reuse memory, so that a debugger can show
  // every variable.
  bool debug = false;
  // If set, is called as each step of the compilation starts, with the share of steps that are
  // done.
  std::function<void(std::string_view step, double share)> progress;
  // "bf16", "int8" or "int4" rounds the weights to that format, for speed and size. The results
  // then change a little.
  std::string quantize;
  // Of a language model's KV cache: float16, bfloat16 or float32.
  DType cache_dtype = DType::kFloat16;
};

}  // namespace limber

#endif  // LIMBER_COMPILE_OPTIONS_H_
