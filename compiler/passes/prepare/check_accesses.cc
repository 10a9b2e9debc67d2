// The analyzer reasons about mathematical integers, but a kernel's arithmetic wraps and its memory
// changes. So the analyzer is shown only a model of each index and guard, in which a load, or
// anything that wrapping could falsify, is an unknown.

#include "compiler/passes/prepare/check_accesses.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

constexpr double kAnyMagnitude = 0x1p63;
constexpr double kSafeMagnitude = 0x1p62;  // Leaves room for the rounding of magnitudes.
// No address space is larger, so only an empty tensor can have a longer axis.
constexpr int64_t kLargestDimension = int64_t{1} << 56;
constexpr int kDeepestModel = 32;

// `value` equals what the kernel computes modulo 2^64, which sums and products preserve. So an
// index whose model is proved in range is in range, even if a part of it wrapped.
struct Model {
  Expr value;
  double magnitude;       // At least the size of what the kernel computes.
  bool may_wrap = false;  // If not, `value` is just what the kernel computes.
  // Whether an unknown in `value` stands for arithmetic. A schedule may simplify that arithmetic as
  // if it could not wrap, and so drop a clamp around it that a proof here relied on.
  bool hides_arithmetic = false;
};

Model Unknown(DType dtype = DType::kInt64) { return {Variable("unknown", dtype), kAnyMagnitude}; }

Model Hidden(DType dtype = DType::kInt64) {
  Model model = Unknown(dtype);
  model.hides_arithmetic = true;
  return model;
}

Model Combined(const Expr& expr, const Model& a, const Model& b, double magnitude) {
  return {.value = Apply(expr->kind, {a.value, b.value}),
          .magnitude = magnitude,
          .hides_arithmetic = a.hides_arithmetic || b.hides_arithmetic};
}

// What is known at one point of a kernel. Copy one to enter a scope.
class Facts {
 public:
  // Sets `used_magnitudes` when a proof may rest on how large a dimension can be.
  explicit Facts(bool& used_magnitudes) : used_magnitudes_(&used_magnitudes) {}

  void BindDimension(const Expr& symbol) {
    variables_.emplace(symbol, Model{Symbol(symbol->text), kLargestDimension});
  }
  void BindUnknown(const Expr& variable) { variables_.emplace(variable, Unknown(variable->dtype)); }
  void Bind(const Expr& variable, const Expr& value) {
    variables_.insert_or_assign(variable, ModelOf(value));
  }

  void BindLoop(const Expr& variable, const Expr& extent) {
    Model bound = ModelOf(extent);
    // A positive number that wraps only gets smaller.
    if (!analyzer_.CanProve(LessEqual(0, bound.value))) bound = Exact(extent);
    const Expr counter = Symbol(variable->text);
    analyzer_.BindLoop(counter, bound.value);
    variables_.insert_or_assign(variable, Model{counter, bound.magnitude});
    ForgetLoads();
  }

  Facts Assuming(const Expr& condition) {
    const Expr model = ModelOf(condition).value;
    Facts inner = *this;
    inner.analyzer_.Assume(model);
    return inner;
  }

  // Within one statement, equal loads give equal values.
  void ForgetLoads() { models_.clear(); }

  // The caller computed `extent` with checks, so it hasn't wrapped.
  bool IsInRange(const Expr& index, const Expr& extent) {
    if (index.Is(ExprKind::kCheckedIndex) && index[1].IsLiteral(0) && index[2] == extent) {
      return true;
    }
    const Model model = ModelOf(index);
    return !model.hides_arithmetic && analyzer_.CanProve(LessEqual(0, model.value)) &&
           analyzer_.CanProve(Less(model.value, ModelOf(extent).value));
  }

 private:
  Model ModelOf(const Expr& expr) {
    if (const auto found = variables_.find(expr); found != variables_.end()) return found->second;
    if (const auto found = models_.find(expr); found != models_.end()) return found->second;
    Model model = expr->dtype == DType::kInt64  ? ModelOfInteger(expr)
                  : expr->dtype == DType::kBool ? ModelOfCondition(expr)
                                                : Unknown(expr->dtype);
    if (model.value->depth > kDeepestModel) model = Hidden(expr->dtype);
    models_.emplace(expr, model);
    return model;
  }

