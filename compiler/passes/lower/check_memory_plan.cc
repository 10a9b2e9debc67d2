// Proves a memory plan sound from the planned program alone.
//
// Comparing all pairs of tensors would take quadratic time. Instead, those at one offset must be
// live one after another, and each must end before the next offset starts.

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "compiler/analysis/byte_count.h"
#include "compiler/analysis/lifetimes.h"
#include "compiler/analysis/lowered_forms.h"
#include "compiler/ir/arith/analyzer.h"
#include "compiler/ir/arith/printer.h"

namespace limber::compiler {
namespace {

struct Place {
  Expr offset;
  size_t order;                         // Of first use.
  std::vector<const Binding*> tensors;  // In order of allocation.
};

struct Storage {
  Expr size;
  std::vector<Place> places;
  ExprMap<size_t> place_at;
};

std::vector<Storage> FindFrameStorage(const Function& function) {
  std::vector<Storage> all;
  AtomMap<size_t> indices;
  VisitBindings(function.body, [&](const Binding& binding) {
    if (IsFrameStorage(binding)) {
      indices.emplace(binding.variable, all.size());
      all.push_back({.size = Product(binding.arguments[0].shape())});
    } else if (binding.Is("memory.alloc_tensor") && indices.contains(binding.arguments[0])) {
      Storage& storage = all[indices.at(binding.arguments[0])];
      const Expr& offset = binding.arguments[1].scalar();
      const auto [entry, is_new] = storage.place_at.emplace(offset, storage.places.size());
      if (is_new) storage.places.push_back({offset, entry->second, {}});
      storage.places[entry->second].tensors.push_back(&binding);
    }
  });
  return all;
}

Expr Distance(const Expr& from, const Expr& to) {
  if (from.IsLiteral(0)) return to;
  if (to.Is(ExprKind::kAdd) && to[0] == from) return to[1];
  return Simplify(to - from);
}

template <typename... Pieces>
[[noreturn]] void Reject(const Binding& tensor, const Pieces&... pieces) {
  FailAt(tensor.location, "the memory plan is unsound: ", tensor.variable.text(), pieces...);
}

void CheckPlace(const Place& place, const Expr& end, const AtomMap<Lifetime>& lifetimes) {
  const Expr room = Distance(place.offset, end);
  const Binding* previous = nullptr;
  for (const Binding* tensor : place.tensors) {
    const auto lifetime = lifetimes.find(tensor->variable);
    if (lifetime == lifetimes.end() || lifetime->second.escapes) {
      Reject(*tensor, " may outlive its frame");
    }
    if (previous != nullptr && lifetimes.at(previous->variable).last >= lifetime->second.first) {
      Reject(*tensor, " overlaps ", previous->variable.text(), ", which is still live");
    }
    if (!ByteCount::Of(*tensor).FitsIn(room)) {
      Reject(*tensor, " starts at byte ", ToString(place.offset), " and may not end by byte ",
             ToString(end));
    }
    previous = tensor;
  }
}

// The order of the places is only a guess, which a fit at each of them confirms.
void CheckStorage(Storage& storage, const AtomMap<Lifetime>& lifetimes) {
  std::vector<Place>& places = storage.places;
  if (places.empty()) return;
  std::ranges::sort(places, {}, [](const Place& place) {
    constexpr int64_t kLast = std::numeric_limits<int64_t>::max();
    return std::pair(place.offset.AsInteger().value_or(kLast), place.order);
  });
  if (!Analyzer().CanProve(LessEqual(0, places[0].offset))) {
    Reject(*places[0].tensors[0], " may start before its storage");
  }
  for (size_t i = 0; i < places.size(); ++i) {
    CheckPlace(places[i], i + 1 < places.size() ? places[i + 1].offset : storage.size, lifetimes);
  }
}

}  // namespace

void CheckMemoryPlan(const Program& program) {
  for (const Function& function : program.functions) {
    const AtomMap<Lifetime> lifetimes = FindLifetimes(program, function);
    for (Storage& storage : FindFrameStorage(function)) CheckStorage(storage, lifetimes);
  }
}

}  // namespace limber::compiler
