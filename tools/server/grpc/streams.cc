// A request that fails gets a reply with its error, and the stream goes on.
#include "tools/server/grpc/streams.h"

#include <deque>
#include <optional>
#include <utility>

#include "tools/server/grpc/codec.h"
#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

constexpr char kStreamMethod[] = "ModelStreamInfer";
// With so many unanswered, a stream is not read, which makes its client wait.
constexpr size_t kMostUnanswered = 16;

}  // namespace

class Streams::Stream final : public Reactor, public std::enable_shared_from_this<Stream> {
 public:
  Stream(Streams& streams, Context& context)
      : streams_(streams), service_(streams.service_), context_(context) {}

  void Start(std::list<std::shared_ptr<Stream>>::iterator place) {
    place_ = place;
    const absl::Status admitted = Attempt([&] { Authorize(service_, context_); });
    Change([&] {
      if (!admitted.ok())
        ending_ =
            EndExchange(service_, *BeginExchange(service_, context_, kStreamMethod), admitted);
    });
  }

  void Close(const grpc::Status& status) {
    Change([&] { ending_ = ending_.value_or(status); });
  }

 private:
  struct Turn {
    std::shared_ptr<Exchange> exchange;
    inference::StreamReply reply = {};
    bool is_answered = false;
    int64_t bytes = 0;
  };

  void EndFirstTurn() {
    streams_.unsent_bytes_ -= turns_.front().bytes;
    turns_.pop_front();
  }

  Request Decode() const {
    if (streams_.unsent_bytes_ > streams_.most_unsent_bytes_) {
      RefuseWith(absl::StatusCode::kUnavailable,
                 "the server is at its limit of %d bytes of unsent replies",
                 streams_.most_unsent_bytes_);
    }
    return DecodeRequest(request_);
  }

  // Every change of state goes through here, and then whatever has become possible is started.
  void Change(absl::FunctionRef<void()> change) {
    const std::shared_ptr<Stream> alive = shared_from_this();
    const std::lock_guard lock(mutex_);
    change();
    while (is_broken_ && !is_writing_ && !turns_.empty() && turns_.front().is_answered)
      EndFirstTurn();
    if (has_finished_) return;
    if (ending_ && turns_.empty()) {
      has_finished_ = true;
      return Finish(*ending_);
    }
    if (!turns_.empty() && turns_.front().is_answered && !std::exchange(is_writing_, true))
      StartWrite(&turns_.front().reply);
    if (!ending_ && turns_.size() < kMostUnanswered && !std::exchange(is_reading_, true))
      StartRead(&request_);
  }

  void OnReadDone(bool has_read) override {
    if (!has_read) return Close(grpc::Status::OK);
    Turn* turn = nullptr;
    Change([&] {
      if (!ending_)
        turn = &turns_.emplace_back(Turn{BeginExchange(service_, context_, kStreamMethod)});
    });
    if (turn == nullptr) return;
    const std::shared_ptr<Exchange> exchange = turn->exchange;
    turn->reply.mutable_infer_response()->set_id(request_.id());
    service_.Infer(
        request_.model_name(), request_.model_version(), [&] { return Decode(); }, exchange,
        [self = shared_from_this(), turn](absl::StatusOr<Reply> result) {
          self->Answer(*turn, std::move(result));
        });
    Change([&] { is_reading_ = false; });
  }

  void Answer(Turn& turn, absl::StatusOr<Reply> result) {
    inference::InferReply& reply = *turn.reply.mutable_infer_response();
    const absl::Status status = Attempt([&] { EncodeReply(OrRefuse(std::move(result)), reply); });
    if (!status.ok()) {
      reply.clear_outputs();
      reply.clear_raw_output_contents();
    }
    (*reply.mutable_parameters())["triton_final_response"].set_bool_param(true);
    turn.reply.set_error_message(EndExchange(service_, *turn.exchange, status).error_message());
    streams_.unsent_bytes_ += turn.bytes = static_cast<int64_t>(turn.reply.ByteSizeLong());
    Change([&] { turn.is_answered = true; });
  }

  void OnWriteDone(bool has_written) override {
    if (!has_written) OnCancel();
    Change([&] {
      is_writing_ = false;
      EndFirstTurn();
    });
  }

  void OnCancel() override {
    Change([&] {
      is_broken_ = true;
      ending_ = grpc::Status::CANCELLED;
      for (const Turn& turn : turns_) turn.exchange->cancellation.Cancel();
    });
  }

  void OnDone() override {
    const std::shared_ptr<Stream> alive = shared_from_this();
    const std::lock_guard lock(streams_.mutex_);
    streams_.open_.erase(place_);
  }

  Streams& streams_;
  Service& service_;
  Context& context_;
  std::list<std::shared_ptr<Stream>>::iterator place_;
  inference::InferRequest request_;

  std::recursive_mutex mutex_;  // gRPC may react on the thread that starts an operation.
  std::deque<Turn> turns_;
  std::optional<grpc::Status> ending_;  // Set once nothing more is to be read.
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool is_broken_ = false;
  bool has_finished_ = false;
};

Streams::Reactor* Streams::Open(Context& context) {
  const auto stream = std::make_shared<Stream>(*this, context);
  std::unique_lock lock(mutex_);
  const auto place = open_.insert(open_.end(), stream);
  lock.unlock();
  stream->Start(place);
  return stream.get();
}

void Streams::CloseAll() {
  std::unique_lock lock(mutex_);
  const std::list<std::shared_ptr<Stream>> all = open_;
  lock.unlock();
  for (const std::shared_ptr<Stream>& stream : all)
    stream->Close({grpc::StatusCode::UNAVAILABLE, "the server is shutting down"});
}

}  // namespace limber::server
