// A change to a file is acted on once two polls in a row have seen it, so that a copy can finish.
#include "tools/server/repository/repository.h"

#include <malloc.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/quoting.h"

namespace limber::server {
namespace {

constexpr size_t kMostOrders = 1024;

// One line for each event, whatever a name or a reason holds.
void Log(const Identity& identity, const std::string& event, const absl::Status& reason = {}) {
  absl::FPrintF(stderr, "model %s version %s %s%s\n", Quoted(identity.name), identity.version,
                event, reason.ok() ? "" : ": " + Quoted(MessageOf(reason)));
}

std::vector<Path> FilesOf(const Source& source) {
  std::vector<Path> files = {source.config};
  for (const Candidate& candidate : source.candidates) files.push_back(candidate.model);
  return files;
}

// A replaced model leaves holes in the heap, which the allocator would otherwise keep.
void ReturnFreedMemory() { malloc_trim(0); }

}  // namespace

Repository::Repository(const Options& options, MachineOptions machine_options)
    : loader_{Folder(options.folder), options, std::move(machine_options)} {
  for (const auto& [key, source] : Scan(loader_.folder)) Enter(key);
  thread_ = std::jthread([this] { Work(); });
}

Repository::~Repository() { Stop(Clock::now()); }

std::shared_ptr<Model> Repository::Find(const std::string& name, const std::string& version) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Model> found;
  const Version* listed = nullptr;
  for (auto entry = versions_.lower_bound({name, 0});
       entry != versions_.end() && entry->first.first == name; ++entry) {
    if (!version.empty() && entry->second.identity.version != version) continue;
    listed = &entry->second;
    if (listed->model != nullptr) found = listed->model;
  }
  if (found != nullptr) return found;
  if (listed == nullptr) {
    RefuseWith(absl::StatusCode::kNotFound, "there is no model '%s'%s", name,
               version.empty() ? "" : " of version '" + version + "'");
  }
  RefuseWith(absl::StatusCode::kUnavailable, "the model '%s' is not ready: %s", name,
             unloaded_.contains(name) ? "it was unloaded"
             : listed->outcome.ok()   ? "it is loading"
                                      : MessageOf(listed->outcome));
}

std::vector<IndexEntry> Repository::Index() const {
  const std::lock_guard lock(mutex_);
  std::vector<IndexEntry> index;
  for (const auto& [key, version] : versions_) {
    const std::string reason = MessageOf(version.outcome);
    if (version.model != nullptr) {
      index.push_back(
          {version.identity, "READY",
           reason.empty() ? "" : "the reload failed, so the earlier copy is serving: " + reason});
    } else if (unloaded_.contains(key.first)) {
      index.push_back({version.identity, "UNAVAILABLE", "unloaded"});
    } else {
      index.push_back({version.identity, reason.empty() ? "LOADING" : "UNAVAILABLE", reason});
    }
  }
  return index;
}

bool Repository::IsReady() const {
  const std::lock_guard lock(mutex_);
  const auto serves = [](const auto& entry) { return entry.second.model != nullptr; };
  const auto has_failed = [](const auto& entry) { return !entry.second.outcome.ok(); };
  return has_started_ && !is_stopping_ &&
         (std::ranges::any_of(versions_, serves) || std::ranges::none_of(versions_, has_failed));
}

void Repository::Request(Order order) {
  std::unique_lock lock(mutex_);
  if (is_stopping_ || orders_.size() >= kMostOrders) {
    const char* why = is_stopping_ ? "the server is shutting down" : "too many loads are waiting";
    lock.unlock();
    return order.done(absl::UnavailableError(why));
  }
  orders_.push_back(std::move(order));
  has_changed_.notify_all();
}

bool Repository::Stop(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  loader_.cancellation.Cancel();
  has_changed_.notify_all();
  const std::vector<Order> refused = std::exchange(orders_, {});
  lock.unlock();
  for (const Order& order : refused)
    order.done(absl::UnavailableError("the server is shutting down"));
  lock.lock();
  return has_changed_.wait_until(lock, deadline, [&] { return has_stopped_; });
}

Repository::Version& Repository::Enter(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = versions_.try_emplace(key);
  if (is_new)
    entry->second.identity = {key.first, absl::StrCat(key.second), std::make_shared<Counters>()};
  entry->second.is_missing = false;
  return entry->second;
}

absl::Status Repository::LoadVersion(Version& version, const Source& source) {
  if (loader_.cancellation.cancelled())
    return absl::UnavailableError("the server is shutting down");
  Loaded loaded = loader_.Load(version.identity, source);
  const absl::Status outcome = loaded.model.status();
  const bool is_news = outcome.ok() || outcome != version.outcome;
  version.source = source;
  version.files = std::move(loaded.files);
  version.fingerprint = absl::IsAborted(outcome) ? "" : loaded.fingerprint;
  ++(outcome.ok() ? version.identity.counters->loads : version.identity.counters->failed_loads);
  std::shared_ptr<Model> model = std::move(loaded.model).value_or(nullptr);
  {
    const std::lock_guard lock(mutex_);
    version.outcome = outcome;
    // The old copy outlives a load that fails, but not its own file.
    if (outcome.ok() || absl::IsNotFound(source.problem)) version.model.swap(model);
  }
  model = nullptr;
  ReturnFreedMemory();
  if (outcome.ok()) {
    for (const std::string& note : loaded.notes) Log(version.identity, note);
  }
  if (is_news) Log(version.identity, outcome.ok() ? "is ready" : "failed to load", outcome);
  return outcome;
}

