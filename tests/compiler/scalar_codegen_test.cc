// Compiles scalar expressions of every kind and dtype, and compares them with the interpreter.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <random>
#include <vector>

#include "compiler/codegen/llvm/generate.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/loop/interpreter.h"
#include "compiler/ir/loop/scalar.h"
#include "vm/format/executable.h"
#include "vm/load/native_code.h"

namespace limber::compiler {
namespace {

using enum ExprKind;

// The extremes of `dtype`, and the values at which operations change their behaviour.
std::vector<Word> EdgeValues(DType dtype) {
  using Limits = std::numeric_limits<double>;
  std::vector<Word> words;
  if (dtype == DType::kBool) return {0, 1};
  if (IsFloat(dtype)) {
    for (const double value : {0.0, 0.1, 0.5, 1.0, 2.5, 3.0, 20.0, 100.0, 255.5, 65504.0, 0x1p31,
                               0x1p63, 0x1p64, 3e38, 1e-7, 1e-40, 1e300, Limits::infinity()}) {
      words.insert(words.end(), {WordOfReal(dtype, value), WordOfReal(dtype, -value)});
    }
    words.push_back(WordOfReal(dtype, Limits::quiet_NaN()));
    return words;
  }
  const uint64_t bits = uint64_t{8} * ByteSize(dtype);
  const uint64_t top = uint64_t{1} << (bits - 1);
  for (const uint64_t value : std::initializer_list<uint64_t>{
           0, 1, 2, 3, 7, bits - 1, bits, bits + 1, 100, top - 1, top, (top / 4) + 12345}) {
    words.insert(words.end(), {Narrow(dtype, value), Narrow(dtype, -value)});
  }
  return words;
}

// Three operands of one dtype, and expressions over them. Each becomes a kernel that stores it.
class Harness {
 public:
  explicit Harness(DType dtype) : dtype_(dtype) {
    for (const char* name : {"a", "b", "c"}) buffers_.push_back(MakeBuffer(name, dtype, {}));
  }

  Expr Operand(size_t index) const { return Load(buffers_[index], {}); }

  void Add(const Expr& expr) {
    const Buffer out = MakeBuffer("out", expr->dtype, {});
    exprs_.push_back(expr);
    kernels_.push_back({absl::StrCat("case", kernels_.size()),
                        {buffers_[0], buffers_[1], buffers_[2], out},
                        {{Store{Load(out, {}), expr}}}});
  }

  void Compare() {
    std::map<std::string, vm::KernelFunction> functions;
    std::vector<std::unique_ptr<vm::LoadedCode>> code;
    for (const vm::CodeUnit& unit : GenerateCode(kernels_, *vm::FindTarget("native"), checks_)) {
      code.push_back(vm::LoadedCode::Load(unit.object).value());
      for (const PrimFunc& kernel : kernels_) {
        if (const auto found = code.back()->Find(vm::SymbolOfKernel(kernel.name)))
          functions[kernel.name] = found;
      }
    }
    for (size_t i = 0; i < kernels_.size(); ++i) {
      Compare(exprs_[i], {functions.at(kernels_[i].name), nullptr},
              InterpretedKernel(kernels_[i], checks_));
    }
  }

 private:
  struct Outcome {
    int32_t status;
    Word value;
  };

  static Outcome Run(const vm::HostKernel& kernel, DType result, std::vector<Word> operands) {
    Word out = 0;
    vm::Slot slots[] = {{.address = kernel.state.get()},
                        {.address = operands.data()},
                        {.address = &operands[1]},
                        {.address = &operands[2]},
                        {.address = &out}};
    vm::KernelContext context = vm::SerialContext();
    const int32_t status = kernel.function(slots + (kernel.state ? 0 : 1), &context);
    return {status, status == vm::kKernelOk ? Narrow(result, out) : 0};
  }

  // Generated code has mathematical functions of its own, and may round a multiply-add twice.
  static bool Agree(const Expr& expr, Word got, Word wanted) {
    if (!IsFloat(expr->dtype)) return got == wanted;
    const double x = RealOfWord(expr->dtype, got);
    const double y = RealOfWord(expr->dtype, wanted);
    if (x == y || (std::isnan(x) && std::isnan(y))) return true;
    const bool is_rounded =
        (expr->kind >= kExp && expr->kind <= kAtan2) || expr.Is(kPower) || expr.Is(kFma);
    const double tolerance = ByteSize(expr->dtype) == 2   ? 1e-2
                             : ByteSize(expr->dtype) == 4 ? 2e-6
                                                          : 1e-14;
    return is_rounded && std::isfinite(y) && std::abs(x - y) <= (tolerance * std::abs(y)) + 1e-37;
  }

