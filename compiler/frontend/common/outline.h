// What a front end knows of a value beyond its type. An operator needs a tensor of one rank. But a
// model may also have sequences, values that may be absent, strings, and tensors whose rank is
// chosen at run time.

#ifndef LIMBER_COMPILER_FRONTEND_COMMON_OUTLINE_H_
#define LIMBER_COMPILER_FRONTEND_COMMON_OUTLINE_H_

#include <map>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/graph/builder.h"
#include "compiler/ir/graph/traverse.h"

namespace limber::compiler {

struct Outline {
  using Sizes = std::vector<std::optional<Expr>>;

  // Of a tensor, or of the tensors in a sequence.
  DType dtype;
  std::map<int, Sizes> shapes = {};  // For each rank that it may have, the sizes that are known.
  bool is_text = false;              // Its elements are the int64 numbers of strings.
  bool is_sequence = false;
  bool is_optional = false;
  // For a matrix whose rows stand for maps: the key of each column, which may number a string.
  std::vector<int64_t> keys = {};
  bool has_text_keys = false;

  // Whether operators take it.
  bool is_tensor() const { return shapes.size() == 1 && !is_sequence && !is_optional; }
  const Sizes& sizes() const { return shapes.begin()->second; }

  // These give an outline that differs in one way.
  Outline OfRank(int rank) const;
  Outline Item() const { return {dtype, shapes, is_text}; }
  Outline Sequence() const { return {dtype, shapes, is_text, true}; }
  Outline Present() const { return {dtype, shapes, is_text, is_sequence}; }

  // Makes this fit the values of `other` too. Returns whether it had to change.
  bool Widen(const Outline& other, const Analyzer& analyzer);
  // Drops the sizes that have no value where `builder` is now.
  void ForgetUndefined(const Builder& builder);
  // With a new symbol for each size that is not known.
  Type NewType(Builder& builder) const;
};

// One way in which a choice may go. It gives a tuple.
struct Branch {
  Block block;
  std::vector<Outline> outlines;
};

// The outline of every value in one function.
class Outlines {
 public:
  explicit Outlines(Builder& builder) : builder_(builder) {}

  Builder& builder() const { return builder_; }

  Outline Of(const Atom& value) const;
  bool IsText(const Atom& value) const {
    return known_.contains(value) && known_.at(value).is_text;
  }
  bool HasKeys(const Atom& value) const {
    return known_.contains(value) && !known_.at(value).keys.empty();
  }
  // Returns `value`, whose type must be one that NewType could give, or be less exact.
  Atom Set(const Atom& value, const Outline& outline);
  // A new variable for `value`. If the outline is a tensor's, it is checked at run time.
  Atom Cast(const Atom& value, const Outline& outline);

  Branch BuildBranch(absl::FunctionRef<Atoms()> body);
  // What the branches' values have in common.
  std::vector<Outline> Join(const std::vector<Branch>& branches) const;
  // The values of the first branch whose condition holds. The last branch has no condition.
  Atoms Choose(const Atoms& conditions, std::vector<Branch> branches);

 private:
  Builder& builder_;
  AtomMap<Outline> known_;  // Those that a type does not show.
};

// A call of one of the runtime's own functions.
Atom CallBuiltin(Builder& builder, const char* name, Atoms arguments, Type result = {});
// The same for one that gives a shape of one size.
Expr SizeFromBuiltin(Builder& builder, const char* name, const Atom& argument);

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_FRONTEND_COMMON_OUTLINE_H_
