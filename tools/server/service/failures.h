// Failures: keeps the requests that fail inside a model, each with the module that ran it.
#ifndef LIMBER_TOOLS_SERVER_SERVICE_FAILURES_H_
#define LIMBER_TOOLS_SERVER_SERVICE_FAILURES_H_

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "tools/server/scheduling/job.h"

namespace limber::server {

// Safe from any thread.
class Failures {
 public:
  // It makes the folder, or throws a Refusal.
  Failures(const std::string& folder, int64_t max_bytes);

  // `error`, with the name of the file if it could be written. Either way the log says so.
  absl::Status Keep(const Job& job, const absl::Status& error);

 private:
  std::filesystem::path Save(const Job& job, const absl::Status& error);
  bool HasRoom(int64_t bytes);
  void Write(const std::filesystem::path& path, absl::FunctionRef<void()> write);

  const std::filesystem::path folder_;
  const int64_t max_bytes_;
  std::mutex mutex_;
  int64_t used_bytes_ = 0;
  Clock::time_point next_count_ = Clock::time_point::min();
  int64_t saved_ = 0;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_SERVICE_FAILURES_H_
