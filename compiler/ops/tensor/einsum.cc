// einsum, as a series of matrix products from left to right.

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "compiler/ir/arith/printer.h"
#include "compiler/ops/common/broadcast.h"
#include "compiler/ops/common/support.h"
#include "compiler/ops/families.h"

namespace limber::compiler {
namespace {

// One character for each axis: its letter, or under "..." its distance from the last of those.
using Labels = std::string;

struct Term {
  Atom tensor;
  Labels labels;
};

bool Has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

// Those of `labels` that are among `others`, or else those that are not.
Labels Filtered(Labels labels, const Labels& others, bool is_among) {
  std::erase_if(labels, [&](char label) { return Has(others, label) != is_among; });
  return labels;
}

// Reads one subscript, in which "..." stands for `unnamed` axes.
Labels ReadLabels(std::string text, int unnamed) {
  const size_t dots = text.find("...");
  if (dots != std::string::npos) text.erase(dots, 3);
  if (!std::ranges::all_of(text, absl::ascii_isalpha)) {
    Fail("a subscript may have only letters and one \"...\"");
  }
  for (int i = 0; dots != std::string::npos && i < unnamed; ++i) {
    text.insert(dots, 1, static_cast<char>(i));
  }
  return text;
}

class Einsum {
 public:
  Einsum(Builder& builder, const Atoms& operands, std::string subscripts) : builder_(builder) {
    std::erase(subscripts, ' ');
    const std::vector<std::string> sides = absl::StrSplit(subscripts, absl::MaxSplits("->", 1));
    const std::vector<std::string> inputs = absl::StrSplit(sides[0], ',');
    if (inputs.size() != operands.size()) {
      Fail("got ", inputs.size(), " subscripts for ", operands.size(), " operands");
    }
    Labels all;
    int most_unnamed = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      RequireSameDType(operands[0], operands[i]);
      const int unnamed = operands[i].rank() - static_cast<int>(ReadLabels(inputs[i], 0).size());
      const Labels labels = ReadLabels(inputs[i], unnamed);
      if (labels.size() != operands[i].rank()) {
        Fail("the subscript ", inputs[i], " does not fit ", ToString(operands[i].shape()));
      }
      most_unnamed = std::max(most_unnamed, unnamed);
      all += labels;
      AddTerm({Widen(builder, operands[i]), labels});
    }
    result_ = ReadLabels(sides.size() == 2 ? sides[1] : "...", most_unnamed);
    for (const auto& [label, size] : sizes_) {
      const bool is_implied = absl::ascii_isalpha(label) && std::ranges::count(all, label) == 1;
      if (sides.size() == 1 && is_implied) result_ += label;
    }
    for (const char label : result_) {
      if (Has(all, label) && std::ranges::count(result_, label) == 1) continue;
      Fail("the result's subscript ", std::string(1, label), " is repeated, or is in no operand");
    }
  }

  Atom Compute() {
    Term product = Prepared(terms_[0], NeededAfter(0));
    for (size_t i = 1; i < terms_.size(); ++i) {
      const Labels needed = NeededAfter(i);
      product = Multiply(product, Prepared(terms_[i], needed + product.labels), needed);
    }
    return Arranged(product, result_);
  }

 private:
  void AddTerm(Term term) {
    for (size_t axis = term.labels.size(); axis-- > 0;) {
      if (term.labels.find(term.labels[axis]) < axis) return AddTerm(Diagonal(term, axis));
    }
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      Expr& size = sizes_.try_emplace(term.labels[axis], 1).first->second;
      size = BroadcastShapes(builder_, {size}, {term.tensor.shape()[axis]})[0];
    }
    terms_.push_back(std::move(term));
  }

  // Merges the axis `second` with the first that has its label.
  Term Diagonal(const Term& term, size_t second) {
    const size_t first = term.labels.find(term.labels[second]);
    const Expr& size = term.tensor.shape()[first];
    builder_.RequireEqual(size, term.tensor.shape()[second], "a repeated subscript needs one size");
    std::vector<int64_t> order = {static_cast<int64_t>(first), static_cast<int64_t>(second)};
    Labels labels(1, term.labels[first]);
    for (size_t axis = 0; axis < term.labels.size(); ++axis) {
      if (axis == first || axis == second) continue;
      order.push_back(static_cast<int64_t>(axis));
      labels += term.labels[axis];
    }
    const Atom pairs = builder_.Call(
        "broadcast_to", {PositionsAlong(builder_, {size, 2}, 0), Atom::Shape({size, 2})});
    const Atom square = builder_.Call("permute_dims", {term.tensor, Atom::Integers(order)});
    return {builder_.Call("gather_nd", {square, pairs}), labels};
  }

  Labels NeededAfter(size_t position) const {
    Labels needed = result_;
    for (size_t i = position + 1; i < terms_.size(); ++i) needed += terms_[i].labels;
    return needed;
  }

  Exprs Sizes(const Labels& labels) const {
    Exprs sizes;
    for (const char label : labels) sizes.push_back(sizes_.at(label));
    return sizes;
  }

  static Atom AxesOf(const Term& term, const Labels& labels) {
    std::vector<int64_t> axes;
    for (const char label : labels) axes.push_back(static_cast<int64_t>(term.labels.find(label)));
    return Atom::Integers(axes);
  }

  Atom Arranged(const Term& term, const Labels& labels) {
    return builder_.Call("permute_dims", {term.tensor, AxesOf(term, labels)});
  }

  // `term` at its full size, summed over the axes that nothing else needs.
  Term Prepared(const Term& term, const Labels& needed) {
    Atom tensor = term.tensor;
    const Exprs shape = Sizes(term.labels);
    if (shape != tensor.shape())
      tensor = builder_.Call("broadcast_to", {tensor, Atom::Shape(shape)});
    const Labels summed = Filtered(term.labels, needed, false);
    if (!summed.empty()) tensor = builder_.Call("sum", {tensor, AxesOf(term, summed)});
    return {tensor, Filtered(term.labels, needed, true)};
  }

  Term Multiply(const Term& left, const Term& right, const Labels& needed) {
    const Labels shared = Filtered(left.labels, right.labels, true);
    const Labels batch = Filtered(shared, needed, true);
    const Labels depth = Filtered(shared, needed, false);
    const Labels rows = Filtered(left.labels, shared, false);
    const Labels columns = Filtered(right.labels, shared, false);
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      return Reshape(builder_, Arranged(term, batch + down + across),
                     {Product(Sizes(batch)), Product(Sizes(down)), Product(Sizes(across))});
    };
    const Atom product =
        builder_.Call("matmul", {matrices(left, rows, depth), matrices(right, depth, columns)});
    const Labels labels = batch + rows + columns;
    return {Reshape(builder_, product, Sizes(labels)), labels};
  }

  Builder& builder_;
  std::vector<Term> terms_;
  std::map<char, Expr> sizes_;
  Labels result_;
};

Atom ComposeEinsum(Builder& builder, const Atoms& arguments) {
  const Atoms& operands = arguments[0].fields();
  const Atom result = Einsum(builder, operands, arguments[1].text()).Compute();
  return Converted(builder, result, operands[0].dtype());
}

}  // namespace

Operators EinsumOperators() {
  return {
      {.name = "einsum",
       .summary = "Sums products by NumPy's subscripts, taking the operands from left to right.",
       .parameters = {{"operands", Parameter::Kind::kTensors},
                      {"subscripts", Parameter::Kind::kString}},
       .compose = ComposeEinsum}};
}

}  // namespace limber::compiler
