// The script reader and the printers: what text becomes, what is refused and where, and that
// printed text parses back. tests/scripts has the cases that run.

#include <bit>
#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/frontend/script/parser.h"
#include "compiler/frontend/script/python/syntax.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/graph/builder.h"
#include "compiler/ir/graph/printer.h"
#include "compiler/ir/loop/interpreter.h"
#include "compiler/ir/loop/printer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace limber::compiler {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string Repeat(const std::string& text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

// "line:column: message", or "accepted".
std::string ScriptError(const std::string& text) {
  try {
    ParseScript(text);
  } catch (const CompileError& error) {
    return absl::StrCat(error.location().line, ":", error.location().column, ": ", error.what());
  }
  return "accepted";
}

std::string RoundTrip(const Program& program) {
  std::string text = Print(program);
  EXPECT_EQ(Print(ParseScript(text)), text);
  return text;
}

std::string Indented(const std::string& body) {
  return "    " + absl::StrReplaceAll(body, {{"\n", "\n    "}}) + "\n";
}

// In both, the body starts at line 3, column 5.
std::string InFunction(const std::string& body) {
  return "@R.function\ndef main(x: R.Tensor(('n', 4), 'float32'), c: R.Tensor((), 'bool')):\n" +
         Indented(body);
}
std::string InKernel(const std::string& body) {
  return "@T.prim_func\ndef f[n](a: T.Buffer((n, n)), b: T.Buffer((n,)), k: T.int64):\n" +
         Indented(body);
}

std::string Normalized(const std::string& text) { return RoundTrip(ParseScript(text)); }

// A kernel that stores `value`, which may use `scalars`.
Program Storing(const Expr& value, const Exprs& scalars = {}) {
  const Buffer out = MakeBuffer("out", value->dtype, {});
  PrimFunc kernel = {"f", {out}, {{Store{Load(out, {}), value}}}};
  kernel.parameters.insert(kernel.parameters.end(), scalars.begin(), scalars.end());
  return {{}, {kernel}};
}

Expr StoredBy(const Program& program) { return program.kernels[0].body[0].As<Store>()->value; }

TEST(Lexer, SavingDoesNotChangeTheProgram) {
  const std::string clean =
      InFunction("# é\nif c:\n    y = R.add(x,\n  x)\nelse:\n    y = \\\n x\nreturn y");
  const std::string expected = Normalized(clean);
  EXPECT_EQ(Normalized("\xef\xbb\xbf" + clean), expected);
  EXPECT_EQ(Normalized(absl::StrReplaceAll(clean, {{"\n", "\r\n"}})), expected);
  EXPECT_EQ(Normalized(absl::StrReplaceAll(clean, {{"    ", "\t"}})), expected);
  EXPECT_EQ(Normalized(clean.substr(0, clean.size() - 1)), expected);
  EXPECT_EQ(Normalized(Indented(clean)), expected);
}

TEST(Lexer, ReadsStringsAsPythonDoes) {
  const auto value = [](const char* text) { return script::ParseExpression(text).text; };
  EXPECT_EQ(value(R"('a\n\t\\\'\"')"), "a\n\t\\'\"");
  EXPECT_EQ(value(R"("\x41b\101\u00e9\xe9\d")"), "AbAéé\\d");
  EXPECT_EQ(value(R"(r'\n' "s")"), "\\ns");
  EXPECT_EQ(value("'''one\n'two' '''"), "one\n'two' ");
}

TEST(Lexer, ColumnsCountCharacters) {
  EXPECT_THAT(ScriptError(InFunction("größe = missing")),
              StartsWith("3:13: 'missing' is not defined"));
}

