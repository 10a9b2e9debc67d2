// limber.Function: a call from Python, and the VMs that it runs on.
#ifndef LIMBER_PYTHON_NATIVE_FUNCTION_H_
#define LIMBER_PYTHON_NATIVE_FUNCTION_H_

#include <memory>
#include <vector>

#include "limber/virtual_machine.h"
#include "python/native/errors.h"

namespace limber::python {

// VMs with the same options, one for each call in progress. The GIL guards them, so there is no
// lock for a fork to leave held.
class Machines {
 public:
  // One VM, for as long as this lives.
  class Lease {
   public:
    explicit Lease(Machines& machines);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { machines_.idle_.push_back(std::move(machine_)); }

    VirtualMachine& operator*() const { return *machine_; }

   private:
    Machines& machines_;
    std::unique_ptr<VirtualMachine> machine_;
  };

  explicit Machines(MachineOptions options = {});

  nb::object instrument;  // Null, or what VirtualMachine.set_instrument was given.

 private:
  MachineOptions options_;
  std::vector<std::unique_ptr<VirtualMachine>> idle_;
};

struct Function {
  Value value;
  const Signature* signature;  // Lives as long as `value`. Null for a closure.
  std::shared_ptr<Machines> machines;
};

void BindFunction(nb::module_& module);

// limber.Module: a module, and the VMs that its functions run on.
struct BoundModule {
  Module module;
  std::shared_ptr<Machines> machines = std::make_shared<Machines>();
};

}  // namespace limber::python

#endif  // LIMBER_PYTHON_NATIVE_FUNCTION_H_
