// Work is counted on the loops as they were before any schedule, so that it measures the job and
// not the way in which it is done. A buffer is moved at most once.

#include "compiler/codegen/bytecode/describe_kernel.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <variant>

#include "absl/strings/str_join.h"
#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/loop/printer.h"
#include "vm/format/executable.h"

namespace limber::compiler {
namespace {

// A sum of terms. Each is a count, and the product of its loops' extents as " * s2 * 384".
using Tally = std::map<std::string, int64_t>;

constexpr char kUnknown[] = "?";

std::string SumText(const Tally& tally) {
  const auto format = [](std::string* out, const auto& term) {
    absl::StrAppend(out, term.second, term.first);
  };
  return tally.empty() ? "0" : absl::StrJoin(tally, " + ", format);
}

std::string IfKnown(const std::string& formula) {
  return formula.find(kUnknown) == std::string::npos ? formula : "";
}

class WorkCounter {
 public:
  explicit WorkCounter(const PrimFunc& kernel) {
    for (size_t i = 0; i < kernel.parameters.size(); ++i) {
      if (const Expr* scalar = std::get_if<Expr>(&kernel.parameters[i])) {
        names_.emplace(*scalar, absl::StrCat("s", i));
      }
    }
    Count(kernel.body, "");
  }

  bool Writes(const Buffer& buffer) const { return written_.contains(buffer); }
  std::string Operations() const { return SumText(operations_); }

  std::string BytesMoved(const Buffer& buffer) {
    std::string size = "1";
    for (const Expr& dimension : buffer->shape) size += " * " + Formula(dimension);
    const std::string accessed = IfKnown(SumText(accesses_[buffer]));
    if (!accessed.empty()) size = absl::StrCat("min(", size, ", ", accessed, ")");
    return absl::StrCat(ByteSize(buffer->dtype), " * ", size);
  }

 private:
  std::string Formula(const Expr& expr, int depth = 0) const {
    constexpr int kDeepest = 8;  // A formula is a tree, which may be far larger than its DAG.
    if (const std::optional<int64_t> literal = expr.AsInteger()) return absl::StrCat(*literal);
    if (const auto found = names_.find(expr); found != names_.end()) return found->second;
    if (depth == kDeepest) return kUnknown;
    const auto join = [&](const char* prefix, const char* sign) {
      return absl::StrCat(prefix, "(", Formula(expr[0], depth + 1), sign,
                          Formula(expr[1], depth + 1), ")");
    };
    switch (expr->kind) {
      case ExprKind::kCast:
        return Formula(expr[0], depth + 1);
      case ExprKind::kAdd:
        return join("", " + ");
      case ExprKind::kSubtract:
        return join("", " - ");
      case ExprKind::kMultiply:
        return join("", " * ");
      case ExprKind::kFloorDivide:
        return join("", " // ");
      case ExprKind::kMin:
        return join("min", ", ");
      case ExprKind::kMax:
        return join("max", ", ");
      default:
        return kUnknown;
    }
  }

  // The extent of each loop that a value varies in, by the number of its variable.
  using Loops = std::map<int64_t, std::string>;

  const Loops& LoopsOf(const Expr& node) {
    if (const auto found = loops_.find(node); found != loops_.end()) return found->second;
    if (node.Is(ExprKind::kReduce)) loops_[node[0]] = {{node[0]->integer, Formula(node[1])}};
    Loops loops;
    for (const Expr& operand : node->operands) loops.merge(Loops(LoopsOf(operand)));
    if (node.Is(ExprKind::kReduce)) loops.erase(node[0]->integer);
    return loops_[node] = std::move(loops);
  }

  void CountNode(const Expr& node, const std::string& trips) {
    if (node.Is(ExprKind::kLoad)) ++accesses_[node->buffer][trips];
    // Arithmetic in int64 is nearly always on indices.
    if (node->dtype == DType::kInt64 || node->dtype == DType::kBool) return;
    if (node.Is(ExprKind::kReduce)) ++operations_[trips + " * " + Formula(node[1])];
    if (node->kind >= ExprKind::kAdd && node->kind <= ExprKind::kAtan2) {
      operations_[trips] += node.Is(ExprKind::kFma) ? 2 : 1;
    }
  }

  // As written, attention computes each score again for every column. So what is inside a reduction
  // counts once for each value that it has.
  void CountWithin(const Expr& reduction) {
    LoopsOf(reduction);
    Visit(reduction[2], [&](const Expr& node) {
      if (!counted_.insert(node).second) return;
      std::string trips;
      for (const auto& [number, extent] : LoopsOf(node)) absl::StrAppend(&trips, " * ", extent);
      CountNode(node, trips);
    });
  }

  void Count(const Expr& expr, const std::string& trips) {
    Replace(expr, [&](const Expr& node) -> std::optional<Expr> {
      CountNode(node, trips);
      if (!node.Is(ExprKind::kReduce)) return std::nullopt;
      CountWithin(counters_.Rename(node));
      return node;
    });
  }

  void Count(const Body& body, const std::string& trips) {
    for (const Stmt& stmt : body) {
      if (const Let* let = stmt.As<Let>()) {
        loops_[let->variable] = Loops(LoopsOf(let->value));
        Count(let->value, trips);
      } else if (const Store* store = stmt.As<Store>()) {
        written_.insert(store->target->buffer);
        Count(store->target, trips);
        Count(store->value, trips);
      } else if (const For* loop = stmt.As<For>()) {
        loops_[loop->variable] = {{loop->variable->integer, Formula(loop->extent)}};
        Count(loop->body, trips + " * " + Formula(loop->extent));
      } else if (const If* choice = stmt.As<If>()) {
        Count(choice->then_body, trips);
        Count(choice->else_body, trips);
      }
    }
  }

  ExprMap<std::string> names_;
  ExprMap<Loops> loops_;
  SharedCounters counters_;
  ExprSet counted_;
  Tally operations_;
  std::map<Buffer, Tally> accesses_;
  std::set<Buffer> written_;
};

void DescribeWork(PrimFunc kernel, vm::Kernel& described) {
  if (kernel.unscheduled != nullptr) kernel.body = *kernel.unscheduled;
  kernel.is_scheduled = false;
  described.loops = Print(kernel);
  if (kernel.is_host_func) return;
  WorkCounter work(kernel);
  std::string bytes = "0";
  for (size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Buffer* buffer = std::get_if<Buffer>(&kernel.parameters[i]);
    if (buffer == nullptr) continue;
    bytes += " + " + work.BytesMoved(*buffer);
    if (work.Writes(*buffer) && std::ranges::count(kernel.temporaries, *buffer) == 0) {
      described.outputs.push_back(static_cast<int>(i));
    }
  }
  described.float_operations = IfKnown(work.Operations());
  described.bytes_moved = IfKnown(bytes);
}

}  // namespace

vm::Kernel DescribeKernel(const PrimFunc& kernel) {
  vm::Kernel described = {.name = vm::SymbolOfKernel(kernel.name),
                          .is_host_func = kernel.is_host_func};
  for (const KernelParameter& parameter : kernel.parameters) {
    const Expr* scalar = std::get_if<Expr>(&parameter);
    described.slots.push_back(scalar == nullptr           ? vm::SlotKind::kAddress
                              : IsFloat((*scalar)->dtype) ? vm::SlotKind::kReal
                                                          : vm::SlotKind::kInteger);
  }
  DescribeWork(kernel, described);
  return described;
}

}  // namespace limber::compiler
