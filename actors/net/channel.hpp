#pragma once

#include <kj/async-io.h>

#include <deque>
#include <functional>
#include <unordered_map>

#include "actors/net/shared_memory.hpp"
#include "schema/message.hpp"

namespace troupe {

/// Frames messages on a byte stream; docs/protocol.md gives the layout. Each segment arrives on a
/// cache line of a pooled buffer, or within one host stays in the sender's memory.
class Channel {
 public:
  static constexpr std::uint64_t most_message_bytes = std::uint64_t{16} << 30U;
  static constexpr std::size_t most_segments = 65536;
  static constexpr std::size_t most_queued_messages = 100'000;

  /// `shared` is null unless the peer may be on this host.
  Channel(kj::Own<kj::AsyncIoStream> stream, BufferPool& pool, SharedMemory* shared);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// Receives until the stream ends or breaks the framing, and then fails.
  kj::Promise<void> run(std::function<void(Message)> deliver);
  void send(const Message& message) { enqueue(Kind::message, message); }

 private:
  enum class Kind : std::uint32_t { message, offer, acceptance, returns_only };

  struct Frame {
    std::vector<std::uint64_t> head;
    std::vector<Buffer> inline_segments;
  };

  /// Loans that this end is done with. Any thread may add to them.
  struct Returns {
    std::mutex mutex;
    std::vector<std::uint64_t> loans;
  };

  void enqueue(Kind kind, const Message& message);
  void describe_segments(const Message& message, Frame& frame);
  kj::Promise<void> write_queued();

  kj::Promise<void> read_frames();
  kj::Promise<void> read_more(std::size_t needed);
  /// Returns the body that has yet to be read.
  std::span<std::byte> begin_frame(std::span<const std::uint64_t> head);
  void finish_frame();
  Buffer borrow(std::uint64_t offset, std::size_t bytes);

  kj::Own<kj::AsyncIoStream> stream_;
  BufferPool& pool_;
  SharedMemory* shared_;
  std::function<void(Message)> deliver_;

  std::deque<Frame> queue_;
  bool writing_ = false;
  std::vector<kj::ArrayPtr<const kj::byte>> pieces_;
  kj::Own<kj::PromiseFulfiller<void>> broken_;

  std::vector<std::uint64_t> ahead_;  // Read ahead, so that a small message takes one system call.
  std::size_t ahead_begin_ = 0;
  std::size_t ahead_end_ = 0;
  std::vector<Buffer> arriving_;

  bool peer_maps_ours_ = false;
  std::uint64_t peer_pid_ = 0;
  Buffer peer_memory_;
  std::uint64_t loans_made_ = 0;
  std::uint64_t loans_taken_ = 0;
  std::unordered_map<std::uint64_t, Buffer> lent_;
  std::shared_ptr<Returns> returns_ = std::make_shared<Returns>();

  kj::Promise<void> write_ = nullptr;  // Last, as it uses all the above.
};

}  // namespace troupe
