// The metrics keep Triton's names where they mean the same, so that its dashboards work. Labels
// come from the repository alone, so no client can add one.
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "tools/server/service/service.h"

namespace limber::server {
namespace {

using prometheus::MetricType;

struct Metric {
  const char* name;
  const char* help;
  uint64_t (*read)(const Counters&);
  MetricType type = MetricType::Counter;
};

template <auto Member>
uint64_t Read(const Counters& counters) {
  return counters.*Member;
}

template <auto Member>
uint64_t Count(const Counters& counters) {
  return (counters.*Member).count;
}

template <auto Member>
uint64_t Microseconds(const Counters& counters) {
  return (counters.*Member).nanoseconds / 1000;
}

constexpr Metric kMetrics[] = {
    {"nv_inference_request_success", "Requests that succeeded", Count<&Counters::successes>},
    {"nv_inference_request_failure", "Requests that failed or were refused",
     Count<&Counters::failures>},
    {"nv_inference_count", "Inferences, with each row of a batch as one",
     Read<&Counters::inferences>},
    {"nv_inference_exec_count", "Calls of the model", Read<&Counters::executions>},
    {"nv_inference_pending_request_count", "Requests in the queue", Read<&Counters::pending>,
     MetricType::Gauge},
    {"nv_inference_request_duration_us", "Time of the requests that succeeded",
     Microseconds<&Counters::successes>},
    {"nv_inference_queue_duration_us", "Their time before running",
     Microseconds<&Counters::queued>},
    {"nv_inference_compute_input_duration_us", "Their time being joined",
     Microseconds<&Counters::joining>},
    {"nv_inference_compute_infer_duration_us", "Their time in the model",
     Microseconds<&Counters::computing>},
    {"nv_inference_compute_output_duration_us", "Their time being split",
     Microseconds<&Counters::splitting>},
    {"limber_sequences", "Sequences that have begun and not ended", Read<&Counters::sequences>,
     MetricType::Gauge},
    {"limber_model_loads_total", "Loads that succeeded", Read<&Counters::loads>},
    {"limber_model_load_failures_total", "Loads that failed", Read<&Counters::failed_loads>},
};

struct Histogram {
  const char* name;
  const char* help;
  Counters::Durations Counters::* durations;
};

constexpr Histogram kHistograms[] = {
    {"limber_request_seconds", "Time of the requests that succeeded", &Counters::successes},
    {"limber_queue_seconds", "Their time before running", &Counters::queued},
    {"limber_compute_seconds", "Their time in the model", &Counters::computing},
};

prometheus::ClientMetric::Histogram Buckets(const Counters::Durations& durations) {
  prometheus::ClientMetric::Histogram histogram = {
      .sample_sum = static_cast<double>(durations.nanoseconds) / 1e9};
  for (size_t i = 0; i < durations.buckets.size(); ++i) {
    histogram.sample_count += durations.buckets[i];
    histogram.bucket.push_back(
        {histogram.sample_count, i < Counters::kBounds.size() ? Counters::kBounds[i] : INFINITY});
  }
  return histogram;
}

prometheus::ClientMetric Sample(uint64_t value,
                                std::vector<prometheus::ClientMetric::Label> labels = {}) {
  prometheus::ClientMetric sample;
  sample.label = std::move(labels);
  sample.counter.value = sample.gauge.value = static_cast<double>(value);
  return sample;
}

uint64_t ResidentBytes() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

std::string Service::Metrics() const {
  const std::vector<IndexEntry> index = repository_.Index();
  std::vector<prometheus::MetricFamily> families = {
      {"limber_unrouted_requests_total",
       "Requests for a model that is unknown or not ready",
       MetricType::Counter,
       {Sample(unrouted_)}},
      {"process_resident_memory_bytes",
       "Resident memory",
       MetricType::Gauge,
       {Sample(ResidentBytes())}}};
  for (const Metric& metric : kMetrics) {
    families.push_back({metric.name, metric.help, metric.type});
    for (const auto& [identity, state, reason] : index) {
      families.back().metric.push_back(
          Sample(metric.read(*identity.counters),
                 {{"model", identity.name}, {"version", identity.version}}));
    }
  }
  for (const Histogram& histogram : kHistograms) {
    families.push_back({histogram.name, histogram.help, MetricType::Histogram});
    for (const auto& [identity, state, reason] : index) {
      families.back().metric.push_back(
          Sample(0, {{"model", identity.name}, {"version", identity.version}}));
      families.back().metric.back().histogram = Buckets(*identity.counters.*histogram.durations);
    }
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace limber::server
