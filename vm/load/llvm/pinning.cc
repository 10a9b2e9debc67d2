// A broadcast is a number put in the first lane of a vector, and then a shuffle. The pin goes
// between.

#include "vm/load/llvm/pinning.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "vm/base/architectures/architecture.h"

namespace limber::vm {
namespace {

// The calls that take `vector`, as it is or with its lanes rearranged.
int CallsThatTake(const llvm::Value& vector) {
  int calls = 0;
  for (const llvm::User* user : vector.users()) {
    if (llvm::isa<llvm::CallInst>(user)) ++calls;
    if (llvm::isa<llvm::ShuffleVectorInst, llvm::InsertElementInst, llvm::BitCastInst>(user))
      calls += CallsThatTake(*user);
  }
  return calls;
}

}  // namespace

llvm::Value* Pinned(llvm::IRBuilder<>& builder, llvm::Value* vector, const Target& target) {
  auto* type = llvm::FunctionType::get(vector->getType(), {vector->getType()}, false);
  const std::string constraints = absl::StrCat("=", target.architecture().vector_constraint, ",0");
  return builder.CreateCall(llvm::InlineAsm::get(type, "", constraints, /*hasSideEffects=*/true),
                            {vector});
}

void PinFactorsToLanes(llvm::Module& module, const Target& target) {
  namespace match = llvm::PatternMatch;
  if (!target.architecture().multiplies_by_lane) return;
  std::vector<llvm::Instruction*> factors;
  const auto first_lane =
      match::m_InsertElt(match::m_Undef(), match::m_Load(match::m_Value()), match::m_Zero());
  for (llvm::Function& function : module) {
    for (llvm::Instruction& factor : llvm::instructions(function)) {
      if (match::match(&factor, first_lane) && CallsThatTake(factor) > 1 &&
          factor.getType()->getPrimitiveSizeInBits() == 8 * target.vector_bytes &&
          factor.getType()->getScalarSizeInBits() >= 32)
        factors.push_back(&factor);
    }
  }
  for (llvm::Instruction* factor : factors) {
    // As an integer, it might pass through another kind of register.
    auto* number = llvm::cast<llvm::LoadInst>(factor->getOperand(1));
    llvm::IRBuilder<> builder(number);
    llvm::Type* real = number->getType()->getScalarSizeInBits() == 32 ? builder.getFloatTy()
                                                                      : builder.getDoubleTy();
    llvm::Value* vector = builder.CreateInsertElement(
        llvm::VectorType::get(real, llvm::cast<llvm::VectorType>(factor->getType())),
        builder.CreateAlignedLoad(real, number->getPointerOperand(), number->getAlign()),
        uint64_t{0});
    factor->replaceAllUsesWith(
        builder.CreateBitCast(Pinned(builder, vector, target), factor->getType()));
  }
}

}  // namespace limber::vm
