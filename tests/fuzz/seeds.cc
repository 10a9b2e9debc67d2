// Makes the fuzzers' first inputs. Usage: fuzz_seeds FOLDER SCRIPT...

#include <filesystem>
#include <iostream>

#include "compiler/pipeline.h"
#include "limber/output_file.h"
#include "tools/common/failure.h"
#include "tools/common/numpy_files.h"
#include "vm/base/file.h"
#include "vm/format/module_file.h"

namespace limber::fuzz {
namespace {

using tools::OrFail;

class Corpora {
 public:
  explicit Corpora(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void Add(const char* target, std::string_view bytes) {
    std::filesystem::create_directories(folder_ / target);
    OrFail(ReplaceFile(folder_ / target / absl::StrFormat("seed-%d", count_++), {bytes}));
  }

 private:
  std::filesystem::path folder_;
  int count_ = 0;
};

// The script, its lowered text, and its module. Some scripts are meant not to compile.
void AddScript(const std::string& path, Corpora& corpora) {
  const compiler::Source source = {path, OrFail(vm::ReadFile(path))};
  corpora.Add("script", source.bytes);
  const auto compiled = compiler::Compile(source, {.reference = true});
  if (!compiled.ok()) return;
  corpora.Add("module", vm::EncodeMetadata(compiled->executable));
  const auto lowered = compiler::Transform(
      source,
      {"lift-lambdas", "decompose", "legalize", "plan-memory", "lower-builtins", "lower-shapes"},
      {});
  if (lowered.ok()) corpora.Add("script", *lowered);
}

void AddArrays(Corpora& corpora) {
  const std::vector<int64_t> shapes[] = {{}, {0}, {3}, {2, 1, 3}};
  for (int dtype = 0; dtype < kDTypeCount; ++dtype) {
    for (const std::vector<int64_t>& shape : shapes) {
      const Value tensor = OrFail(Value::NewTensor(static_cast<DType>(dtype), shape));
      std::string file = tools::ToNpy(tensor).header.append(tensor.byte_size(), '\1');
      corpora.Add("npy", file);
      corpora.Add("npy", file.replace(file.find("False"), 5, "True "));
    }
  }
}

void AddRequests(Corpora& corpora) {
  for (const char* datatype :
       {"BOOL", "UINT8", "INT16", "INT32", "UINT64", "FP16", "BF16", "FP32", "FP64"}) {
    const std::string start =
        absl::StrCat(R"({"id":"a","parameters":{"timeout":5,"binary_data_output":true},)",
                     R"("outputs":[{"name":"y","parameters":{"binary_data":false}}],)",
                     R"("inputs":[{"name":"x","shape":[2,2],"datatype":")", datatype, "\",");
    for (const char* data : {"[[0,1],[1,0]]", R"([1e3,"NaN","-Infinity",true])"}) {
      corpora.Add("request", absl::StrCat(start, R"("data":)", data, "}]}"));
    }
    corpora.Add("request",
                start + R"("parameters":{"binary_data_size":4}}]})" + std::string(5, '\0'));
  }
}

}  // namespace
}  // namespace limber::fuzz

int main(int count, char** arguments) try {
  if (count < 2) limber::tools::Fail("usage: fuzz_seeds FOLDER SCRIPT...");
  limber::fuzz::Corpora corpora(arguments[1]);
  for (int i = 2; i < count; ++i) limber::fuzz::AddScript(arguments[i], corpora);
  limber::fuzz::AddArrays(corpora);
  limber::fuzz::AddRequests(corpora);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