TEST(Limits, NestingIsAcceptedUpToEachLimitAndRefusedPastIt) {
  const auto brackets = [](int count) {
    return InKernel("b[0] = " + Repeat("(", count) + "1" + Repeat(")", count));
  };
  EXPECT_EQ(ScriptError(brackets(script::kMaxBracketDepth - 1)), "accepted");
  EXPECT_THAT(ScriptError(brackets(script::kMaxBracketDepth)), HasSubstr("nested more than 256"));

  const auto chain = [](int count) { return InKernel("b[0] = 1" + Repeat(" + 1", count)); };
  EXPECT_EQ(ScriptError(chain(script::kMaxSyntaxDepth - 1)), "accepted");
  EXPECT_THAT(ScriptError(chain(script::kMaxSyntaxDepth)), HasSubstr("nested more than 1000"));

  const auto blocks = [](int count) {
    std::string body = "b[0] = 1";
    for (int i = 0; i < count; ++i) body = "if k < 0:\n" + Indented(body);
    return InKernel(body);
  };
  EXPECT_EQ(ScriptError(blocks(script::kMaxBlockDepth - 1)), "accepted");
  EXPECT_THAT(ScriptError(blocks(script::kMaxBlockDepth)), HasSubstr("nested more than 100"));
}

TEST(Limits, NoRepetitionExhaustsTheStackOrMemory) {
  for (const char* link : {"-", "not ", "2 ** ", "1 if k else ", "v := "}) {
    EXPECT_THAT(ScriptError(InKernel("b[0] = " + Repeat(link, 20000) + "1")), HasSubstr("nested"));
  }
  for (const char* link : {".a", "()", "[0]"}) {
    EXPECT_THAT(ScriptError(InKernel("b[0] = k" + Repeat(link, 20000))), HasSubstr("nested"));
  }
  EXPECT_THAT(ScriptError(InKernel("if k: pass" + Repeat("\nelif k: pass", 20000))),
              HasSubstr("nested"));
  EXPECT_THAT(ScriptError("t = 1\n" + Repeat("t = (t,)\n", 300)), HasSubstr("nested"));
  EXPECT_THAT(ScriptError("t = 1\n" + Repeat("t = (t, t)\n", 64)), HasSubstr("at most"));
  EXPECT_THAT(ScriptError("t = R.Any\n" + Repeat("t = R.Tuple(t, t)\n", 64)), HasSubstr("at most"));
  EXPECT_THAT(ScriptError(InFunction(Repeat("x = (x, x)\n", 64))), HasSubstr("at most"));
}

TEST(Parser, DamagedTextIsAcceptedOrRefusedWithAPlace) {
  const std::string text =
      InKernel(
          "for i, j in T.grid(n, n):\n  with T.sblock('s'):\n    u, v = T.axis.remap('SR', [i, "
          "j])\n"
          "    with T.init():\n      b[u] = 0.0\n    b[u] += a[u, v] if k > 0 else 1e3") +
      InFunction(
          "R.func_attr({'num_input': 1})\nm = T.int64()\nif c:\n  y = (x, R.const([1.5]))\nelse:\n"
          "  y = R.match_cast(x, R.Tensor((m, 4))), -x\nreturn y[0]");
  ASSERT_EQ(ScriptError(text), "accepted");
  std::mt19937 random(1);  // NOLINT: repeatable on purpose.
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = text;
    damaged.replace(random() % text.size(), random() % 6,
                    text.substr(random() % text.size(), random() % 6));
    ASSERT_THAT(ScriptError(damaged), ::testing::Not(StartsWith("0:"))) << damaged;
  }
}

