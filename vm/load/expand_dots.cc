// A table of instructions, and the plain arithmetic that serves where none fits.

#include "vm/load/expand_dots.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "vm/format/dot_products.h"

namespace limber::vm {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

// One that takes two operands leaves the addition to another instruction.
struct Instruction {
  std::string_view product;
  const char* feature;
  int bits;
  intrinsic::ID id;
};

// The first that fits is used.
constexpr Instruction kInstructions[] = {
    {"bytes", "avx512vnni", 512, intrinsic::x86_avx512_vpdpbusd_512},
    {"bytes", "avxvnni", 256, intrinsic::x86_avx512_vpdpbusd_256},
    {"bytes", "avx512vnni", 256, intrinsic::x86_avx512_vpdpbusd_256},
    {"words", "avx512vnni", 512, intrinsic::x86_avx512_vpdpwssd_512},
    {"words", "avx512bw", 512, intrinsic::x86_avx512_pmaddw_d_512},
    {"words", "avxvnni", 256, intrinsic::x86_avx512_vpdpwssd_256},
    {"words", "avx2", 256, intrinsic::x86_avx2_pmadd_wd},
    {"words", "sse2", 128, intrinsic::x86_sse2_pmadd_wd},
    {"byte_pairs", "avx512bw", 512, intrinsic::x86_avx512_pmaddubs_w_512},
    {"byte_pairs", "avx2", 256, intrinsic::x86_avx2_pmadd_ub_sw},
    {"byte_pairs", "ssse3", 128, intrinsic::x86_ssse3_pmadd_ub_sw_128},
    {"bfloats", "avx512bf16", 512, intrinsic::x86_avx512bf16_dpbf16ps_512},
};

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
    for (const Instruction& instruction : kInstructions) {
      if (instruction.product == product.name && bits % instruction.bits == 0 &&
          target_.Has(instruction.feature)) {
        return With(instruction, bits / instruction.bits, operands);
      }
    }
    return product.group() == 4 ? InWords(product, operands) : Plain(product, operands);
  }

 private:
  Value* With(const Instruction& instruction, int count, const Operands& operands) {
    llvm::Function* function = intrinsic::getDeclaration(&module_, instruction.id);
    const int lanes = static_cast<int>(type_->getNumElements()) / count;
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
      results.push_back(
          function->arg_size() == 3
              ? builder_.CreateCall(function, {sums, left, right})
              : Pinned(builder_.CreateAdd(sums, builder_.CreateCall(function, {left, right}))));
    }
    return count == 1 ? results[0] : llvm::concatenateVectors(builder_, results);
  }

  // `sums`, through an empty statement of assembly. LLVM would otherwise regroup a chain of integer
  // additions, and then run out of registers.
  Value* Pinned(Value* sums) {
    auto* type = llvm::FunctionType::get(sums->getType(), {sums->getType()}, false);
    return builder_.CreateCall(llvm::InlineAsm::get(type, "", "=v,0", /*hasSideEffects=*/true),
                               {sums});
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
    const DotProduct& words = *std::ranges::find(kDotProducts, DType::kInt16, &DotProduct::left);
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