  Model Exact(const Expr& expr) {
    const Model model = ModelOf(expr);
    if (model.may_wrap) return Hidden();
    *used_magnitudes_ |= !model.value->operands.empty();
    return model;
  }

  Model ModelOfInteger(const Expr& expr) {
    switch (expr->kind) {
      case ExprKind::kInteger:
        return {expr, std::abs(static_cast<double>(expr->integer))};
      case ExprKind::kNegate:
        return ModelOf(expr[0] * -1);
      case ExprKind::kAdd:
      case ExprKind::kSubtract:
      case ExprKind::kMultiply: {
        const Model a = ModelOf(expr[0]);
        const Model b = ModelOf(expr[1]);
        const double magnitude =
            expr.Is(ExprKind::kMultiply) ? a.magnitude * b.magnitude : a.magnitude + b.magnitude;
        Model model = Combined(expr, a, b, std::min(magnitude, kAnyMagnitude));
        model.may_wrap = magnitude > kSafeMagnitude || a.may_wrap || b.may_wrap;
        return model;
      }
      case ExprKind::kMin:
      case ExprKind::kMax: {
        const Model a = Exact(expr[0]);
        const Model b = Exact(expr[1]);
        return Combined(expr, a, b, std::max(a.magnitude, b.magnitude));
      }
      case ExprKind::kDivide:
      case ExprKind::kFloorDivide:
      case ExprKind::kRemainder:
      case ExprKind::kFloorModulo:
        return ModelOfDivision(expr);
      case ExprKind::kLoad:
      case ExprKind::kCast:
        return Unknown();
      default:
        return Hidden();
    }
  }

  Model ModelOfDivision(const Expr& expr) {
    const Model a = Exact(expr[0]);
    const Model b = Exact(expr[1]);
    // That rules out the lowest integer over -1.
    if (b.value.IsLiteral(0) || !analyzer_.CanProve(LessEqual(0, b.value))) return Hidden();
    const bool is_quotient = expr.Is(ExprKind::kDivide) || expr.Is(ExprKind::kFloorDivide);
    return Combined(expr, a, b, is_quotient ? a.magnitude : b.magnitude);
  }

  Model ModelOfCondition(const Expr& expr) {
    if (expr.Is(ExprKind::kInteger)) return {expr, 1};
    const bool compares = Describe(expr->kind).domain == Domain::kCompared;
    const bool is_logic =
        expr.Is(ExprKind::kAnd) || expr.Is(ExprKind::kOr) || expr.Is(ExprKind::kNot);
    if (!is_logic && !(compares && expr[0]->dtype == DType::kInt64)) return Unknown(DType::kBool);
    Exprs operands;
    for (const Expr& operand : expr->operands) {
      operands.push_back(compares ? Exact(operand).value : ModelOf(operand).value);
    }
    return {Apply(expr->kind, std::move(operands)), 1};
  }

  bool* used_magnitudes_;
  Analyzer analyzer_;
  ExprMap<Model> variables_;
  ExprMap<Model> models_;
};

Expr CheckedLoad(const Expr& load, Exprs indices, Facts& facts) {
  const BufferNode& buffer = *load->buffer;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (facts.IsInRange(load[axis], buffer.shape[axis])) continue;
    indices[axis] = CheckedIndex(indices[axis], 0, buffer.shape[axis],
                                 absl::StrCat("axis ", axis, " of ", buffer.name));
  }
  return Load(load->buffer, std::move(indices));
}

Expr Checked(const Expr& root, Facts& facts) {
  const auto checked_under = [](const Expr& expr, Facts inner) { return Checked(expr, inner); };
  return Replace(root, [&](const Expr& expr) -> std::optional<Expr> {
    if (expr.Is(ExprKind::kLoad)) {
      Exprs indices;
      for (const Expr& index : expr->operands) indices.push_back(Checked(index, facts));
      return CheckedLoad(expr, std::move(indices), facts);
    }
    if (expr.Is(ExprKind::kIfThenElse) && Contains(expr, ExprKind::kLoad)) {
      return IfThenElse(Checked(expr[0], facts), checked_under(expr[1], facts.Assuming(expr[0])),
                        checked_under(expr[2], facts.Assuming(Not(expr[0]))));
    }
    if (expr.Is(ExprKind::kReduce)) {
      Facts inner = facts;
      inner.BindLoop(expr[0], expr[1]);
      return WithOperands(expr, {expr[0], Checked(expr[1], facts), Checked(expr[2], inner)});
    }
    return std::nullopt;
  });
}

