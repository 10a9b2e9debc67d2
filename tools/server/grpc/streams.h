// ModelStreamInfer: many requests on one call, which are answered in their order.
#ifndef LIMBER_TOOLS_SERVER_GRPC_STREAMS_H_
#define LIMBER_TOOLS_SERVER_GRPC_STREAMS_H_

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "tools/server/grpc/calls.h"

namespace limber::server {

// The streams that are open. Safe from any thread.
class Streams {
 public:
  using Reactor = grpc::ServerBidiReactor<inference::InferRequest, inference::StreamReply>;

  Streams(Service& service, int64_t most_unsent_bytes)
      : service_(service), most_unsent_bytes_(most_unsent_bytes) {}

  Reactor* Open(Context& context);
  // Ends each stream once it has answered what it has read. A client may keep one open for ever.
  void CloseAll();

 private:
  class Stream;

  Service& service_;
  const int64_t most_unsent_bytes_;
  std::atomic<int64_t> unsent_bytes_ = 0;
  std::mutex mutex_;
  std::list<std::shared_ptr<Stream>> open_;
};

}  // namespace limber::server

#endif  // LIMBER_TOOLS_SERVER_GRPC_STREAMS_H_
