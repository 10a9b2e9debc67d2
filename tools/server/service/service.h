// Service: every call of the protocol, for both transports.
#ifndef LIMBER_TOOLS_SERVER_SERVICE_SERVICE_H_
#define LIMBER_TOOLS_SERVER_SERVICE_SERVICE_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/server/protocol/inference.pb.h"
#include "tools/server/repository/repository.h"
#include "tools/server/scheduling/scheduler.h"
#include "tools/server/service/access_log.h"
#include "tools/server/service/failures.h"

namespace limber::server {

// Safe from any thread. A method that takes `done` calls it once, on any thread, and perhaps before
// it returns. The others throw a Refusal.
class Service {
 public:
  explicit Service(const Options& options);

  // `header` is the value of Authorization. Health calls do without this.
  void Authorize(std::string_view header) const;

  bool has_token() const { return !options_.token.empty(); }

  const AccessLog& access_log() const { return access_log_; }

  bool IsReady() const { return repository_.IsReady(); }
  void RequireReady(const std::string& name, const std::string& version) const {
    repository_.Find(name, version);
  }

  // descriptions.cc
  static inference::ServerDescription Describe();
  inference::ModelDescription DescribeModel(const std::string& name,
                                            const std::string& version) const;
  inference::Config Config(const std::string& name, const std::string& version) const;
  // Of every model, or every version, if that is left empty.
  inference::StatisticsReply Statistics(const std::string& name, const std::string& version) const;
  inference::IndexReply Index(bool only_ready) const;

  // metrics.cc. Prometheus's text format.
  std::string Metrics() const;

  // inference.cc. `decode` is called at once, if the model exists.
  void Infer(const std::string& name, const std::string& version,
             absl::FunctionRef<Request()> decode, const std::shared_ptr<Exchange>& exchange,
             std::function<void(absl::StatusOr<Reply>)> done);

  void Control(const std::string& name, bool loads, const std::vector<std::string>& parameters,
               Repository::Done done);

  // Refuses new work and finishes the rest. Returns false if a compilation or a kernel goes on.
  bool Drain(Clock::time_point deadline);

 private:
  // Finds the model and the sequence for a request, and decodes it.
  Request Route(const std::string& name, const std::string& version,
                absl::FunctionRef<Request()> decode, Job& job);
  absl::StatusOr<Reply> Conclude(const Job& job, Reply reply, const std::vector<size_t>& chosen,
                                 absl::StatusOr<std::vector<Value>> outputs);

  const Options& options_;
  std::atomic<uint64_t> unrouted_ = 0;  // Requests for a model that was not there.
  const AccessLog access_log_;
  std::optional<Failures> failures_;
  Sequences sequences_;
  Scheduler scheduler_;
  Repository repository_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_SERVICE_SERVICE_H_
