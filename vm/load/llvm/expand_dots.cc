// An architecture's instruction where one fits, and otherwise simpler products, or plain
// arithmetic.

#include "vm/load/llvm/expand_dots.h"

#include <string>
#include <utility>
#include <vector>

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "vm/base/architectures/architecture.h"
#include "vm/format/dot_products.h"
#include "vm/load/llvm/pinning.h"

namespace limber::vm {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

struct Operands {
  Value* sums;
  Value* left;
  Value* right;
};

class Expansion {
 public:
  Expansion(llvm::CallInst& call, const Target& target)
      : builder_(&call),
        module_(*call.getModule()),
        target_(target),
        type_(llvm::cast<llvm::FixedVectorType>(call.getType())) {}

  Value* Of(const DotProduct& product, const Operands& operands) {
    const int bits = static_cast<int>(type_->getPrimitiveSizeInBits());
    for (const DotInstruction& instruction : target_.architecture().dots) {
      if (instruction.product == product.name && bits % instruction.bits == 0 &&
          target_.Has(instruction.feature)) {
        return With(product, instruction, bits / instruction.bits, operands);
      }
    }
    if (product.is_matrix) return InHalves(product, operands);
    if (product.left == DType::kInt16) return InWideningProducts(operands);
    return product.group() == 4 ? InWords(product, operands) : Plain(product, operands);
  }

 private:
  Value* With(const DotProduct& product, const DotInstruction& instruction, int count,
              const Operands& operands) {
    const int lanes = static_cast<int>(type_->getNumElements()) / count;
    const intrinsic::ID id = llvm::Function::lookupIntrinsicID(instruction.intrinsic);
    std::vector<llvm::Type*> overloads;
    if (intrinsic::isOverloaded(id)) {
      llvm::Type* factor = IsFloat(product.left) ? builder_.getBFloatTy() : builder_.getInt8Ty();
      overloads = {
          llvm::FixedVectorType::get(type_->getElementType(), lanes),
          llvm::FixedVectorType::get(factor, instruction.bits / 8 / ByteSize(product.left))};
    }
    llvm::Function* function = intrinsic::getDeclaration(&module_, id, overloads);
    llvm::Type* factor_type = function->getArg(1)->getType();
    std::vector<Value*> results;
    for (int i = 0; i < count; ++i) {
      const auto part = [&](Value* vector) {
        return builder_.CreateShuffleVector(vector,
                                            llvm::createSequentialMask(i * lanes, lanes, 0));
      };
      Value* sums = part(operands.sums);
      Value* left = builder_.CreateBitCast(part(operands.left), factor_type);
      Value* right = builder_.CreateBitCast(part(operands.right), factor_type);
      // The left factor is the one that repeats, and only an instruction's last can be a lane.
      if (target_.architecture().multiplies_by_lane && product.left == product.right &&
          !product.is_matrix)
        std::swap(left, right);
      Value* result = function->arg_size() == 3
                          ? builder_.CreateCall(function, {sums, left, right})
                          : builder_.CreateAdd(sums, builder_.CreateCall(function, {left, right}));
      // LLVM would regroup a chain of additions, or put products off until after later loads, and
      // then run out of registers.
      const bool may_move = function->arg_size() == 2 || target_.architecture().multiplies_by_lane;
      results.push_back(may_move ? Pinned(builder_, result, target_) : result);
    }
    return count == 1 ? results[0] : llvm::concatenateVectors(builder_, results);
  }