Body Checked(const Body& body, Facts facts);

Stmt Checked(const Stmt& stmt, Facts& facts) {
  if (const auto* branch = stmt.As<If>()) {
    return {If{Checked(branch->condition, facts),
               Checked(branch->then_body, facts.Assuming(branch->condition)),
               Checked(branch->else_body, facts.Assuming(Not(branch->condition)))},
            stmt.location};
  }
  if (const auto* loop = stmt.As<For>()) {
    Facts inner = facts;
    inner.BindLoop(loop->variable, loop->extent);
    return {For{loop->variable, Checked(loop->extent, facts), Checked(loop->body, std::move(inner)),
                loop->parallel_cost, loop->thread_axis},
            stmt.location};
  }
  return MapChildren(
      stmt, [&](const Expr& expr) { return Checked(expr, facts); },
      [](const Body& none) { return none; });
}

Body Checked(const Body& body, Facts facts) {
  Body result;
  for (const Stmt& stmt : body) {
    facts.ForgetLoads();
    result.push_back(Locating(stmt.location, [&] { return Checked(stmt, facts); }));
    if (const auto* let = stmt.As<Let>()) facts.Bind(let->variable, let->value);
    if (const auto* check = stmt.As<Assert>()) facts = facts.Assuming(check->condition);
  }
  return result;
}

// Whether `symbol` is the only axis of `buffer` that might be 0, so that memory bounds it.
bool IsBoundedBy(const Expr& symbol, const Buffer& buffer) {
  const auto count = [&](const auto& test) { return std::ranges::count_if(buffer->shape, test); };
  return count([&](const Expr& size) { return size == symbol; }) > 0 &&
         count([&](const Expr& size) { return size != symbol && !(size.AsInteger() > 0); }) == 0;
}

// Makes sure of what memory alone doesn't, unless the body starts by doing so.
Body LimitDimensions(const Exprs& dimensions, const std::vector<Buffer>& buffers,
                     const PrimFunc& kernel) {
  ExprSet asserted;
  for (const Stmt& stmt : kernel.body) {
    if (stmt.As<Assert>() == nullptr) break;
    asserted.insert(stmt.As<Assert>()->condition);
  }
  Body limits;
  for (const Expr& symbol : dimensions) {
    const Expr condition = LessEqual(symbol, kLargestDimension);
    const auto bounds = [&](const Buffer& buffer) { return IsBoundedBy(symbol, buffer); };
    if (std::ranges::any_of(buffers, bounds) || !asserted.insert(condition).second) continue;
    limits.push_back({Assert{condition, symbol, kLargestDimension,
                             EscapeMessage(symbol->text) + " is {0}, but must be at most {1}"},
                      kernel.location});
  }
  return limits;
}

}  // namespace

Body CheckAccesses(const PrimFunc& kernel) {
  bool used_magnitudes = false;
  Facts facts(used_magnitudes);
  std::vector<Buffer> buffers;
  Exprs dimensions;
  for (const KernelParameter& parameter : kernel.parameters) {
    const Buffer* buffer = std::get_if<Buffer>(&parameter);
    if (buffer == nullptr) continue;
    buffers.push_back(*buffer);
    for (const Expr& size : (*buffer)->shape) {
      if (size.Is(ExprKind::kVariable)) dimensions.push_back(size);
    }
  }
  for (const Expr& symbol : dimensions) facts.BindDimension(symbol);
  for (const KernelParameter& parameter : kernel.parameters) {
    if (const Expr* scalar = std::get_if<Expr>(&parameter)) facts.BindUnknown(*scalar);
  }
  Body checked = Checked(kernel.body, std::move(facts));
  if (!used_magnitudes) return checked;
  Body body = LimitDimensions(dimensions, buffers, kernel);
  Append(body, std::move(checked));
  return body;
}

}  // namespace limber::compiler