  void Compare(const Expr& expr, const vm::HostKernel& compiled, const vm::HostKernel& oracle) {
    const std::vector<Word> values = EdgeValues(dtype_);
    size_t turn = 0;
    for (const Word a : values) {
      for (const Word b : values) {
        const Word c = values[(turn += 3) % values.size()];
        const Outcome got = Run(compiled, expr->dtype, {a, b, c});
        const Outcome wanted = Run(oracle, expr->dtype, {a, b, c});
        ASSERT_TRUE(got.status == wanted.status && Agree(expr, got.value, wanted.value))
            << ToString(expr) << " at "
            << ToString(Exprs{LiteralOfWord(dtype_, a), LiteralOfWord(dtype_, b),
                              LiteralOfWord(dtype_, c)})
            << " gave " << ToString(LiteralOfWord(expr->dtype, got.value)) << " with status "
            << got.status << ", not " << ToString(LiteralOfWord(expr->dtype, wanted.value))
            << " with status " << wanted.status;
      }
    }
  }

  DType dtype_;
  std::vector<Buffer> buffers_;
  Exprs exprs_;
  std::vector<PrimFunc> kernels_;
  CheckTable checks_;
};

bool Takes(const ExprKindInfo& info, DType dtype) {
  if (info.kind >= kSizeAdd) return info.domain != Domain::kSpecial && dtype == DType::kInt64;
  return Accepts(info.domain, dtype);
}

std::vector<ExprKindInfo> KindsFor(DType dtype) {
  std::vector<ExprKindInfo> kinds;
  for (int kind = 0; kind < static_cast<int>(kRamp); ++kind) {
    const ExprKindInfo& info = Describe(static_cast<ExprKind>(kind));
    if (Takes(info, dtype)) kinds.push_back(info);
  }
  return kinds;
}

// Made of the kinds whose results are exact, so that a whole tree can be compared exactly.
Expr RandomExpr(const Harness& harness, std::mt19937& random, int depth) {
  const DType dtype = harness.Operand(0)->dtype;
  const std::vector<Word> literals = EdgeValues(dtype);
  if (depth == 0 && random() % 4 == 0) {
    return LiteralOfWord(dtype, literals[random() % literals.size()]);
  }
  if (depth == 0) return harness.Operand(random() % 3);
  const auto operand = [&] { return RandomExpr(harness, random, depth - 1); };
  if (random() % 6 == 0) {
    const Expr inner = operand();
    return Cast(dtype, Cast(static_cast<DType>(random() % kDTypeCount), inner));
  }
  std::vector<ExprKindInfo> kinds = KindsFor(dtype);
  std::erase_if(kinds, [&](const ExprKindInfo& info) {
    const bool is_inexact = info.kind >= kExp || info.kind == kFma || info.kind == kPower;
    // Either zero may come of min(0.0, -0.0), and dividing by it would tell them apart.
    return IsFloat(dtype) && (is_inexact || info.kind == kMin || info.kind == kMax);
  });
  const ExprKindInfo& info = kinds[random() % kinds.size()];
  Exprs operands;
  while (std::ssize(operands) < info.operand_count) operands.push_back(operand());
  Expr node = Apply(info.kind, operands);
  if (info.domain != Domain::kCompared) return node;
  const Exprs sides = {operand(), operand()};
  return random() % 2 == 0 ? Select(node, sides[0], sides[1])
                           : IfThenElse(node, sides[0], sides[1]);
}

class ScalarCodegen : public ::testing::TestWithParam<int> {};

TEST_P(ScalarCodegen, AgreesWithTheInterpreter) {
  const auto dtype = static_cast<DType>(GetParam());
  Harness harness(dtype);
  const Exprs operands = {harness.Operand(0), harness.Operand(1), harness.Operand(2)};
  for (const ExprKindInfo& info : KindsFor(dtype)) {
    harness.Add(Apply(info.kind, {operands.begin(), operands.begin() + info.operand_count}));
  }
  for (int number = 0; number < kDTypeCount; ++number) {
    const auto other = static_cast<DType>(number);
    harness.Add(Cast(other, operands[0]));
    if (ByteSize(other) == ByteSize(dtype) && other != DType::kBool && dtype != DType::kBool) {
      harness.Add(Reinterpret(other, operands[0]));
    }
  }
  for (const ExprKind combiner : {kAdd, kMultiply, kMin, kMax}) {
    if (!Takes(Describe(combiner), dtype)) continue;
    const Expr i = Symbol("i");
    const Expr count = FloorModulo(Cast(DType::kInt64, operands[2]), 3);
    harness.Add(Reduce(combiner, i, count, Select(Equal(i, 0), operands[0], operands[1])));
  }
  if (dtype == DType::kInt64) harness.Add(CheckedIndex(operands[0], operands[1], operands[2], "x"));
  std::mt19937 random(GetParam());
  for (int i = 0; i < 12; ++i) harness.Add(RandomExpr(harness, random, 3));
  harness.Compare();
}

INSTANTIATE_TEST_SUITE_P(EveryDType, ScalarCodegen, ::testing::Range(0, kDTypeCount),
                         [](const auto& info) {
                           return std::string(Name(static_cast<DType>(info.param)));
                         });

}  // namespace
}  // namespace limber::compiler