  // In this form, each is one widening multiplication.
  Value* InWideningProducts(const Operands& operands) {
    const unsigned lanes = type_->getNumElements();
    auto* words = llvm::FixedVectorType::get(builder_.getInt16Ty(), 2 * lanes);
    Value* sums = operands.sums;
    for (const int place : {0, 1}) {
      const auto widened = [&](Value* pairs) {
        auto* repeat = llvm::dyn_cast<llvm::ShuffleVectorInst>(pairs);
        const bool repeats = repeat != nullptr && repeat->isZeroEltSplat();
        Value* source = builder_.CreateBitCast(repeats ? repeat->getOperand(0) : pairs, words);
        return builder_.CreateSExt(
            builder_.CreateShuffleVector(source,
                                         llvm::createStrideMask(place, repeats ? 0 : 2, lanes)),
            type_);
      };
      Value* products = builder_.CreateMul(widened(operands.left), widened(operands.right));
      sums = Pinned(builder_, builder_.CreateAdd(sums, products), target_);
    }
    return sums;
  }

  // Each sum gains a product from the first half of its row and its column, and one from the
  // second.
  Value* InHalves(const DotProduct& product, const Operands& operands) {
    Value* sums = operands.sums;
    for (const int half : {0, 1}) {
      std::vector<int> rows;
      std::vector<int> columns;
      for (int lane = 0; lane < type_->getNumElements(); ++lane) {
        rows.push_back(lane / 2 * 2 + half);
        columns.push_back(lane / 4 * 4 + lane % 2 * 2 + half);
      }
      sums = Of(*FindDotProduct(product.sum, product.left, product.right),
                {sums, builder_.CreateShuffleVector(operands.left, rows),
                 builder_.CreateShuffleVector(operands.right, columns)});
    }
    return sums;
  }

  // The lower or the upper number of each pair in `vector`, widened to fill the pair's bits.
  Value* Half(Value* vector, DType dtype, bool is_upper) {
    const int width = 8 * ByteSize(dtype);
    auto* pairs = llvm::FixedVectorType::get(builder_.getIntNTy(2 * width),
                                             type_->getPrimitiveSizeInBits() / 2 / width);
    Value* at_top = builder_.CreateShl(builder_.CreateBitCast(vector, pairs), is_upper ? 0 : width);
    Value* number =
        IsSigned(dtype) ? builder_.CreateAShr(at_top, width) : builder_.CreateLShr(at_top, width);
    // A bfloat16 is the upper half of a float32.
    return builder_.CreateBitCast(IsFloat(dtype) ? builder_.CreateShl(number, width) : number,
                                  type_);
  }

  // Four bytes are two pairs of words.
  Value* InWords(const DotProduct& product, const Operands& operands) {
    const DotProduct& words = *FindDotProduct(DType::kInt32, DType::kInt16, DType::kInt16);
    Value* sums = operands.sums;
    for (const bool is_upper : {true, false}) {
      sums = Of(words, {sums, Half(operands.left, product.left, is_upper),
                        Half(operands.right, product.right, is_upper)});
    }
    return sums;
  }

  Value* Plain(const DotProduct& product, const Operands& operands) {
    Value* sums = operands.sums;
    for (const bool is_upper : {true, false}) {
      Value* left = Half(operands.left, product.left, is_upper);
      Value* right = Half(operands.right, product.right, is_upper);
      sums = IsFloat(product.sum)
                 ? builder_.CreateIntrinsic(intrinsic::fmuladd, {type_}, {left, right, sums})
                 : builder_.CreateAdd(sums, builder_.CreateMul(left, right));
    }
    return sums;
  }

  llvm::IRBuilder<> builder_;
  llvm::Module& module_;
  const Target& target_;
  llvm::FixedVectorType* type_;
};

}  // namespace

void ExpandDotProducts(llvm::Module& module, const Target& target) {
  for (const DotProduct& product : kDotProducts) {
    const std::string prefix = product.SymbolPrefix();
    for (llvm::Function& function : module) {
      if (!function.getName().starts_with(prefix)) continue;
      for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
        auto* call = llvm::cast<llvm::CallInst>(user);
        const Operands operands = {call->getArgOperand(0), call->getArgOperand(1),
                                   call->getArgOperand(2)};
        call->replaceAllUsesWith(Expansion(*call, target).Of(product, operands));
        call->eraseFromParent();
      }
    }
  }
}

}  // namespace limber::vm
