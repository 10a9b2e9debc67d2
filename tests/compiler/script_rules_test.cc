// The language's rules that leave no trace in a result: for each, text that keeps it and text that
// breaks it. Also the limits on sizes, at their edges.

#include <sys/mman.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/frontend/script/parser.h"
#include "compiler/ir/graph/printer.h"
#include "compiler/ir/graph/verifier.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace limber::compiler {
namespace {

using ::testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

// The printed program, or "refused: " and why.
std::string Outcome(std::string_view text) {
  try {
    const Program program = ParseScript(text);
    Verify(program);
    return Print(program);
  } catch (const CompileError& error) {
    return absl::StrCat("refused: ", error.what());
  }
}

void ExpectAccepted(const Cases& cases) {
  for (const auto& [text, part] : cases) {
    EXPECT_THAT(Outcome(text), AllOf(HasSubstr("@I.ir_module"), HasSubstr(part)))
        << text.substr(0, 500);
  }
}

void ExpectRefused(const Cases& cases) {
  for (const auto& [text, why] : cases) {
    EXPECT_THAT(Outcome(text), AllOf(::testing::StartsWith("refused: "), HasSubstr(why)))
        << text.substr(0, 500);
  }
}

std::string Repeated(const std::string& text, int count) {
  std::string repeated;
  for (int i = 0; i < count; ++i) repeated += text;
  return repeated;
}

std::string Define(const std::string& signature, const std::string& body = "return x",
                   const std::string& decorator = "R.function") {
  return absl::StrCat("@", decorator, "\ndef ", signature, ":\n  ",
                      absl::StrReplaceAll(body, {{"\n", "\n  "}}), "\n");
}

std::string Main(const std::string& body, const std::string& decorator = "R.function") {
  return Define("main(x: R.Tensor(('n',), 'float32'), c: R.Tensor((), 'bool'))", body, decorator);
}

TEST(Rules, Signatures) {
  ExpectAccepted({
      {Define("f(x: R.Tensor) -> None", "return ()"), "-> R.Tuple"},
      {Define("f(0_1_bias: R.Tensor((1_000,)))", "return 0_1_bias"), "bias: R.Tensor((1000,))"},
      {Define("f(x: R.Tensor('int8', ndim=2), y: R.Object)"), "y: R.Any"},
      {Define("f(x: R.Tensor(('n + 1',)), y: R.Shape(['n']))"), "f[n](x: R.Tensor((n + 1,))"},
      {Define("f[n: int, unused](x: R.Tensor((n, n * 2)))"), "f[n]("},
      {"n = TypeVar('n')\n" + Define("f(x: R.Tensor((n,)))"), "f[n]("},
      {Define("f(k: R.Prim('int64'), x: R.Tensor((k,)))"), "x: R.Tensor((k"},
      {Define("f(x: R.Tensor((n,)))", "n = T.int64()\nreturn x"), "f[n]("},
      {Define("f(x: R.Tensor((2,), 'int8')) -> R.Tensor"), R"(-> R.Tensor((2,), "int8"))"},
      {Define("f(s: R.Shape(ndim=2), x: R.Tensor(s, 'int8'))"), "x: R.Tensor("},
  });
  ExpectRefused({
      {Define("f(x)"), "needs a type annotation"},
      {Define("f(x: R.Tensor(('n + 1',)))"), "nothing gives 'n' a value"},
      {Define("f(x: R.Tensor) -> R.Tensor(('m',))"), "nothing gives 'm' a value"},
      {Define("f(x: R.Tensor((k,)), k: R.Prim('int64'))"), "'k' is not defined"},
      {Define("f[n: float](x: R.Tensor((n,)))"), "stands for an integer"},
      {Define("f[n = 3](x: R.Tensor((n,)))"), "cannot have a default"},
      {"n = TypeVar('n', int, float)\n" + Main("return x"), "takes at most 1"},
  });
}

TEST(Rules, DeclarationsAndAssignments) {
  ExpectAccepted({
      {Main("m, n = T.int64(), T.var('int64')\nreturn R.shape([n])"), "R.shape([n])"},
      {Main("k = n + 1\nj = I.meta_var(k)\nreturn R.shape([j])"),
       ":\n        return R.shape([n + 1"},
      {Main("k = R.prim_value(n + 1)\nreturn k"), "= R.prim_value(n + 1)\n        return k"},
      {Main("a, b, d = 1, 0.5, True\nreturn a"), R"(R.const(0.5, "float32"))"},
      {Main("x = -x\nx = -x\nreturn x"), "R.negative(x_1)"},
      {Main("return (x >= x, 2)"), "R.greater_equal(x, x)"},
  });
  ExpectRefused({
      {Main("n = T.int32()"), "declared as int32, but is already int64"},
      {Main("k = n + 1\nk = T.int64()"), "cannot declare 'k'"},
      {Main("a = b = x\nreturn a"), "cannot be chained"},
      {Main("y: R.Tensor = R.match_cast(x, R.Tensor((3,)))"), "differs from the type"},
      {Main("R.exp(x)\nreturn x"), "is dropped"},
      {Main("m = T.int64()\nreturn R.zeros((m,), 'int8')"), "symbol m"},
      {Main("for i in range(3): pass"), "has no loops"},
      {Main("return R.emit_te(x)"), "show_meta=True"},
      {Main("return metadata['relax.expr.Constant'][0]"), "table of constants is missing"},
      {Main("return x", "R.macro(hygienic=True)"), "show_meta=True"},
  });
}

TEST(Rules, BlocksAndBranches) {
  const std::string dataflow = "with R.dataflow():\n  ";
  ExpectAccepted({
      {Main(dataflow + "y = -x\n  return y"), "return y"},
      {Main(dataflow + "pass\nreturn x"), ":\n        return x"},
      {Main("m = T.int64()\nif c:\n  y = R.match_cast(x, R.Tensor((m,), 'float32'))\n"
            "else:\n  y = x\nreturn y"),
       R"(-> R.Tensor(ndim=1, dtype="float32"))"},
  });
  ExpectRefused({
      {Main("with R.dataflow() as d:\n  pass"), "no 'as'"},
      {Main("with R.dataflow(), R.dataflow():\n  pass"), "takes one item"},
      {Main(dataflow + "y = -x\nreturn y"), "local to its dataflow block"},
      {Main(dataflow + "y = -x\n  R.output(y)\n  R.output(y)"), "nothing can follow R.output"},
      {Main("R.output(x)"), "cannot be used here"},
      {Main(dataflow + "y = R.call_packed('f', x)", "R.function(pure=False)"), "dataflow block"},
      {Main("if c:\n  y = x\nreturn y"), "needs an else"},
      {Main("if c:\n  pass\nelse:\n  y = x"), "must end by binding a name"},
      {Main("if x:\n  y = x\nelse:\n  y = x"), "a condition must be"},
  });
}

TEST(Rules, FunctionsAndTheirAttributes) {
  const std::string local = Define("g(y: R.Tensor)", "return y");
  ExpectAccepted({
      {Main("R.func_attr({'global_symbol': 'main'})\nreturn x"), "def main"},
      {Define("f(b: T.Buffer((1,)))", "with T.attr({}):\n  b[0] = 1", "T.prim_func"), "b[0] = "},
      {Main(Define("g(y: R.Tensor)", "return g(y)") + "return x"), "-> R.Any"},
  });
  ExpectRefused({
      {Main("return x", "R.function(pure='no')"), "expected True or False"},
      {Main("def g(y: R.Tensor):\n  return y"), "needs the decorator"},
      {Main(Define("g()", "pass", "T.prim_func")), "cannot be defined inside"},
      {Main(local + local), "already defined in this scope"},
      {Main(local + "return g({})"), "expected a Relax value"},
      {Main("R.func_attr({'relax.force_pure': True})", "R.function(pure=False)"), "contradicts"},
      {Main("R.func_attr({'global_symbol': 'other'})"), "must be the function's name"},
      {Main("R.func_attr({'global_symbol': 'main'})", "R.function(private=True)"), "private"},
      {Main("R.func_attr({'num_input': 3})"), "there are 2 parameters"},
      {Define("f(b: T.Buffer((1,))) -> T.float32", "return b[0]", "T.prim_func"), "only scalars"},
      {Define("f()", "T.call_packed('sort')", "T.prim_func"), "TVM's libraries"},
      {Define("f(b: T.Buffer((1,), elem_offset=4))", "pass", "T.prim_func"), "at an offset"},
  });
}

TEST(Rules, AnAnnotationThatOnlyACheckProvesIsKept) {
  const std::string text =
      Outcome(Main("R.check(n <= 6, n, 6, 'long')\nwith R.fused():\n"
                   "  y: R.Tensor((min(n, 6),), 'float32') = R.exp(x)\n  R.output(y)\nreturn -y"));
  EXPECT_THAT(text, HasSubstr(R"(y: R.Tensor((T.min(n, 6),), "float32") = R.exp(x))"));
  EXPECT_THAT(text, ::testing::Not(HasSubstr("match_cast")));
  EXPECT_EQ(Outcome(text), text);
}

TEST(Limits, SizesAreAcceptedUpToEachLimitAndRefusedPastIt) {
  const auto rank = [](int count) {
    return Define("f(x: R.Tensor((" + Repeated("1,", count) + ")))");
  };
  const auto fields = [](int count) {
    return Define("f(x: R.Tuple(" + Repeated("R.Any,", count) + "))");
  };
  const auto depth = [](int count) {
    return "t = ()\n" + Repeated("t = (t,)\n", count - 1) + Main("return x");
  };
  const auto items = [](const char* extra) {
    return absl::StrCat("row = [", Repeated("0,", 2047), "]\nall = [", Repeated("row,", 2048),
                        extra, "]\n", Main("return x"));
  };
  const auto loops = [](int count) {
    return Define(
        "f()",
        "for " + Repeated("i, ", count - 1) + "i in T.grid(" + Repeated("1,", count) + "): pass",
        "T.prim_func");
  };
  ExpectAccepted({{rank(12), "f("},
                  {fields(65536), "f("},
                  {depth(256), "main"},
                  {items(""), "main"},
                  {loops(100), "f("}});
  ExpectRefused({{rank(13), "from 0 to 12"},
                 {fields(65537), "at most 65536"},
                 {depth(257), "more than 256"},
                 {items("0"), "at most 4194304"},
                 {loops(101), "more than 100"}});
}

// Untouched pages cost nothing, and their first NUL stops a reader that got past the limit.
TEST(Limits, AScriptMayHaveOneGibibyte) {
  constexpr size_t kLimit = size_t{1} << 30;
  void* pages = mmap(nullptr, kLimit + 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  const char* zeros = static_cast<const char*>(pages);
  EXPECT_THAT(Outcome({zeros, kLimit + 1}), HasSubstr("at most 1 GiB"));
  EXPECT_THAT(Outcome({zeros, kLimit}), ::testing::Not(HasSubstr("at most 1 GiB")));
  munmap(pages, kLimit + 1);
}

}  // namespace
}  // namespace limber::compiler
