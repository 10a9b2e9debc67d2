// Turns verified bytecode into the steps that the interpreter runs.
#ifndef LIMBER_VM_RUN_TRANSLATOR_H_
#define LIMBER_VM_RUN_TRANSLATOR_H_

#include <map>
#include <utility>
#include <vector>

#include "vm/run/program.h"

namespace limber::vm {

class Translator {
 public:
  // Fills in the program's routines. `kernels` parallels the executable's kernel table.
  static absl::Status Run(Program& program, const BuiltinTable& table,
                          std::vector<KernelFunction> kernels);

 private:
  Translator(Program& program, std::vector<KernelFunction> kernels)
      : program_(program), executable_(program.executable()), kernels_(std::move(kernels)) {}

  absl::Status FindBuiltins(const BuiltinTable& table);
  void LayOut(const Function& function, Routine& routine) const;
  absl::Status Translate(Routine& routine);
  absl::Status Translate(const Instruction& instruction, Routine& routine, Step& step);
  absl::Status AddGuards(const Instruction& instruction, Routine& routine, Step& step);
  void AddSlots(const Instruction& instruction, Routine& routine, Step& step) const;
  SlotSource SourceOf(const Operand& operand, SlotKind kind, const Routine& routine) const;
  const Value& Literal(const Operand& operand);

  Program& program_;
  const Executable& executable_;
  std::vector<KernelFunction> kernels_;
  // The kinds that registers can hold, where the current straight run of code shows it.
  std::map<int64_t, KindSet> known_;
  std::map<std::pair<OperandKind, int64_t>, const Value*> literals_;
};

}  // namespace limber::vm

#endif  // LIMBER_VM_RUN_TRANSLATOR_H_
