// Replays each input that once failed a fuzz target.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/fuzz/targets.h"
#include "vm/base/file.h"

namespace limber::fuzz {
namespace {

// A file's name starts with that of its target.
TEST(FuzzTest, InputsThatOnceFailedPass) {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(LIMBER_FUZZ_FAILURES)) {
    const std::string name = file.path().filename();
    SCOPED_TRACE(name);
    const auto target = name.starts_with("script-")        ? FuzzScript
                        : name.starts_with("onnx-")        ? FuzzOnnx
                        : name.starts_with("gguf-")        ? FuzzGguf
                        : name.starts_with("safetensors-") ? FuzzSafetensors
                        : name.starts_with("npy-")         ? FuzzNpy
                        : name.starts_with("module-")      ? FuzzModule
                        : name.starts_with("request-")     ? FuzzRequest
                                                           : nullptr;
    ASSERT_NE(target, nullptr);
    const absl::StatusOr<std::string> bytes = vm::ReadFile(file.path());
    ASSERT_TRUE(bytes.ok()) << bytes.status();
    if (const Fault fault = target(*bytes)) ADD_FAILURE() << *fault;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace limber::fuzz
