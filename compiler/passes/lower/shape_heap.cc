// Numbers the slots of a shape heap, and writes size arithmetic as straight-line loop IR.

#include "compiler/passes/lower/shape_heap.h"

namespace limber::compiler {
namespace {

// The same node on other operands, with overflow made an error.
Expr WithCheckedArithmetic(const Expr& expr, Exprs operands) {
  if (expr->dtype == DType::kInt64) {
    if (expr.Is(ExprKind::kAdd)) return Apply(ExprKind::kSizeAdd, std::move(operands));
    if (expr.Is(ExprKind::kSubtract)) return Apply(ExprKind::kSizeSubtract, std::move(operands));
    if (expr.Is(ExprKind::kMultiply)) return Apply(ExprKind::kSizeMultiply, std::move(operands));
    if (expr.Is(ExprKind::kNegate)) return Apply(ExprKind::kSizeSubtract, {0, operands[0]});
  }
  return WithOperands(expr, std::move(operands));
}

// A float's slot holds the bits of a double, which is also how a kernel takes it.
Expr ToSlot(const Expr& value) {
  return IsFloat(value->dtype) ? Reinterpret(DType::kInt64, Cast(DType::kFloat64, value))
                               : Cast(DType::kInt64, value);
}

Expr FromSlot(DType dtype, const Expr& slot) {
  return Cast(dtype, IsFloat(dtype) ? Reinterpret(DType::kFloat64, slot) : slot);
}

class ShapeFunctionWriter {
 public:
  explicit ShapeFunctionWriter(const ShapeHeap& heap)
      : heap_(heap), buffer_(MakeBuffer("heap", DType::kInt64, {heap.slots().size()})) {}

  PrimFunc Write(const ShapeWork& work) {
    for (const auto& [check, location] : work.checks) {
      location_ = location;
      Add(Assert{Compute(check.condition), Cast(DType::kInt64, Compute(check.first)),
                 Cast(DType::kInt64, Compute(check.second)), check.message});
    }
    for (const auto& [value, location] : work.values) {
      location_ = location;
      Add(Store{SlotOf(value), ToSlot(Compute(value))});
    }
    return {.name = "shape_func",
            .parameters = {buffer_},
            .body = std::move(body_),
            .is_host_func = true};
  }

 private:
  void Add(auto node) { body_.push_back({std::move(node), location_}); }

  Expr SlotOf(const Expr& value) const { return Load(buffer_, {heap_.IndexOf(value)}); }

  // A literal, or a variable that holds `expr`. Each distinct node is computed once.
  Expr Compute(const Expr& expr) {
    if (expr->operands.empty() && !expr.Is(ExprKind::kVariable)) return expr;
    if (const auto found = computed_.find(expr); found != computed_.end()) return found->second;
    const bool is_symbol = expr.Is(ExprKind::kVariable);
    const Expr value = is_symbol ? FromSlot(expr->dtype, SlotOf(expr)) : Evaluate(expr);
    Expr variable = Variable(is_symbol ? expr->text : "value", expr->dtype);
    Add(Let{variable, value});
    computed_.emplace(expr, variable);
    return variable;
  }

  Expr Evaluate(const Expr& expr) {
    Exprs operands;
    for (const Expr& operand : expr->operands) {
      const bool is_guarded = expr.Is(ExprKind::kIfThenElse) && !operands.empty();
      operands.push_back(is_guarded ? InPlace(operand) : Compute(operand));
    }
    return WithCheckedArithmetic(expr, std::move(operands));
  }

  // What a condition guards may fail, so it can't be computed ahead of that condition.
  Expr InPlace(const Expr& expr) {
    return Rewrite(expr, [&](const Expr& node) {
      return node->operands.empty() ? Compute(node) : WithCheckedArithmetic(node, node->operands);
    });
  }

  const ShapeHeap& heap_;
  const Buffer buffer_;
  Body body_;
  Location location_;
  ExprMap<Expr> computed_;
};

}  // namespace

int64_t ShapeHeap::Fill(const Expr& value, const std::string& bound_by) {
  const auto [entry, is_new] = indices_.emplace(value, slots_.size());
  if (is_new) {
    slots_.push_back({value, bound_by});
  } else if (slots_[entry->second].bound_by != bound_by) {
    slots_[entry->second].bound_by = "a match_cast on the path taken";
  }
  if (filled_.insert(value).second) trail_.push_back(value);
  return entry->second;
}

void ShapeHeap::InBranch(absl::FunctionRef<void()> work) {
  const size_t outer = trail_.size();
  work();
  for (; trail_.size() > outer; trail_.pop_back()) filled_.erase(trail_.back());
}

PrimFunc MakeShapeFunction(const ShapeHeap& heap, const ShapeWork& work) {
  return ShapeFunctionWriter(heap).Write(work);
}

}  // namespace limber::compiler
