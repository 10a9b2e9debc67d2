// Model: one loaded version, with the VMs that run it. Each request holds it, so its code and
// weights go when the last one that started on it ends.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_H_

#include <list>
#include <map>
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

// What a model is made from.
struct Parts {
  Module module;
  inference::Config config;
  Settings settings;
  std::map<std::string, std::vector<std::string>> labels;  // By output.
  std::string script;                                      // Its text, if failures are kept.
};

// Safe from any thread. Its methods throw a Refusal.
class Model {
 public:
  Model(Identity identity, Parts parts, MachineOptions machine_options);

  const Identity& identity() const { return identity_; }
  const Settings& settings() const { return settings_; }
  const Interface& interface() const { return interface_; }
  const EntryPoint& function() const { return function_; }
  const std::string& script() const { return script_; }
  int64_t memory_limit() const { return machine_options_.memory_limit; }  // Of one call.
  // It is measured on first use.
  const Module::FileFacts& file() const;

  // Why requests are not joined, though the settings ask for that. Otherwise empty.
  const std::string& why_alone() const { return why_alone_; }
  bool joins_requests() const { return settings_.max_batch_size > 0 && why_alone_.empty(); }

  // One of the model's VMs, on loan. Results count against its memory limit while they live, so
  // they should be dropped first.
  class Machine {
   public:
    explicit Machine(Model& model);
    Machine(const Machine&) = delete;
    Machine& operator=(const Machine&) = delete;
    ~Machine();

    // From one tensor for each input to one for each output.
    std::vector<Value> Call(std::span<const Value> inputs, const CallOptions& options);
    // The same for a request of a sequence, whose `state` fills in `inputs` and then moves on.
    std::vector<Value> Call(std::vector<Value>& inputs, const SequenceStep& step,
                            std::vector<Value>& state, const CallOptions& options);

   private:
    Value Run(const EntryPoint& function, std::span<const Value> arguments,
              const CallOptions& options);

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
  const std::string script_;
  const std::string why_alone_;
  MachineOptions machine_options_;
  mutable std::once_flag is_measured_;
  mutable Module::FileFacts file_ = {};
  std::mutex mutex_;
  std::list<VirtualMachine> idle_machines_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_MODEL_H_
