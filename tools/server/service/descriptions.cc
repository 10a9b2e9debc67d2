// The calls that describe the server and its models.
#include "tools/server/protocol/errors.h"
#include "tools/server/repository/model_config.h"
#include "tools/server/service/service.h"

namespace limber::server {
namespace {

void DescribePort(const Port& port, inference::ModelDescription::Tensor& tensor) {
  tensor.set_name(port.name);
  tensor.set_datatype(std::string(DatatypeName(port.dtype)));
  tensor.mutable_shape()->Add(port.shape.begin(), port.shape.end());
}

std::string PlatformOf(const inference::Config& config) {
  return config.platform().empty() ? kPlatform : config.platform();
}

void DropBatchAxis(auto& tensor) {
  if (!tensor.dims().empty()) tensor.mutable_dims()->erase(tensor.dims().begin());
}

void Copy(const Counters::Durations& durations, inference::StatisticsReply::Duration& copy) {
  copy.set_count(durations.count);
  copy.set_ns(durations.nanoseconds);
}

}  // namespace

inference::ServerDescription Service::Describe() {
  inference::ServerDescription description;
  description.set_name(kPlatform);
  description.set_version(std::string(Version()));
  for (const char* extension :
       {"binary_tensor_data", "classification", "model_configuration", "model_repository",
        "sequence", "sequence(string_id)", "statistics"}) {
    description.add_extensions(extension);
  }
  return description;
}

inference::ModelDescription Service::DescribeModel(const std::string& name,
                                                   const std::string& version) const {
  const std::shared_ptr<Model> model = repository_.Find(name, version);
  inference::ModelDescription description;
  description.set_name(name);
  description.set_platform(PlatformOf(model->interface().config()));
  for (const auto& [identity, state, reason] : repository_.Index()) {
    if (identity.name == name && state == "READY") description.add_versions(identity.version);
  }
  for (const Port& port : model->interface().inputs())
    DescribePort(port, *description.add_inputs());
  for (const Port& port : model->interface().outputs())
    DescribePort(port, *description.add_outputs());
  return description;
}

inference::Config Service::Config(const std::string& name, const std::string& version) const {
  const std::shared_ptr<Model> model = repository_.Find(name, version);
  const Settings& settings = model->settings();
  inference::Config config = model->interface().config();
  // Clients such as perf_analyzer learn from the config alone what the settings file has turned on.
  if (settings.has_sequences) {
    config.mutable_sequence_batching();
  } else if (settings.max_batch_size > 0 && config.max_batch_size() == 0) {
    config.set_max_batch_size(static_cast<int32_t>(settings.max_batch_size));
    for (inference::Input& input : *config.mutable_input()) DropBatchAxis(input);
    for (inference::Output& output : *config.mutable_output()) DropBatchAxis(output);
  }
  config.set_name(name);
  config.set_platform(PlatformOf(config));
  if (config.backend().empty()) config.set_backend(kPlatform);
  return config;
}

inference::StatisticsReply Service::Statistics(const std::string& name,
                                               const std::string& version) const {
  if (!name.empty()) repository_.Find(name, version);
  inference::StatisticsReply reply;
  for (const auto& [identity, state, reason] : repository_.Index()) {
    if (state != "READY" || (!name.empty() && identity.name != name) ||
        (!version.empty() && identity.version != version))
      continue;
    const Counters& counters = *identity.counters;
    inference::StatisticsReply::Model& model = *reply.add_model_stats();
    model.set_name(identity.name);
    model.set_version(identity.version);
    model.set_last_inference(counters.last_inference_ms);
    model.set_inference_count(counters.inferences);
    model.set_execution_count(counters.executions);
    inference::StatisticsReply::Durations& stages = *model.mutable_inference_stats();
    Copy(counters.successes, *stages.mutable_success());
    Copy(counters.failures, *stages.mutable_fail());
    Copy(counters.queued, *stages.mutable_queue());
    Copy(counters.joining, *stages.mutable_compute_input());
    Copy(counters.computing, *stages.mutable_compute_infer());
    Copy(counters.splitting, *stages.mutable_compute_output());
    // perf_analyzer reads these two without checking that they are there.
    stages.mutable_cache_hit();
    stages.mutable_cache_miss();
  }
  return reply;
}

inference::IndexReply Service::Index(bool only_ready) const {
  inference::IndexReply reply;
  for (const auto& [identity, state, reason] : repository_.Index()) {
    if (only_ready && state != "READY") continue;
    inference::IndexReply::Model& model = *reply.add_models();
    model.set_name(identity.name);
    model.set_version(identity.version);
    model.set_state(state);
    model.set_reason(reason);
  }
  return reply;
}

}  // namespace limber::server
