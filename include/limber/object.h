// Object: the counted owner of a value's memory.
#ifndef LIMBER_OBJECT_H_
#define LIMBER_OBJECT_H_

#include <atomic>
#include <cstdint>

namespace limber {

// The base of everything that a Value can own. It starts with one reference, and references may be
// taken and dropped from any thread. Derive from it to pass an opaque object through a program.
class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;

  void Retain() const { references_.fetch_add(1, std::memory_order_relaxed); }
  bool is_shared() const { return references_.load(std::memory_order_acquire) > 1; }
  void Release() const {
    // A sole holder races with nobody, so it skips the locked instruction.
    if (references_.load(std::memory_order_acquire) == 1 ||
        references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      Destroy();
    }
  }

 protected:
  virtual ~Object() = default;
  virtual void Destroy() const { delete this; }

 private:
  mutable std::atomic<int64_t> references_{1};
};

}  // namespace limber

#endif  // LIMBER_OBJECT_H_
