// Dropping a sequence may free a model, which takes a while, so that is done without the lock.
#include "tools/server/scheduling/sequences.h"

#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

constexpr auto kIdleCheckInterval = std::chrono::milliseconds(100);
constexpr size_t kLongestId = 1024;

// A request that waits or runs holds its sequence too.
bool IsIdle(const std::shared_ptr<Sequence>& sequence) {
  const std::chrono::duration<double> idle = Clock::now() - sequence->last_used.load();
  return sequence.use_count() == 1 &&
         idle.count() > sequence->model->settings().max_sequence_idle_seconds;
}

}  // namespace

Sequences::Sequences() : thread_([this](const std::stop_token& stop) { EndIdleOnes(stop); }) {}

bool Sequences::HasAny(const std::string& model) const {
  const std::lock_guard lock(mutex_);
  return tables_.contains(model);
}

std::shared_ptr<Sequence> Sequences::Find(const std::string& model, const std::string& version,
                                          const SequenceStep& step) {
  const std::lock_guard lock(mutex_);
  const auto known = tables_.find(model);
  if (known == tables_.end()) return nullptr;
  Table& table = known->second;
  auto found = table.find({step.id, version});
  for (auto entry = table.lower_bound({step.id, ""});
       found == table.end() && entry != table.end() && entry->first.first == step.id; ++entry) {
    if (version.empty() || entry->second->model->identity().version == version) found = entry;
  }
  if (found == table.end()) return nullptr;
  return step.ends ? table.extract(found).mapped() : found->second;
}

std::shared_ptr<Sequence> Sequences::Begin(std::shared_ptr<Model> model, const std::string& version,
                                           const SequenceStep& step) {
  if (step.IdText().size() > kLongestId) Refuse("a sequence_id is limited to %d bytes", kLongestId);
  std::vector<Table::node_type> replaced;
  const std::lock_guard lock(mutex_);
  Table& table = tables_[model->identity().name];
  for (auto entry = table.lower_bound({step.id, ""});
       entry != table.end() && entry->first.first == step.id;) {
    const auto old = entry++;
    if (old->first.second == version ||
        old->second->model->identity().version == model->identity().version)
      replaced.push_back(table.extract(old));
  }
  const int64_t limit = model->settings().max_sequences;
  if (std::ssize(table) >= limit && replaced.empty())
    RefuseWith(absl::StatusCode::kUnavailable, "the model is at its limit of %d sequences", limit);
  const auto sequence = std::make_shared<Sequence>(std::move(model));
  if (!step.ends) table[{step.id, version}] = sequence;
  return sequence;
}

void Sequences::Release(Sequence& sequence, const SequenceStep& step, bool has_succeeded) {
  sequence.last_used = Clock::now();
  if (step.starts && !has_succeeded) sequence.has_ended = true;
  if (!sequence.has_ended) return;
  const std::lock_guard lock(mutex_);
  const auto table = tables_.find(sequence.model->identity().name);
  if (table == tables_.end()) return;
  for (const std::string& version : {std::string(), sequence.model->identity().version}) {
    const auto entry = table->second.find({step.id, version});
    if (entry != table->second.end() && entry->second.get() == &sequence)
      table->second.erase(entry);
  }
}

void Sequences::EndIdleOnes(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<std::shared_ptr<Sequence>> idle;
    std::unique_lock lock(mutex_);
    never_.wait_for(lock, stop, kIdleCheckInterval, [] { return false; });
    for (auto& [model, table] : tables_) {
      std::erase_if(table, [&](const auto& entry) {
        const bool ends = IsIdle(entry.second);
        if (ends) idle.push_back(entry.second);
        return ends;
      });
    }
    std::erase_if(tables_, [](const auto& entry) { return entry.second.empty(); });
  }
}

}  // namespace limber::server
