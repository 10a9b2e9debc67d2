// Scope: what names mean in one frame.
#ifndef LIMBER_VM_DEBUG_SCOPE_H_
#define LIMBER_VM_DEBUG_SCOPE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "limber/debugger.h"
#include "vm/expression/expression.h"
#include "vm/run/interpreter.h"

namespace limber::vm {

// A name is looked up among the variables, the symbols and the weights. `%3`, `h3` and `c3` are a
// register, a heap slot and a constant.
class Scope {
 public:
  // Without a frame, only weights and constants have values.
  Scope(const Routine& routine, Frame* frame)
      : executable_(routine.program().executable()), function_(*routine.function), frame_(frame) {}
  explicit Scope(Frame& frame) : Scope(*frame.routine, &frame) {}

  absl::StatusOr<Value> operator()(const std::string& name) const;
  // Refuses a name that could never have a value here.
  absl::Status CheckNames(const Expression& expression) const;
  std::vector<std::string> Names() const;

  absl::Status Assign(const Expression& target, const Value& value) const;

  std::vector<NamedValue> Variables() const;
  std::vector<NamedValue> Registers() const;
  std::vector<NamedValue> Shapes() const;

  // The latest variable that holds this tensor, or null.
  const Variable* VariableHolding(const Value& tensor) const;

 private:
  // With NotFound if the name is unknown.
  absl::StatusOr<Operand> Find(const std::string& name) const;
  absl::StatusOr<Operand> FindVariable(const std::string& name) const;
  absl::StatusOr<Operand> PlaceOf(const Variable& variable) const;
  absl::StatusOr<Value> Read(const std::string& name, const Operand& place) const;
  absl::Status AssignScalar(const std::string& name, const Value& value) const;
  bool IsInScope(const Variable& variable) const;

  const Executable& executable_;
  const Function& function_;
  Frame* frame_;
};

// Whether `tensor` lies within `whole`, which may be any value.
bool IsPartOf(const Value& tensor, const Value& whole);

}  // namespace limber::vm

#endif  // LIMBER_VM_DEBUG_SCOPE_H_
