// The compiler's entry points: their errors, their bytecode, and what a compiled call allocates.

#include "compiler/pipeline.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "limber/compiler.h"
#include "limber/virtual_machine.h"
#include "tests/compiler/lowering_support.h"

namespace {
thread_local int64_t allocations = 0;
}  // namespace

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void* operator new(size_t bytes) {
  void* block = operator new(bytes, std::nothrow);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }

namespace limber::compiler::lowering_support {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

// `count` kernels, each doubling the result of the one before.
std::string Chain(int count) {
  std::string text = R"(
    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        cls = Module
)";
  for (int i = 0; i < count; ++i) {
    text += "        x = R.call_tir(cls.twice, (x,), out_ty=R.Tensor((n,), \"float32\"))\n";
  }
  return ModuleWith(text + "        return x\n");
}

std::string Refusal(const Source& source, const CompileOptions& options = {}) {
  return std::string(Compile(source, options).status().message());
}

TEST(Pipeline, AWarmCallAllocatesOnlyItsResult) {
  const EntryPoint main = CompileScript(Chain(5)).value().Find("main").value();
  VirtualMachine machine({.threads = 1});
  const std::vector<float> ones(1000, 1);
  const auto input = [&](int64_t size) {
    return Value::BorrowTensor(DType::kFloat32, {size}, ones.data()).value();
  };
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(machine.Call(main, {input(1000)}).ok());
  for (const int64_t size : {1000, 3, 517}) {
    const int64_t before = allocations;
    const absl::StatusOr<Value> result = machine.Call(main, {input(size)});
    EXPECT_EQ(allocations - before, 1);
    ASSERT_TRUE(result.ok());
    EXPECT_EQ(static_cast<const float*>(result->data())[size - 1], 32);
  }
}

TEST(Pipeline, WithoutAPlanEachTensorHasStorageOfItsOwn) {
  const Module module = CompileScript(Chain(5), {.disabled_passes = {"plan-memory"}}).value();
  const EntryPoint main = module.Find("main").value();
  VirtualMachine machine({.threads = 1});
  const float one = 1;
  const Value input = Value::BorrowTensor(DType::kFloat32, {1}, &one).value();
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(machine.Call(main, {input}).ok());
  const int64_t before = allocations;
  const Value result = machine.Call(main, {input}).value();
  EXPECT_EQ(allocations - before, 4);  // The result has the memory of the last one.
  EXPECT_EQ(*static_cast<const float*>(result.data()), 32);
}

TEST(Pipeline, ASmallResultIsReusedOnlyOnceItHasBeenDropped) {
  const EntryPoint main = CompileScript(Chain(1)).value().Find("main").value();
  VirtualMachine machine({.threads = 1});
  const auto call = [&](const std::vector<float>& x) {
    return machine
        .Call(main, {Value::BorrowTensor(DType::kFloat32, {std::ssize(x)}, x.data()).value()})
        .value();
  };
  const std::vector<float> two = {2};
  const Value kept = call({1});
  const void* dropped = call(two).data();
  const int64_t before = allocations;
  EXPECT_EQ(call(two).data(), dropped);
  EXPECT_EQ(allocations - before, 0);
  EXPECT_EQ(static_cast<const float*>(call(std::vector<float>(200, 3)).data())[199], 6);
  EXPECT_EQ(*static_cast<const float*>(kept.data()), 2);
}

TEST(Pipeline, EachFurtherKernelIsOneInstruction) {
  const auto compile = [](int count) {
    return Compile({"chain.py", Chain(count)}, {})->executable;
  };
  const vm::Executable few = compile(4);
  const vm::Executable many = compile(24);
  EXPECT_EQ(many.functions[0].instructions.size() - few.functions[0].instructions.size(), 20);
  EXPECT_EQ(many.functions[0].register_count, few.functions[0].register_count);
  EXPECT_EQ(many.constants.size(), few.constants.size());
}

TEST(Pipeline, DescribesSlotsAndPlannedTensors) {
  const vm::Function main = Compile({"chain.py", Chain(3)}, {})->executable.functions[0];
  ASSERT_FALSE(main.heap.empty());
  EXPECT_EQ(main.heap[0].expression, "n");
  EXPECT_EQ(main.heap[0].bound_by, "dimension 0 of parameter x of main");
  const auto is_planned = [](const vm::Layout& layout) {
    return layout.dtype == DType::kFloat32 &&
           layout.dimensions == std::vector{vm::Operand::HeapSlot(0)};
  };
  EXPECT_EQ(std::ranges::count_if(main.layouts, is_planned), 2);
  EXPECT_EQ(main.instructions.back().location.source, "chain.py");
}

TEST(Pipeline, RefusesWhatOnlyAPassMayWrite) {
  const auto error = [](const std::string& value) {
    return Refusal({"bad.py", ModuleWith(R"(
    @R.function(pure=False)
    def main(x: R.Tensor((4,), "float32"), text: R.Any):
        cls = Module
        y = )" + value + "\n        return y\n")});
  };
  const std::string packed = R"(R.call_packed("vm.builtin.alloc_storage", R.shape([8]), 0, )"
                             R"(R.dtype("uint8"), )";
  EXPECT_EQ(error(packed + "\"global\")"), "");
  EXPECT_THAT(error(packed + "\"frame\")"), HasSubstr("only the memory plan"));
  EXPECT_THAT(error(packed + "text)"), HasSubstr("string literal"));
  EXPECT_THAT(error(R"(R.memory.alloc_storage(R.shape([8]), 0, "frame", "uint8"))"),
              HasSubstr("only the memory plan"));
  EXPECT_THAT(error(R"(R.builtin.alloc_tensor((8,), "int8", 0, "frame"))"),
              HasSubstr("only the memory plan"));
  EXPECT_THAT(error(R"(R.vm.address(x, 64, ty=R.Tensor((4,), "float32")))"),
              HasSubstr("R.vm.address is unchecked"));
  EXPECT_THAT(error("R.tuple(x, cls.twice)"), HasSubstr("twice can be called, but is not a value"));
}

TEST(Pipeline, NamesASizeThatCanNeverBeAllocated) {
  EXPECT_THAT(Refusal({"big.py", ModuleWith(R"(
    @R.function
    def main():
        return R.builtin.alloc_tensor((4000000000, 4000000000), "int8")
)")}),
              AllOf(StartsWith("big.py:23:"), HasSubstr("more bytes of memory")));
}

TEST(Pipeline, PointsAtTheFaultHoweverTheFileWasSaved) {
  const std::string error = Refusal(
      {"saved.py",
       "\xEF\xBB\xBF@R.function\r\ndef main(x: R.Tensor):\r\n\treturn (\"\xC3\xA9\", y)\r\n"});
  EXPECT_THAT(error, StartsWith("saved.py:3:15: "));
  EXPECT_THAT(error, EndsWith("\n\treturn (\"\xC3\xA9\", y)\n\t             ^"));
  EXPECT_THAT(Refusal({"junk.onnx", "\xFF\xFF\xFF"}), StartsWith("junk.onnx: "));
}

TEST(Pipeline, DisablesOnlyOptimisations) {
  const Source source = {"chain.py", Chain(1)};
  EXPECT_THAT(Refusal(source, {.disabled_passes = {"legalize"}}),
              AllOf(HasSubstr("legalize is required"), HasSubstr("plan-memory")));
  EXPECT_THAT(Refusal(source, {.disabled_passes = {"fuze"}}), HasSubstr("no pass named \"fuze\""));
  EXPECT_FALSE(Transform(source, {"fuse", "fuze"}, {}).ok());
}

}  // namespace
}  // namespace limber::compiler::lowering_support
