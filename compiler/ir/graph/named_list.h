// A sequence whose items can be found by name in constant time.

#ifndef LIMBER_COMPILER_IR_GRAPH_NAMED_LIST_H_
#define LIMBER_COMPILER_IR_GRAPH_NAMED_LIST_H_

#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace limber::compiler {

// An item may be changed in place, except for its `name`. Adding one may move the others.
template <typename Item>
class NamedList {
 public:
  NamedList() = default;
  NamedList(std::initializer_list<Item> items) {
    for (const Item& item : items) push_back(item);
  }

  auto begin() { return items_.begin(); }
  auto begin() const { return items_.begin(); }
  auto end() { return items_.end(); }
  auto end() const { return items_.end(); }
  size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  Item& operator[](size_t index) { return items_[index]; }
  const Item& operator[](size_t index) const { return items_[index]; }
  const Item& at(size_t index) const { return items_.at(index); }
  Item& back() { return items_.back(); }
  const std::vector<Item>& items() const { return items_; }

  Item& push_back(Item item) {
    positions_.emplace(item.name, items_.size());
    return items_.emplace_back(std::move(item));
  }

  const Item* Find(std::string_view name) const {
    const auto found = positions_.find(std::string(name));
    return found == positions_.end() ? nullptr : &items_[found->second];
  }

  void EraseIf(const auto& is_unwanted) {
    positions_.clear();
    for (Item& item : std::exchange(items_, {})) {
      if (!is_unwanted(item)) push_back(std::move(item));
    }
  }

 private:
  std::vector<Item> items_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace limber::compiler

#endif  // LIMBER_COMPILER_IR_GRAPH_NAMED_LIST_H_
