// Model: one loaded version, with the VMs that run it. Each request holds it, so its code and
// weights go when the last one that started on it ends.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_H_

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "limber/virtual_machine.h"
#include "tools/server/repository/counters.h"
#include "tools/server/repository/interface.h"
#include "tools/server/repository/settings.h"

namespace limber::server {

struct Identity {
  std::string name;
  std::string version;
  std::shared_ptr<Counters> counters;
};

// Safe from any thread. Its methods throw a Refusal.
class Model {
 public:
  Model(Identity identity, const Module& module, inference::Config config, Settings settings,
        MachineOptions machine_options);

  const Identity& identity() const { return identity_; }
  const Settings& settings() const { return settings_; }
  const Interface& interface() const { return interface_; }

  // One of the model's VMs, on loan. Results count against its memory limit while they live, so
  // they should be dropped first.
  class Machine {
   public:
    explicit Machine(Model& model);
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;
    ~Machine();

    // From one tensor for each input to one for each output.
    std::vector<Value> Call(std::span<const Value> inputs, Clock::time_point deadline,
                            const Cancellation& cancellation);

   private:
    Model& model_;
    std::list<VirtualMachine> machine_;
  };

  // Makes the calls that the settings list, which must succeed. With none, it tries a small one.
  void WarmUp(const Cancellation& cancellation);

 private:
  const Identity identity_;
  const Settings settings_;
  const EntryPoint function_;
  const Interface interface_;
  MachineOptions machine_options_;
  std::mutex mutex_;
  std::list<VirtualMachine> idle_machines_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_H_
