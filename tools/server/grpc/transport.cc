// gRPC's callback API, so that a request that waits holds no thread.
#include "tools/server/grpc/transport.h"

#include <grpcpp/grpcpp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "tools/server/grpc/codec.h"
#include "tools/server/grpc/streams.h"
#include "tools/server/protocol/errors.h"
#include "tools/server/protocol/inference.grpc.pb.h"
#include "tools/server/service/service.h"

namespace limber::server {
namespace {

using Reactor = grpc::ServerUnaryReactor;
using inference::Empty;
using inference::ModelName;

constexpr int kMostStreams = 256;  // On one connection.

// One call, which deletes itself when gRPC is done with it.
class Call final : public Reactor {
 public:
  Call(const Service& service, const Context& context, const char* method)
      : service_(service), exchange_(BeginExchange(service, context, method)) {}

  void End(const absl::Status& status) { Finish(EndExchange(service_, *exchange_, status)); }
  const std::shared_ptr<Exchange>& exchange() const { return exchange_; }

 private:
  void OnCancel() override { exchange_->cancellation.Cancel(); }
  void OnDone() override { delete this; }

  const Service& service_;
  const std::shared_ptr<Exchange> exchange_;
};

class Methods final : public inference::GRPCInferenceService::CallbackService {
 public:
  Methods(server::Service& service, const Options& options)
      : service_(service), streams_(service, options.max_held_bytes) {}

  Reactor* ServerLive(Context* context, const Empty*, inference::Answer* reply) override {
    return Answer(context, __func__, [&] { reply->set_yes(true); });
  }
  Reactor* ServerReady(Context* context, const Empty*, inference::Answer* reply) override {
    return Answer(context, __func__, [&] { reply->set_yes(service_.IsReady()); });
  }
  Reactor* ModelReady(Context* context, const ModelName* model, inference::Answer* reply) override {
    return Answer(context, __func__, [&] {
      reply->set_yes(Attempt([&] { service_.RequireReady(model->name(), model->version()); }).ok());
    });
  }
  Reactor* ServerMetadata(Context* context, const Empty*,
                          inference::ServerDescription* reply) override {
    return Answer(context, __func__, [&] { *reply = server::Service::Describe(); });
  }
  Reactor* ModelMetadata(Context* context, const ModelName* model,
                         inference::ModelDescription* reply) override {
    return Answer(context, __func__,
                  [&] { *reply = service_.DescribeModel(model->name(), model->version()); });
  }
  Reactor* ModelConfig(Context* context, const ModelName* model,
                       inference::ConfigReply* reply) override {
    return Answer(context, __func__, [&] {
      *reply->mutable_config() = service_.Config(model->name(), model->version());
    });
  }
  Reactor* ModelStatistics(Context* context, const ModelName* model,
                           inference::StatisticsReply* reply) override {
    return Answer(context, __func__,
                  [&] { *reply = service_.Statistics(model->name(), model->version()); });
  }
  Reactor* RepositoryIndex(Context* context, const inference::IndexRequest* request,
                           inference::IndexReply* reply) override {
    return Answer(context, __func__, [&] { *reply = service_.Index(request->ready()); });
  }
  Reactor* RepositoryModelLoad(Context* context, const inference::ControlRequest* request,
                               inference::ControlReply* reply) override {
    return Control(context, __func__, *request, /*loads=*/true, *reply);
  }
  Reactor* RepositoryModelUnload(Context* context, const inference::ControlRequest* request,
                                 inference::ControlReply* reply) override {
    return Control(context, __func__, *request, /*loads=*/false, *reply);
  }

  // gRPC cancels the call when the client's own deadline passes.
  Reactor* ModelInfer(Context* context, const inference::InferRequest* request,
                      inference::InferReply* reply) override {
    return Start(context, __func__, [&](Call* call) {
      service_.Infer(
          request->model_name(), request->model_version(), [&] { return DecodeRequest(*request); },
          call->exchange(),
          [call, reply](absl::StatusOr<Reply> result) {
            call->End(Attempt([&] { EncodeReply(OrRefuse(std::move(result)), *reply); }));
          });
    });
  }

  Streams::Reactor* ModelStreamInfer(Context* context) override { return streams_.Open(*context); }
  Streams& streams() { return streams_; }

 private:
  // `work` must see that the call ends, or throw.
  Reactor* Start(Context* context, const char* method, absl::FunctionRef<void(Call*)> work) {
    auto* call = new Call(service_, *context, method);
    const absl::Status status = Attempt([&] {
      const std::string_view name = method;
      if (name != "ServerLive" && name != "ServerReady") Authorize(service_, *context);
      work(call);
    });
    if (!status.ok()) call->End(status);
    return call;
  }

  Reactor* Answer(Context* context, const char* method, absl::FunctionRef<void()> work) {
    return Start(context, method, [&](Call* call) { call->End(Attempt(work)); });
  }

  Reactor* Control(Context* context, const char* method, const inference::ControlRequest& request,
                   bool loads, inference::ControlReply& reply) {
    return Start(context, method, [&](Call* call) {
      std::vector<std::string> parameters;
      for (const auto& [name, value] : request.parameters()) parameters.push_back(name);
      reply.set_model_name(request.model_name().empty() ? request.repository_name()
                                                        : request.model_name());
      reply.set_done(true);
      service_.Control(reply.model_name(), loads, parameters,
                       [call](const absl::Status& status) { call->End(status); });
    });
  }

  server::Service& service_;  // The base class has a Service of its own.
  Streams streams_;
};

ino_t InodeOf(int socket) {
  struct stat status = {};
  fstat(socket, &status);
  return status.st_ino;
}

}  // namespace

struct GrpcTransport::State {
  const Options& options;
  Methods methods;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor = nullptr;
  std::unique_ptr<grpc::Server> server = nullptr;
  // gRPC does not say when it closes a socket, but its descriptor then stops meaning that inode.
  std::map<int, ino_t> sockets = {};
};

GrpcTransport::GrpcTransport(Service& service, const Options& options)
    : state_(new State{options, Methods(service, options)}) {
  const int idle_ms = static_cast<int>(std::ceil(options.idle_seconds * 1000));
  grpc::ServerBuilder builder;
  builder.RegisterService(&state_->methods);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(options.max_held_bytes));
  builder.SetMaxReceiveMessageSize(static_cast<int>(options.max_body_bytes));
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostStreams);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, idle_ms);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, idle_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, idle_ms);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  state_->acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      grpc::InsecureServerCredentials());
  state_->server = builder.BuildAndStart();
  if (state_->server == nullptr) Refuse("gRPC could not start");
}

GrpcTransport::~GrpcTransport() = default;

void GrpcTransport::Adopt(int socket) {
  std::map<int, ino_t>& sockets = state_->sockets;
  const auto is_full = [&] { return std::ssize(sockets) >= state_->options.max_connections; };
  if (is_full())
    std::erase_if(sockets, [](const auto& entry) { return InodeOf(entry.first) != entry.second; });
  if (is_full()) {
    close(socket);
    return;
  }
  sockets[socket] = InodeOf(socket);
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
  connection.fd = socket;
  state_->acceptor->HandleNewConnection(&connection);
}

void GrpcTransport::Stop(Clock::time_point deadline) {
  state_->methods.streams().CloseAll();
  state_->server->Shutdown(std::chrono::system_clock::now() + (deadline - Clock::now()));
}

}  // namespace limber::server