// A version that `version_policy` has dropped serves until those that it chose have loaded.
bool Repository::StandsIn(const Version& version, const std::map<Key, Source>& found) const {
  const std::string& name = version.identity.name;
  const auto is_awaited = [&](const auto& entry) {
    if (entry.first.first != name) return false;
    const Version& chosen = versions_.at(entry.first);
    return chosen.model == nullptr || !chosen.outcome.ok();
  };
  return version.model != nullptr &&
         Exists(loader_.folder.root() / name / version.identity.version) &&
         std::ranges::any_of(found, is_awaited);
}

void Repository::Remove(const std::function<bool(const Key&, Version&)>& is_gone) {
  std::vector<Version> removed;
  {
    const std::lock_guard lock(mutex_);
    for (auto entry = versions_.begin(); entry != versions_.end();) {
      const auto next = std::next(entry);
      if (is_gone(entry->first, entry->second))
        removed.push_back(std::move(versions_.extract(entry).mapped()));
      entry = next;
    }
  }
  for (const Version& version : removed) Log(version.identity, "is gone");
}

void Repository::Poll(bool waits_to_settle) {
  const std::map<Key, Source> found = Scan(loader_.folder);
  for (const auto& [key, source] : found) {
    Version& version = Enter(key);
    if (unloaded_.contains(key.first)) continue;
    const bool is_same = version.source == source;
    const std::string seen = Fingerprint(is_same ? version.files : FilesOf(source));
    const bool has_settled = std::exchange(version.last_seen, seen) == seen || !waits_to_settle;
    if (has_settled && (!is_same || seen != version.fingerprint))
      LoadVersion(version, source).IgnoreError();
  }
  Remove([&](const Key& key, Version& version) {
    return !found.contains(key) && std::exchange(version.is_missing, true) &&
           !StandsIn(version, found);
  });
}

void Repository::Obey(const Order& order) {
  std::map<Key, Source> found = order.loads ? Scan(loader_.folder) : std::map<Key, Source>();
  std::erase_if(found, [&](const auto& entry) { return entry.first.first != order.name; });
  const auto is_ordered = [&](const auto& entry) { return entry.first.first == order.name; };
  if (found.empty() && (order.loads || std::ranges::none_of(versions_, is_ordered))) {
    RefuseWith(absl::StatusCode::kNotFound, "the repository has no model '%s'", order.name);
  }
  std::vector<std::shared_ptr<Model>> retired;
  {
    const std::lock_guard lock(mutex_);
    unloaded_.erase(order.name);
    if (!order.loads) unloaded_.insert(order.name);
    for (auto& entry : versions_) {
      if (order.loads || !is_ordered(entry)) continue;
      retired.push_back(std::move(entry.second.model));
      entry.second.outcome = absl::OkStatus();
      Log(entry.second.identity, "is unloaded");
    }
  }
  retired.clear();
  if (!order.loads) return ReturnFreedMemory();
  absl::Status outcome;
  for (const auto& [key, source] : found) outcome.Update(LoadVersion(Enter(key), source));
  Remove([&](const Key& key, Version& version) {
    return key.first == order.name && !found.contains(key) && !StandsIn(version, found);
  });
  if (!outcome.ok()) Refuse("%s", outcome.message());
}

void Repository::Work() {
  // While the folder cannot be read, what is loaded goes on serving.
  Attempt([&] { Poll(/*waits_to_settle=*/false); }).IgnoreError();
  if (versions_.empty())
    absl::FPrintF(stderr, "no model was found in %s\n", Quoted(loader_.options.folder));
  const double interval =
      loader_.options.poll_seconds > 0 ? loader_.options.poll_seconds : INFINITY;
  Clock::time_point next_poll = DeadlineAfter(interval);
  std::unique_lock lock(mutex_);
  has_started_ = true;
  while (true) {
    has_changed_.wait_until(lock, next_poll, [&] { return is_stopping_ || !orders_.empty(); });
    if (is_stopping_) break;
    const std::vector<Order> orders = std::exchange(orders_, {});
    lock.unlock();
    for (const Order& order : orders) order.done(Attempt([&] { Obey(order); }));
    if (Clock::now() >= next_poll) {
      Attempt([&] { Poll(/*waits_to_settle=*/true); }).IgnoreError();
      next_poll = DeadlineAfter(interval);
    }
    lock.lock();
  }
  has_stopped_ = true;
  has_changed_.notify_all();
}

}  // namespace limber::server
