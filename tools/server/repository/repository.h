// Repository: the models that are being served, kept in step with their folder by one thread.
#ifndef LIMBER_TOOLS_SERVER_REPOSITORY_REPOSITORY_H_
#define LIMBER_TOOLS_SERVER_REPOSITORY_REPOSITORY_H_

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tools/server/repository/loader.h"

namespace limber::server {

struct IndexEntry {
  Identity identity;
  std::string state;  // READY, LOADING or UNAVAILABLE.
  std::string reason;
};

// Safe from any thread.
class Repository {
 public:
  using Done = std::function<void(absl::Status)>;

  Repository(const Options& options, MachineOptions machine_options);
  ~Repository();

  // With no version, the highest that is ready. It throws a Refusal.
  std::shared_ptr<Model> Find(const std::string& name, const std::string& version) const;
  std::vector<IndexEntry> Index() const;
  // Once every model has been tried, unless all that were tried have failed.
  bool IsReady() const;

  // These call `done`, on any thread, when every version of the model has been dealt with.
  void Load(const std::string& name, Done done) { Request({name, true, std::move(done)}); }
  void Unload(const std::string& name, Done done) { Request({name, false, std::move(done)}); }

  // Refuses the requests that wait. Returns false if a compilation, which cannot be interrupted, is
  // still going on at `deadline`.
  bool Stop(Clock::time_point deadline);

 private:
  struct Version {
    Identity identity;
    std::shared_ptr<Model> model;  // What takes traffic.
    absl::Status outcome;          // Of the last load.

    // Only for the repository's thread.
    Source source;
    std::vector<Path> files;
    std::string fingerprint;
    std::string last_seen;  // By the last poll.
    bool is_missing = false;
  };

  struct Order {
    std::string name;
    bool loads;
    Done done;
  };

  void Request(Order order);
  void Work();
  void Poll(bool waits_to_settle);
  void Obey(const Order& order);
  Version& Enter(const Key& key);
  absl::Status LoadVersion(Version& version, const Source& source);
  bool StandsIn(const Version& version, const std::map<Key, Source>& found) const;
  void Remove(const std::function<bool(const Key&, Version&)>& is_gone);

  Loader loader_;
  mutable std::mutex mutex_;
  std::condition_variable has_changed_;
  // Only the repository's thread changes these two, so it reads them without the lock.
  std::map<Key, Version> versions_;
  std::set<std::string> unloaded_;
  std::vector<Order> orders_;
  bool has_started_ = false;
  bool is_stopping_ = false;
  bool has_stopped_ = false;
  std::jthread thread_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_REPOSITORY_REPOSITORY_H_
