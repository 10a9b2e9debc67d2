// Kernels are sorted by the helpers that they call, and that list is cut into equal parts. So few
// helpers are compiled twice.

#include "compiler/codegen/llvm/units.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <string>

#include "compiler/ir/arith/traverse.h"
#include "compiler/ir/loop/traverse.h"

namespace limber::compiler {
namespace {

// Sizes are in expression nodes. A unit of the least size takes LLVM about a tenth of a second.
constexpr size_t kLeastUnitSize = 2000;
constexpr size_t kMostUnits = 16;

using Helpers = std::map<std::string, const PrimFunc*>;

struct Member {
  const PrimFunc* kernel;
  size_t size = 0;
  Helpers helpers = {};
};

size_t SizeOf(const PrimFunc& kernel) {
  size_t size = 1;
  VisitExprs(kernel.body, [&](const Expr& expr) { Visit(expr, [&](const Expr&) { ++size; }); });
  return size;
}

void AddCalledHelpers(const PrimFunc& kernel, const Helpers& all, Helpers& called) {
  VisitStmts(kernel.body, [&](const Stmt& stmt) {
    const Invoke* call = stmt.As<Invoke>();
    if (call != nullptr && called.emplace(call->helper, all.at(call->helper)).second)
      AddCalledHelpers(*all.at(call->helper), all, called);
  });
}

}  // namespace

std::vector<KernelUnit> DivideIntoUnits(const std::vector<PrimFunc>& kernels) {
  Helpers helpers;
  for (const PrimFunc& kernel : kernels) {
    if (kernel.is_helper) helpers.emplace(kernel.name, &kernel);
  }
  std::vector<Member> members;
  size_t total = 0;
  for (const PrimFunc& kernel : kernels) {
    if (kernel.is_helper) continue;
    Member& member = members.emplace_back(Member{&kernel, SizeOf(kernel)});
    AddCalledHelpers(kernel, helpers, member.helpers);
    total += member.size;
  }
  std::ranges::stable_sort(members, std::greater(), &Member::helpers);

  const size_t count = std::bit_floor(std::clamp<size_t>(total / kLeastUnitSize, 1, kMostUnits));
  std::vector<KernelUnit> units(count);
  std::vector<Helpers> needed(count);
  size_t before = 0;
  for (Member& member : members) {
    const size_t unit = before * count / total;
    units[unit].push_back(member.kernel);
    needed[unit].merge(member.helpers);
    before += member.size;
  }
  for (size_t unit = 0; unit < count; ++unit) {
    for (const auto& [name, helper] : needed[unit]) units[unit].push_back(helper);
  }
  std::erase(units, KernelUnit());
  return units;
}

}  // namespace limber::compiler