TEST(Parser, RefusesFaultsAtTheirPlace) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "1:1: the script defines no function"},
      {"print(1)", "1:1: a script is not run"},
      {"N = TypeVar('M')", "1:1: TypeVar(\"M\") must be assigned to the name M"},
      {InFunction("return R.exp(x"), "3:17: this '(' is never closed"},
      {InFunction("y = 'text"), "3:9: this string is never closed"},
      {InFunction("y = x\n  z = x"), "4:7: expected an expression, but found an indented line"},
      {InFunction("while c: pass"), "3:5: 'while' is not part of the script language"},
      {InFunction("y = 1x"), "3:9: '1x' is not a number"},
      {InFunction("y = 2 ** 64"), "3:11: the result does not fit in an int64"},
      {InFunction("y = x"), "2:5: main must end with a return"},
      {InFunction("return x\ny = x"), "4:5: nothing can follow the return"},
      {InFunction("return R.softmax(x)"),
       "3:12: there is no R.softmax; did you mean R.nn.softmax?"},
      {InFunction("return R.const(1, 'flaot32')"),
       "3:12: there is no dtype 'flaot32'; did you mean float32?"},
      {InFunction("return R.const(300, 'int8')"), "3:12: int8 cannot hold"},
      {InFunction("return R.const([[1], [2, 3]])"), "3:12: the lists of a constant must have"},
      {InFunction("return R.const(shape=(2,), dtype='int8', base64='AA==')"),
       "3:12: the int8 tensor (2,) has 2 bytes"},
      {InFunction("y: R.Tensor(('n', 4)) = x"), "3:8: only a signature may quote a dimension"},
      {InFunction("y: R.Tensor((n, 5)) = x"), "3:5: the annotation is R.Tensor((n, 5)), but"},
      {InFunction("x = T.int64()"), "3:5: cannot declare 'x'"},
      {InFunction("p, q = x, x, x"), "3:5: cannot unpack 3 values into 2 names"},
      {InFunction("if c:\n  y = x\nelse:\n  z = x"), "6:7: both branches must end by binding"},
      {InFunction("if c:\n  return x\nelse:\n  return x"), "4:7: a branch cannot return"},
      {InFunction("with R.dataflow():\n  R.output(x)"), "4:16: R.output takes the names"},
      {InFunction("with R.dataflow():\n  y = x\n  R.output(y)\n  z = y"),
       "6:7: nothing can follow R.output"},
      {InFunction("R.func_attr({'a': 1})\nR.func_attr({'a': 2})"),
       "4:5: the attribute 'a' is given twice"},
      {InKernel("b[0, 0] = 1"), "3:5: b has 1 dimensions, but is given 2 indices"},
      {InKernel("t = b[0], b[1]"), "3:5: a tuple cannot keep values from memory"},
      {InKernel("b[0] = (old := b[0]) * old\nb[1] = old"), "4:12: 'old' is not defined"},
      {InKernel("b[0.5] = 1"), "3:5: expected an integer"},
      {InKernel("b[0] = T.exq(b[0])"), "3:12: there is no T.exq; did you mean T.exp?"},
      {InKernel("for i in T.grid(n, n): pass"), "3:5: this makes 2 loops, but names 1 counters"},
      {InKernel("for i in range(n): pass\nb[i] = 1"), "4:7: 'i' is local to a loop"},
  };
  for (const auto& [text, error] : cases) EXPECT_THAT(ScriptError(text), StartsWith(error)) << text;
}

TEST(Parser, AnAnnotationIsACastOnlyIfItIsNotProved) {
  EXPECT_THAT(Normalized(InFunction("y: R.Tensor(ndim=2) = R.exp(x)\nreturn y")),
              ::testing::Not(HasSubstr("match_cast")));
  EXPECT_THAT(Normalized(InFunction("y: R.Tensor((3, 4)) = R.exp(x)\nreturn y")),
              HasSubstr("y_1 = R.match_cast(y, R.Tensor((3, 4)))\n        return y_1"));
}

TEST(Parser, LogicSkipsOnlyWhatLoadsOrCanFail) {
  const auto condition = [](const std::string& text) {
    return ParseScript(InKernel("if " + text + ": pass"))
        .kernels[0]
        .body[0]
        .As<If>()
        ->condition->kind;
  };
  EXPECT_EQ(condition("0 <= k < n"), ExprKind::kAnd);
  EXPECT_EQ(condition("k < n or k // 2 == 1"), ExprKind::kOr);
  EXPECT_EQ(condition("k < n and b[k] > 0"), ExprKind::kIfThenElse);
  EXPECT_EQ(condition("k == 0 or n % k == 1"), ExprKind::kIfThenElse);
}

