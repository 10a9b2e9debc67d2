// The meanings of Python's operators, and of the `R.` and `T.` names that occur in expressions.
// Each `Call` function answers nullopt for a name that is not its own.

#ifndef LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_VOCABULARY_H_
#define LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_VOCABULARY_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/script/terms/evaluator.h"
#include "compiler/frontend/script/terms/term.h"

namespace limber::compiler::script {

// arithmetic.cc. On tensors these emit a binding, whose variable is named after `name`.
Term ApplyUnary(Evaluator& evaluator, const std::string& sign, const Term& operand,
                const std::string& name);
Term ApplyBinary(Evaluator& evaluator, const std::string& sign, const Term& left, const Term& right,
                 const std::string& name);
// Gives scalars one dtype: the widest, to which literals add nothing if they fit it.
Exprs Unify(Evaluator& evaluator, const Terms& terms);
// A scalar as `dtype`. A Python float is rounded only once.
Expr Convert(Evaluator& evaluator, const Term& term, DType dtype);
Expr ToCondition(Evaluator& evaluator, const Term& term);

// intrinsics.cc: T.exp, T.Cast, T.int64 and the like.
std::optional<Term> CallIntrinsic(Evaluator& evaluator, const Arguments& arguments);
std::vector<std::string> IntrinsicNames();

// types.cc: R.Tensor, T.Buffer and the like.
std::optional<Term> CallTypeConstructor(Evaluator& evaluator, const Arguments& arguments);
std::vector<std::string> TypeNames();
Type ToType(Evaluator& evaluator, const Term& term);
Buffer ToBuffer(Evaluator& evaluator, const std::string& name, Arguments arguments);
// What `T.float32` or `T.size` declares.
std::optional<Declaration> ScalarAnnotation(const Term& term);
// Refuses to make a tuple of `fields` that is too deep or too large to copy and to walk.
void CheckTupleSize(const std::vector<const Type*>& fields);

// constants.cc: R.const.
Atom MakeConstant(const Arguments& arguments);
Atom ConstantFromBytes(DType dtype, const std::vector<int64_t>& shape, std::string_view bytes);

// metadata.cc: TVM's table of constants, as a dict of one list.
Term LoadMetadata(const std::string& json);

// calls.cc: any call of a path, which may be one of those above, a literal such as R.shape, or an
// operator. An unknown name is an error.
Term CallPath(Evaluator& evaluator, Arguments arguments, const std::string& name);

}  // namespace limber::compiler::script

#endif  // LIMBER_COMPILER_FRONTEND_SCRIPT_TERMS_VOCABULARY_H_
