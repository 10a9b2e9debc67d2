// Gives temporaries offsets in shared frame storage.
//
// A region is a run of bindings over which no new symbol is bound, so all of its sizes are known
// when it starts. Its temporaries take turns in bins, and the bins lie end to end in one storage.

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "compiler/analysis/byte_count.h"
#include "compiler/analysis/lifetimes.h"
#include "compiler/analysis/lowered_forms.h"
#include "compiler/passes/passes.h"
#include "limber/value.h"

namespace limber::compiler {
namespace {

// These bound the search for a bin and the size of an offset's expression, so that time stays
// linear. Past them, a plan only shares less.
constexpr size_t kFreeBinsSearched = 32;
constexpr size_t kMostSizesPerBin = 4;
constexpr int kMostSymbolicBinsPerStorage = 32;

struct Bin {
  std::vector<ByteCount> sizes;  // It holds the largest. No two have the same factors.
  size_t storage = 0;
  Expr offset = 0;

  // The index of the size that can be compared with `request`, or the number of sizes.
  size_t Find(const ByteCount& request) const {
    const auto compares = [&](const ByteCount& size) { return size.HasFactorsOf(request); };
    return std::ranges::find_if(sizes, compares) - sizes.begin();
  }

  // Lower is better: the tightest fit, then the least growth, then growth of an unknown amount.
  std::optional<std::pair<int, int64_t>> CostOf(const ByteCount& request) const {
    const size_t index = Find(request);
    if (index < sizes.size()) {
      const int64_t spare = sizes[index].coefficient - request.coefficient;
      return spare >= 0 ? std::pair(0, spare) : std::pair(1, -spare);
    }
    if (sizes.size() == kMostSizesPerBin) return std::nullopt;
    return std::pair(2, 0);
  }

  void Grow(const ByteCount& request) {
    const size_t index = Find(request);
    if (index == sizes.size()) sizes.push_back(request);
    sizes[index].coefficient = std::max(sizes[index].coefficient, request.coefficient);
  }

  bool IsStatic() const { return sizes.size() == 1 && sizes[0].factors.empty(); }

  Expr Size() const {
    Expr largest = sizes[0].ToExpr();
    for (size_t i = 1; i < sizes.size(); ++i) largest = Max(largest, sizes[i].ToExpr());
    return largest;
  }
};

class RegionPlan {
 public:
  // With `separates_bins`, each bin is a storage of its own.
  explicit RegionPlan(bool separates_bins) : separates_bins_(separates_bins) {}

  // Call in order of allocation.
  void Add(const Binding& allocation, const Lifetime& lifetime) {
    while (!busy_until_.empty() && busy_until_.begin()->first < lifetime.first) {
      free_.push_back(busy_until_.begin()->second);
      busy_until_.erase(busy_until_.begin());
    }
    const ByteCount request = ByteCount::Of(allocation);
    const size_t bin = TakeBin(request);
    bins_[bin].Grow(request);
    busy_until_.emplace(lifetime.last, bin);
    bin_of_.emplace(allocation.variable, bin);
  }

  bool Holds(const Binding& allocation) const { return bin_of_.contains(allocation.variable); }

  // Appends what puts `allocation` in its place, after the region's storage if it is the first.
  void Place(const Binding& allocation, std::vector<Binding>& bindings) {
    if (storages_.empty()) {
      for (const Expr& size : Locating(allocation.location, [&] { return LayOut(); })) {
        bindings.push_back(
            BindStorage(size, allocation.arguments[2], kFrameScope, allocation.location));
        storages_.push_back(bindings.back().variable);
      }
    }
    const Bin& bin = bins_[bin_of_.at(allocation.variable)];
    bindings.push_back(BindInStorage(allocation, storages_[bin.storage], bin.offset));
  }

 private:
  // Among equals the bin freed last wins, as it is the likeliest to be in cache.
  size_t TakeBin(const ByteCount& request) {
    std::optional<std::pair<int, int64_t>> lowest;
    auto best = free_.end();
    const auto searched = static_cast<ptrdiff_t>(std::min(free_.size(), kFreeBinsSearched));
    for (auto bin = free_.end() - searched; bin != free_.end(); ++bin) {
      const auto cost = bins_[*bin].CostOf(request);
      if (cost && (!lowest || cost <= lowest)) {
        lowest = cost;
        best = bin;
      }
    }
    if (best == free_.end()) {
      bins_.emplace_back();
      return bins_.size() - 1;
    }
    const size_t bin = *best;
    free_.erase(best);
    return bin;
  }

