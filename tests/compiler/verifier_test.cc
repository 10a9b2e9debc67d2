// Both verifiers, on programs that are built or broken by hand, as no reader would make them.

#include "compiler/ir/loop/verifier.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <utility>
#include <vector>

#include "tests/compiler/pass_testing.h"

namespace limber::compiler {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(LoopVerifier, RejectsAHostFunctionThatHasATarget) {
  EXPECT_NO_THROW(Verify(PrimFunc{.name = "sizes", .is_host_func = true}));
  EXPECT_NO_THROW(Verify(PrimFunc{.name = "sizes", .target = "cuda"}));
  const Program program{.kernels = {{.name = "sizes", .is_host_func = true, .target = "cuda"}}};
  EXPECT_THAT([&] { Verify(program); },
              ThrowsMessage<CompileError>(
                  AllOf(HasSubstr("sizes"), HasSubstr("is_host_func"), HasSubstr("\"cuda\""))));
}

TEST(LoopVerifier, NamesEachFault) {
  const Expr i = Symbol("i");
  const Buffer out = MakeBuffer("out", DType::kInt64, {4});
  const Buffer local = MakeBuffer("local", DType::kInt64, {});
  const Stmt store = {Store{Load(out, {i}), i + 1}};
  const std::pair<Body, const char*> cases[] = {
      {{{For{i, 4, {store}}}, store}, "i is used where it is not defined"},
      {{{For{i, 4, {{Let{i, 0}}}}}}, "i is defined twice"},
      {{{Store{Load(out, {0}), Reduce(ExprKind::kAdd, i, 4, i) + i}}}, "i is used where"},
      {{{For{i, 4, {{Allocate{local}}}}}, {Store{Load(local, {}), 0}}}, "buffer local is used"},
      {{{Store{Load(out, {0}), Boolean(true)}}}, "bool is stored in out"},
      {{{Store{Load(out, {0, 0}), 0}}}, "given 2 indices"},
      {{{If{1, {}}}}, "a condition must be bool"},
  };
  for (const auto& [body, message] : cases) {
    const PrimFunc kernel = {"kernel", {out}, body};
    EXPECT_THAT([&] { Verify(kernel); }, ThrowsMessage<CompileError>(HasSubstr(message)));
  }
}

TEST(GraphVerifier, NamesEachFault) {
  const Program valid = After({}, R"(
    @R.function
    def main(c: R.Tensor((), "bool"), x: R.Tensor(ndim=1, dtype="int8")) -> R.Any:
        n = T.int64()
        if c:
            cast = R.match_cast(x, R.Tensor((n,), "int8"))
            y = R.negative(cast)
        else:
            y = Module.main(c, x)
        return y
)");
  ASSERT_NO_THROW(Verify(valid));
  const auto branch = [](Program& program, int side) -> std::vector<Binding>& {
    return program.functions[0].body.bindings[0].blocks[side].bindings;
  };
  const std::pair<std::function<void(Program&)>, const char*> cases[] = {
      {[&](Program& it) { std::swap(branch(it, 0)[0], branch(it, 0)[1]); }, "cast is used where"},
      {[&](Program& it) { it.functions[0].body.result = branch(it, 0)[0].variable; },
       "cast is used where"},
      {[&](Program& it) { branch(it, 1).push_back(branch(it, 0)[0]); }, "cast is defined twice"},
      {[&](Program& it) {
         it.functions[0].body.result = Atom::Shape(branch(it, 0)[0].variable.shape());
       },
       "the symbol n is used where"},
      {[&](Program& it) { branch(it, 0)[1].arguments.clear(); }, "R.negative takes 1"},
      {[&](Program& it) { branch(it, 1)[0].arguments[1] = Atom::Tuple({}); }, "main takes 2"},
      {[](Program& it) { it.functions[0].name = "other"; }, "no function named main"},
      {[](Program& it) { it.kernels.push_back({.name = "main"}); }, "two functions are named"},
  };
  for (const auto& [damage, message] : cases) {
    Program program = valid;
    damage(program);
    EXPECT_THAT([&] { Verify(program); }, ThrowsMessage<CompileError>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace limber::compiler