TEST(Printer, WritesOnlyTheParenthesesThatPythonNeeds) {
  const Expr a = Variable("a", DType::kInt64);
  const Expr b = Variable("b", DType::kInt64);
  EXPECT_EQ(ToString(a - b - (a - b)), "a - b - (a - b)");
  EXPECT_EQ(ToString(FloorDivide(a * b, 2) * -(a + b)), "a * b // 2 * -(a + b)");
  EXPECT_EQ(ToString(Equal(Less(a, b), Not(Less(b, a)))), "(a < b) == (not b < a)");
  EXPECT_EQ(ToString(Exprs{Min(a, 512)}), "(min(a, 512),)");
}

TEST(Printer, RandomExpressionsParseBackToThemselves) {
  std::mt19937 random(2);  // NOLINT: repeatable on purpose.
  const Exprs scalars = {Variable("i", DType::kInt64), Symbol("n"), Variable("small", DType::kInt8),
                         Variable("x", DType::kFloat32), Variable("flag", DType::kBool)};
  int compared = 0;
  for (int trial = 0; trial < 100; ++trial) {
    Exprs pool = scalars;
    pool.insert(pool.end(), {-3, INT64_MIN, Integer(DType::kUInt64, -1),
                             Real(DType::kFloat32, -0.5), Boolean(true)});
    const auto pick = [&] { return pool[random() % pool.size()]; };
    for (int step = 0; step < 60; ++step) {
      const ExprKindInfo& info =
          Describe(static_cast<ExprKind>(random() % static_cast<int>(ExprKind::kExp)));
      Exprs operands = {pick()};
      while (std::ssize(operands) < info.operand_count)
        operands.push_back(Cast(operands[0]->dtype, pick()));
      try {
        pool.push_back(info.domain == Domain::kSpecial
                           ? Select(Cast(DType::kBool, pick()), operands[0], operands.back())
                           : Apply(info.kind, operands));
      } catch (const CompileError&) {
        continue;  // The operator does not take this dtype.
      }
      RoundTrip(Storing(pool.back(), scalars));
      ASSERT_FALSE(HasFailure());
      ++compared;
    }
  }
  EXPECT_GT(compared, 3000);
}

TEST(Printer, FloatsKeepTheirBits) {
  std::mt19937_64 random(3);  // NOLINT: repeatable on purpose.
  std::vector<double> values = {0.0, -0.0, INFINITY, -INFINITY, 1e22, 5e-324, 7.038531e-26F};
  while (values.size() < 300) {
    const double value = values.size() % 2 == 0
                             ? std::bit_cast<double>(random())
                             : std::bit_cast<float>(static_cast<uint32_t>(random()));
    if (!std::isnan(value)) values.push_back(value);
  }
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64}) {
    for (const double value : values) {
      const Expr literal = Real(dtype, value);
      const Expr read = StoredBy(ParseScript(Print(Storing(literal))));
      ASSERT_EQ(std::bit_cast<uint64_t>(read->real), std::bit_cast<uint64_t>(literal->real))
          << value;
    }
    EXPECT_TRUE(std::isnan(StoredBy(ParseScript(Print(Storing(Real(dtype, NAN)))))->real));
  }
}

TEST(Printer, SharedPartsAreWrittenOnce) {
  const Expr x = Variable("x", DType::kFloat32);
  Expr power = x;
  for (int i = 0; i < 12; ++i) power = power * power;
  EXPECT_LT(RoundTrip(Storing(power, {x})).size(), 600);
}

// Parts are shared within a generator, between two, and between one and what surrounds it.
TEST(Printer, PartsSharedAmongReductionsParseBackWithTheirValue) {
  std::mt19937 random(4);  // NOLINT: repeatable on purpose.
  const Exprs open = {Symbol("i"), Symbol("j")};
  const auto summed = [](const Expr& body, const Expr& variable, const Expr& extent) {
    const Expr counter = Symbol("k");
    return Reduce(ExprKind::kAdd, counter, extent, Substitute(body, {{variable, counter}}));
  };
  int with_names = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Exprs pool = {open[0] + 1, open[1] * 3, open[0] - open[1], 5};
    const auto pick = [&] { return pool.end()[-1 - static_cast<int>(random() % 4)]; };
    for (int step = 0; step < 10; ++step) {
      const Expr part = pick();
      const Expr& variable = open[random() % 2];
      if (random() % 3 != 0) {
        pool.push_back(part * 7 - pick());
      } else {
        pool.push_back(summed(part, variable, random() % 4 == 0 ? FloorModulo(pick(), 3) : 2));
      }
    }
    const Expr closed = summed(summed(pool.back(), open[0], 2), open[1], 2);
    const std::string text = RoundTrip(Storing(closed));
    ASSERT_FALSE(HasFailure());
    ASSERT_EQ(Evaluate(StoredBy(ParseScript(text))), Evaluate(closed).value()) << text;
    with_names += static_cast<int>(text.find(":=") != std::string::npos);
  }
  EXPECT_GT(with_names, 100);
}