  // Gives each bin its place, and returns each storage's size. Static bins come first, so that
  // their offsets are literals.
  Exprs LayOut() {
    std::vector<Bin*> order;
    for (const bool is_static : {true, false}) {
      for (Bin& bin : bins_) {
        if (bin.IsStatic() == is_static) order.push_back(&bin);
      }
    }
    Exprs sizes = {0};
    Expr offset = 0;
    int symbolic_bins = 0;
    for (Bin* bin : order) {
      const bool is_full = separates_bins_
                               ? bin != order.front()
                               : !bin->IsStatic() && ++symbolic_bins > kMostSymbolicBinsPerStorage;
      if (is_full) {
        sizes.emplace_back(0);
        offset = 0;
        symbolic_bins = 1;
      }
      bin->storage = sizes.size() - 1;
      bin->offset = offset;
      const Expr size = bin->Size();
      sizes.back() = AddBytes(offset, size);
      // Even an empty bin has an offset to itself.
      offset = AddBytes(offset, Aligned(size.IsLiteral(0) ? 1 : size));
    }
    return sizes;
  }

  const bool separates_bins_;
  std::vector<Bin> bins_;
  std::vector<size_t> free_;  // In the order freed.
  std::multimap<int, size_t> busy_until_;
  AtomMap<size_t> bin_of_;
  Atoms storages_;
};

class Planner {
 public:
  Planner(AtomMap<Lifetime> lifetimes, const vm::Target& target)
      : lifetimes_(std::move(lifetimes)), target_(target) {}

  void Plan(Block& block) {
    const size_t outer_symbols = symbol_trail_.size();
    for (const Atom& parameter : block.parameters) DefineSymbols(parameter.type());
    std::vector<Binding> planned;
    auto region = block.bindings.begin();
    for (auto binding = region; binding != block.bindings.end(); ++binding) {
      if (binding->Is("match_cast") && DefineSymbols(binding->variable.type())) {
        PlanRegion({region, binding}, planned);
        region = binding;
      } else if (binding->Is("if")) {
        for (Block& branch : binding->blocks) Plan(branch);
      }
    }
    PlanRegion({region, block.bindings.end()}, planned);
    block.bindings = std::move(planned);
    for (; symbol_trail_.size() > outer_symbols; symbol_trail_.pop_back()) {
      symbols_.erase(symbol_trail_.back());
    }
  }

 private:
  // Returns whether any was new.
  bool DefineSymbols(const Type& type) {
    const size_t count = symbol_trail_.size();
    for (const Expr& symbol : PatternSymbols(type)) {
      if (symbols_.insert(symbol).second) symbol_trail_.push_back(symbol);
    }
    return symbol_trail_.size() > count;
  }

  void PlanRegion(std::span<Binding> region, std::vector<Binding>& planned) const {
    std::map<int64_t, RegionPlan> plans;  // By device.
    const auto plan_of = [&](const Binding& allocation) -> RegionPlan& {
      const int64_t device = allocation.arguments[2].integer();
      // OpenCL may limit one allocation to a quarter of the device's memory.
      const bool separates_bins = device != kHostIndex && target_.device() == kOpenCl;
      return plans.try_emplace(device, separates_bins).first->second;
    };
    for (const Binding& binding : region) {
      if (!binding.Is("builtin.alloc_tensor")) continue;
      const Lifetime& lifetime = lifetimes_.at(binding.variable);
      if (!lifetime.escapes) plan_of(binding).Add(binding, lifetime);
    }
    for (Binding& binding : region) {
      if (!binding.Is("builtin.alloc_tensor")) {
        planned.push_back(std::move(binding));
      } else if (RegionPlan& plan = plan_of(binding); plan.Holds(binding)) {
        plan.Place(binding, planned);
      } else {
        AppendWithOwnStorage(binding, planned);
      }
    }
  }

  const AtomMap<Lifetime> lifetimes_;
  const vm::Target& target_;
  ExprSet symbols_;
  Exprs symbol_trail_;
};

}  // namespace

void PlanMemory(Program& program, const vm::Target& target) {
  AllocateOutputs(program);
  for (Function& function : program.functions) {
    Planner(FindLifetimes(program, function), target).Plan(function.body);
  }
  CheckMemoryPlan(program);
}

}  // namespace limber::compiler
