// Module files with real native code: round trips, the bitcode fallback, and damage.
#include "vm/format/module_file.h"

#include <gmock/gmock.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "limber/interrupt.h"
#include "tests/vm/support.h"
#include "vm/base/architectures/architecture.h"
#include "vm/base/file.h"
#include "vm/format/disassembler.h"
#include "vm/format/verifier.h"
#include "vm/load/native_code.h"

namespace limber::vm {
namespace {

// out[0] = half(pow(x[0], weight[0])), which needs the loader's symbols.
constexpr std::string_view kKernelSource = R"(
declare float @powf(float, float)
define i32 @kernel0(ptr %slots, ptr %context) nounwind {
  %slot1 = getelementptr ptr, ptr %slots, i64 1
  %slot2 = getelementptr ptr, ptr %slots, i64 2
  %x = load ptr, ptr %slots
  %weight = load ptr, ptr %slot1
  %out = load ptr, ptr %slot2
  %a = load float, ptr %x
  %b = load float, ptr %weight
  %power = call float @powf(float %a, float %b)
  %half = fptrunc float %power to half
  %rounded = fpext half %half to float
  store float %rounded, ptr %out
  ret i32 0
})";

std::string Bitcode(std::string_view text) {
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef module = nullptr;
  char* error = nullptr;
  LLVMParseIRInContext(context,
                       LLVMCreateMemoryBufferWithMemoryRangeCopy(text.data(), text.size(), ""),
                       &module, &error);
  EXPECT_EQ(error, nullptr) << error;
  LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(module);
  std::string bitcode(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMemoryBuffer(buffer);
  LLVMContextDispose(context);
  return bitcode;
}

Executable Sample(const char* target) {
  Assembler a;
  a.Begin("main", {"x"}, {{"n", "parameter x"}});
  const ValueType vector = {ValueType::Kind::kTensor, DType::kFloat32, {{{1}, {{}, "n"}, {}}}};
  a.function().signature.parameters[0].type = vector;
  a.function().signature.result = {.kind = ValueType::Kind::kTuple, .items = {vector, {}}};
  a.function().signature.result_names = {"y"};
  a.function().layouts = {{DType::kBool, {I(2), H(0)}}};
  a.function().variables = {{"y", {}, R(1).Plus(H(0))}};
  a.executable.checks = {{"bad {0}", Location{"Add_1"}}, {"worse"}};
  a.Constant(Floats({}));
  a.Constant(Value::Float(0.25));
  const Operand out = a.Allocate(a.Shape({1}), "global");
  a.Kernel(nullptr, std::vector(3, SlotKind::kAddress), {R(0), a.Constant(Floats({7})), out});
  a.Return(out);
  a.executable.target = FindTarget(target).value();
  const std::string bitcode = Bitcode(kKernelSource);
  a.executable.code = {{CompileBitcode(bitcode, a.executable.target).value(), bitcode}};
  return a.executable;
}

// 3 to the power 7 is 2187, which float16 rounds to 2188.
void ExpectWorks(const absl::StatusOr<Module>& module) {
  ASSERT_TRUE(module.ok()) << module.status();
  EXPECT_EQ(Elements(VirtualMachine().Call(*module->Find("main"), {Floats({3})}).value())[0], 2188);
}

class ModuleFileTest : public testing::Test {
 protected:
  ~ModuleFileTest() override {
    std::filesystem::remove(path_);
    unsetenv("LIMBER_CPU");
  }

  std::string Save(const Executable& executable) {
    EXPECT_TRUE(WriteModuleFile(executable, path_).ok());
    return ReadFile(path_).value();
  }

  absl::StatusOr<Module> Load(const std::string& bytes) {
    std::ofstream(path_, std::ios::binary) << bytes;
    return Module::Load(path_);
  }

  const std::string path_ = testing::TempDir() + "limber" + std::to_string(getpid()) + ".lmb";
};

TEST_F(ModuleFileTest, RoundTripsExactly) {
  const Executable executable = Sample("native");
  const std::string bytes = Save(executable);
  ExpectWorks(Module::Load(path_, {.map_file = true}));
  const ModuleFile file = ReadModuleFile(path_, false).value();
  EXPECT_EQ(Disassemble(file.executable), Disassemble(executable));
  EXPECT_EQ(file.executable.functions[0].variables[0].place, R(1).Plus(H(0)));
  EXPECT_EQ(file.executable.checks[0].location->source, "Add_1");
  ASSERT_TRUE(Module::Load(path_)->Save(path_).ok());
  EXPECT_EQ(ReadFile(path_).value(), bytes);
}

TEST_F(ModuleFileTest, ALoadedModuleNoLongerNeedsItsFile) {
  const absl::StatusOr<Module> module = Load(Save(Sample("native")));
  std::filesystem::resize_file(path_, 0);
  ExpectWorks(module);
}

TEST_F(ModuleFileTest, ALesserHostCompilesTheBitcode) {
  setenv("LIMBER_CPU", kHostArchitecture.levels[0].name, 1);
  for (const char* target : {"x86-64-v4", "aarch64+i8mm"}) {
    Executable executable = Sample(target);
    executable.code[0].object = "must not be loaded";
    ExpectWorks(Load(Save(executable)));
  }
  setenv("LIMBER_CPU", "pentium", 1);
  EXPECT_TRUE(FailsWith(Module::Load(path_), {"LIMBER_CPU", "pentium", "x86-64-v3"}));
}

TEST_F(ModuleFileTest, TheBestOfSeveralTargetsRunsAndAllAreSavedAgain) {
  Executable whole = Sample("x86-64-v4+avxvnni+avx512vnni+avx512bf16");
  setenv("LIMBER_CPU", kHostArchitecture.levels[0].name, 1);
  for (const char* target : {"aarch64+dotprod", "aarch64", "x86-64", "x86-64-v2"}) {
    whole.alternatives.push_back(Sample(target));
    whole.alternatives.back().constants = whole.constants;
  }
  const std::string bytes = Save(whole);
  const absl::StatusOr<Module> module = Load(bytes);
  ExpectWorks(module);
  EXPECT_THAT(module->Summary(), testing::HasSubstr("code       as stored"));
  EXPECT_EQ(TensorLayout(whole).bytes(), TensorLayout(whole.alternatives[0]).bytes());
  ASSERT_TRUE(module->Save(path_).ok());
  EXPECT_EQ(ReadFile(path_).value(), bytes);
}

TEST_F(ModuleFileTest, AnInterruptEndsCodeGeneration) {
  const Executable executable = Sample("native");
  const InterruptScope scope([] { return absl::AbortedError("stop"); });
  EXPECT_TRUE(FailsWith(CompileBitcode(executable.code[0].bitcode, executable.target), {"stop"}));
}

TEST_F(ModuleFileTest, BadCodeIsAnError) {
  Executable executable = Sample("native");
  executable.kernels[0].name = "other";
  EXPECT_TRUE(FailsWith(Load(Save(executable)), {"no code for kernel other"}));
  EXPECT_TRUE(FailsWith(LoadedCode::Load("text"), {"object file"}));
  EXPECT_TRUE(FailsWith(CompileBitcode("text", executable.target), {"bitcode"}));
  const std::string bitcode =
      Bitcode("declare i32 @getpid()\ndefine i32 @f() {\n%id = call i32 @getpid()\nret i32 %id\n}");
  EXPECT_TRUE(FailsWith(LoadedCode::Load(*CompileBitcode(bitcode, executable.target)), {"getpid"}));
}

TEST_F(ModuleFileTest, EveryTruncationAndChangedByteIsRefused) {
  const std::string bytes = Save(Sample("native"));
  for (size_t i = 1; i < bytes.size(); i += i < 80 || i + 80 > bytes.size() ? 1 : 37) {
    ASSERT_TRUE(FailsWith(Load(bytes.substr(0, i)), {path_, "truncated"})) << i;
    std::string changed = bytes;
    changed[i] ^= 0x10;
    const char* cause = i < 8 ? "not a Limber module" : i < 12 ? "version" : "corrupt";
    ASSERT_TRUE(FailsWith(Load(changed), {path_, cause})) << i;
  }
  EXPECT_TRUE(FailsWith(Load(bytes + "xy"), {"2 bytes follow"}));
}

TEST_F(ModuleFileTest, OtherVersionsAndKindsOfFileAreNamed) {
  std::string bytes = Save(Sample("native"));
  bytes[offsetof(ModuleHeader, version)] = 9;
  EXPECT_TRUE(FailsWith(Load(bytes), {"version 9", "versions 1 to 1", "newer"}));
  EXPECT_TRUE(FailsWith(Load(""), {"empty"}));
  EXPECT_TRUE(FailsWith(Load("\x93NUMPY"), {"not a Limber module"}));
  EXPECT_TRUE(FailsWith(Module::Load(testing::TempDir()), {"not a regular file"}));
  EXPECT_TRUE(FailsWith(Module::Load(path_ + ".absent"), {"No such file"}));
}

// A checksum stops accidents only, so the decoder and the verifier must hold without it.
TEST_F(ModuleFileTest, DamagedMetadataIsRefusedOrWellFormed) {
  Executable executable = Sample("native");
  executable.code.clear();
  const std::string metadata = EncodeMetadata(executable);
  const std::string data(kAlignment, '\0');
  int refused = 0;
  for (size_t i = 0; i < metadata.size(); ++i) {
    for (const char flip : {'\x01', '\x04', '\x80'}) {
      std::string changed = metadata;
      changed[i] ^= flip;
      const absl::StatusOr<Executable> decoded = DecodeMetadata(changed, data);
      if (decoded.ok() && Verify(*decoded).ok()) {
        ASSERT_NE(Summarize(*decoded) + Disassemble(*decoded), "");
      } else {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, metadata.size());
}

}  // namespace
}  // namespace limber::vm