TEST(Printer, SizesStayApartFromOtherVariables) {
  const Expr size = Symbol("n");
  const Expr other = Variable("n", DType::kInt64);
  const Expr read = StoredBy(ParseScript(RoundTrip(Storing(size + other, {size, other}))));
  EXPECT_TRUE(read[0]->is_size);
  EXPECT_FALSE(read[1]->is_size);

  const std::string declarations = "p = T.int64(is_size_var=False)\n        q = T.int64()";
  EXPECT_THAT(Normalized(InFunction("p, q = T.int64(is_size_var=False), T.int64()\n"
                                    "return R.match_cast(x, R.Tensor((p, q)))")),
              HasSubstr(declarations));
}

TEST(Printer, KernelStatementsParseBack) {
  const std::string text = R"text(@T.prim_func
def f[n, m: T.int64](a: T.Buffer((n, m), "float32"), b: T.Buffer((), "float32"), k: T.size):
    T.func_attr({"tirx.is_host_func": True, "target": "opencl"})
    row = T.alloc_buffer((4,), "float32")
    T.check(k < n, k, n, "it's \"{0}\"\n")
    for i, j in T.grid(n, 4):
        for h in range(i):
            v: T.int64 = T.checked_index(T.size_add(h, k), -n, n, "a")
            if (v < 0) & (a[v, 0] < b[()]):
                pass
            else:
                row[j] = T.amax(T.sum(a[r, s] for s in range(r)) for r in range(n))
)text";
  EXPECT_EQ(Print(ParseScript(text).kernels[0]), text);
}

TEST(Printer, AnyNameBecomesADistinctIdentifier) {
  Program program;
  Builder builder(program);
  const Type type = Type::Tensor(DType::kFloat32, {Symbol("past + seq"), Symbol("T")});
  const Atom input = Atom::Variable("input.1", type);
  const Block body = builder.BuildBlock({input}, [&] {
    Atom value = input;
    for (const char* name : {"/layer.0/Add", "layer_0_Add", "if", "12", "größe"})
      value = builder.Call("exp", {value}, {}, name);
    return value;
  });
  program.functions.push_back({"main graph", body, type});
  const std::string text = RoundTrip(program);
  for (const char* part : {"def main_graph[past_seq, T_](input_1:", "R.exp(layer_0_Add)",
                           "R.exp(layer_0_Add_1)", "R.exp(if_)", "R.exp(v12)", "return größe"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
}

TEST(Printer, LargeConstantsGoToATable) {
  const Program program = ParseScript(InFunction("return R.const([" + Repeat("1, 2, 3, ", 6) +
                                                 "], 'uint8'), R.const([[0.1], [float('-inf')]])"));
  const std::string text = RoundTrip(program);
  EXPECT_THAT(
      text, HasSubstr(R"(R.const(shape=(18,), dtype="uint8", base64="AQIDAQIDAQIDAQIDAQIDAQID"))"));
  EXPECT_THAT(
      text,
      HasSubstr(
          R"((metadata["relax.expr.Constant"][0], R.const([[0.1], [float("-inf")]], "float32")))"));
  EXPECT_THAT(ScriptError(Print(program, ConstantData::kOmitted)),
              HasSubstr("printed without the data"));
}

}  // namespace
}  // namespace limber::compiler
