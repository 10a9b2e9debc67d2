// The verifier refuses each kind of damage to a good executable, and says where it is.
#include "vm/format/verifier.h"

#include <functional>

#include "tests/vm/support.h"
#include "vm/format/disassembler.h"

namespace limber::vm {
namespace {

// Positions in DoublingChain(1).
constexpr int kKernel = 6;
constexpr int kReturn = 7;

void ExpectRefusal(const std::string& phrase, const std::function<void(Function&)>& damage) {
  Assembler a = DoublingChain(1);
  ASSERT_TRUE(Verify(a.executable).ok());
  damage(a.function());
  EXPECT_TRUE(FailsWith(Verify(a.executable), {"function main", phrase}));
}

void ExpectOperandRefusal(const std::string& phrase, int instruction, int index, Operand operand) {
  ExpectRefusal(phrase,
                [&](Function& f) { f.instructions[instruction].operands[index] = operand; });
}

TEST(VerifierTest, RefusesBadOperands) {
  ExpectOperandRefusal("instruction 7: operand 0: register 99", kReturn, 0, R(99));
  ExpectOperandRefusal("register -1", kReturn, 0, R(-1));
  ExpectOperandRefusal("constant 99", kReturn, 0, Operand::Constant(99));
  ExpectOperandRefusal("function 1", kReturn, 0, Operand::Function(1));
  ExpectOperandRefusal("kind 77", kReturn, 0, {OperandKind{77}});
  ExpectOperandRefusal("only kernels", kReturn, 0, H(0));
  ExpectOperandRefusal("only kernels", kReturn, 0, R(0).Plus(I(4)));
  ExpectOperandRefusal("heap slot 1", kKernel, 2, H(1));
  ExpectOperandRefusal("heap slot 1", kKernel, 0, R(0).Plus(H(1)));
  ExpectOperandRefusal("offset -4", kKernel, 0, R(0).Plus(I(-4)));
  ExpectOperandRefusal("an offset must be", kKernel, 0, R(0).Plus(R(0)));
  ExpectOperandRefusal("only an address", kKernel, 2, R(0).Plus(I(4)));
  ExpectOperandRefusal("does not fit", kKernel, 0, I(4096));
  ExpectOperandRefusal("does not fit", kKernel, 0, Operand::Constant(0));
}

TEST(VerifierTest, RefusesBadInstructions) {
  ExpectRefusal("opcode 200", [](Function& f) { f.instructions[0].opcode = Opcode{200}; });
  ExpectRefusal("builtin 99", [](Function& f) { f.instructions[0].target = 99; });
  ExpectRefusal("kernel 1", [](Function& f) { f.instructions[kKernel].target = 1; });
  ExpectRefusal("no destination", [](Function& f) { f.instructions[kKernel].destination = 0; });
  ExpectRefusal("3 operands", [](Function& f) { f.instructions[kKernel].operands.pop_back(); });
  ExpectRefusal("never written", [](Function& f) { f.instructions[0].destination = kNoRegister; });
  ExpectRefusal("jump target 8",
                [](Function& f) { f.instructions[kReturn] = {Opcode::kJump, kNoRegister, 8}; });
  ExpectRefusal("1 operands",
                [](Function& f) { f.instructions[kReturn] = {Opcode::kTailCall, kNoRegister, 0}; });
}

TEST(VerifierTest, RefusesBadFunctions) {
  ExpectRefusal("runs past", [](Function& f) { f.instructions.pop_back(); });
  ExpectRefusal("runs past", [](Function& f) { f.instructions.clear(); });
  ExpectRefusal("cannot hold", [](Function& f) { f.register_count = -1; });
  ExpectRefusal("limit", [](Function& f) { f.register_count = kMaxFrameEntries + 1; });
  ExpectRefusal("a layout", [](Function& f) { f.layouts.push_back({DType::kBool, {H(5)}}); });
  ExpectRefusal("variable y", [](Function& f) { f.variables.push_back({"y", {}, R(9)}); });
  ExpectRefusal("variable y",
                [](Function& f) { f.variables.push_back({.name = "y", .absorbed_by = 99}); });
  Assembler twice = DoublingChain(1);
  twice.Begin("main", {}).Return(I(0));
  EXPECT_TRUE(FailsWith(Verify(twice.executable), {"defined twice"}));
}

TEST(DisassemblerTest, ShowsNamesOperandsAndLocations) {
  Assembler a;
  a.Begin("main", {"x"}, {{"n", "parameter x"}});
  a.Emit(Opcode::kBranch, 2, {a.Builtin("read_if_cond", {R(0)})});
  a.Kernel(nullptr, {SlotKind::kAddress, SlotKind::kInteger}, {R(0).Plus(H(0)), I(3)});
  a.Return(a.Text("a\n"));
  EXPECT_EQ(Disassemble(a.executable), R"(function main(x: any) -> any
  2 registers, 1 heap slots
  h0 = n  # bound by parameter x
    0  %1 = builtin vm.builtin.read_if_cond(%0)  # test.py:1:1
    1  branch %1 else 2  # test.py:2:1
    2  kernel kernel0(%0+h0, 3)  # test.py:3:1
    3  return "a\n"  # test.py:4:1
)");
}

}  // namespace
}  // namespace limber::vm
