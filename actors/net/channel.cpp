#include "actors/net/channel.hpp"

#include <kj/debug.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <utility>

namespace troupe {
namespace {

constexpr std::size_t word = sizeof(std::uint64_t);
constexpr std::size_t fixed_head_words = 2;
constexpr std::size_t offer_words = sizeof(MemoryOffer) / word;
constexpr std::size_t most_head_words = fixed_head_words + 3 * Channel::most_segments;
constexpr std::uint64_t follows_inline = ~std::uint64_t{0};

constexpr std::size_t read_ahead_bytes = std::size_t{8} * 1024;
/// Smaller segments are cheaper to copy than to keep track of.
constexpr std::size_t least_lent_bytes = std::size_t{4} * 1024;
/// Returns ride on other frames, unless this many pile up.
constexpr std::size_t most_waiting_returns = 32;

constexpr std::array<kj::byte, cache_line_bytes> padding{};

}  // namespace

Channel::Channel(kj::Own<kj::AsyncIoStream> stream, BufferPool& pool, SharedMemory* shared)
    : stream_(kj::mv(stream)), pool_(pool), shared_(shared), ahead_(read_ahead_bytes / word) {}

Channel::~Channel() {
  write_ = nullptr;
  std::vector<Buffer> unreturned;
  unreturned.reserve(lent_.size());
  for (auto& loan : lent_) unreturned.push_back(std::move(loan.second));
  if (shared_ != nullptr) shared_->strand(peer_pid_, std::move(unreturned));
}

kj::Promise<void> Channel::run(std::function<void(Message)> deliver) {
  deliver_ = std::move(deliver);
  auto broken = kj::newPromiseAndFulfiller<void>();
  broken_ = kj::mv(broken.fulfiller);
  if (shared_ != nullptr && shared_->offer()) enqueue(Kind::offer, {});
  return kj::evalLater([this] { return read_frames(); }).exclusiveJoin(kj::mv(broken.promise));
}

void Channel::describe_segments(const Message& message, Frame& frame) {
  for (const Buffer& segment : message.segments()) {
    const auto offset = peer_maps_ours_ && segment.bytes() >= least_lent_bytes
                            ? shared_->offset_of(segment)
                            : std::nullopt;
    frame.head.insert(frame.head.end(), {segment.bytes(), offset.value_or(follows_inline)});
    offset ? void(lent_.emplace(loans_made_++, segment)) : frame.inline_segments.push_back(segment);
  }
}

void Channel::enqueue(Kind kind, const Message& message) {
  if (queue_.size() >= most_queued_messages)
    return broken_->reject(KJ_EXCEPTION(OVERLOADED, "the peer takes no messages"));
  Frame& frame = queue_.emplace_back();
  frame.head.resize(fixed_head_words);
  if (kind == Kind::message) describe_segments(message, frame);
  if (kind == Kind::acceptance) frame.head.push_back(getpid());
  if (kind == Kind::offer) {
    const MemoryOffer offer = shared_->offer().value();
    frame.head.insert(frame.head.end(),
                      {offer.pid, offer.descriptor, offer.bytes, offer.token_offset, offer.token});
  }
  const std::size_t described = frame.head.size() - fixed_head_words;
  {
    const std::lock_guard lock(returns_->mutex);
    auto& loans = returns_->loans;
    const auto first =
        loans.end() - static_cast<std::ptrdiff_t>(std::min(loans.size(), most_segments));
    frame.head.insert(frame.head.end(), first, loans.end());
    loans.erase(first, loans.end());
  }
  frame.head[0] = frame.head.size();
  frame.head[1] = std::uint64_t{described} << 32U | static_cast<std::uint32_t>(kind);
  if (std::exchange(writing_, true)) return;
  write_ = kj::evalNow([this] {
             return write_queued();
           }).eagerlyEvaluate([this](kj::Exception&& error) { broken_->reject(kj::mv(error)); });
}

kj::Promise<void> Channel::write_queued() {
  pieces_.clear();
  for (const Frame& frame : queue_) {
    pieces_.push_back(kj::arrayPtr(frame.head.data(), frame.head.size()).asBytes());
    for (const Buffer& segment : frame.inline_segments) {
      pieces_.emplace_back(segment.as<const kj::byte>().data(), segment.bytes());
      const std::size_t gap = round_up(segment.bytes(), cache_line_bytes) - segment.bytes();
      if (gap > 0) pieces_.emplace_back(padding.data(), gap);
    }
  }
  return stream_->write(kj::arrayPtr(pieces_.data(), pieces_.size()))
      .then([this, written = std::ssize(queue_)]() -> kj::Promise<void> {
        queue_.erase(queue_.begin(), queue_.begin() + written);
        writing_ = !queue_.empty();
        return writing_ ? write_queued() : kj::READY_NOW;
      });
}

kj::Promise<void> Channel::read_more(std::size_t needed) {
  const std::size_t held = ahead_end_ - ahead_begin_;
  std::memmove(ahead_.data(), ahead_.data() + ahead_begin_ / word, held);
  ahead_begin_ = 0;
  ahead_end_ = held;
  ahead_.resize(std::max(ahead_.size(), needed / word));
  return stream_
      ->tryRead(reinterpret_cast<char*>(ahead_.data()) + held, needed - held,
                ahead_.size() * word - held)
      .then([this, needed](std::size_t count) -> kj::Promise<void> {
        ahead_end_ += count;
        if (ahead_end_ < needed) return KJ_EXCEPTION(DISCONNECTED, "the connection was closed");
        return read_frames();
      });
}

kj::Promise<void> Channel::read_frames() {
  while (true) {
    const std::size_t held = ahead_end_ - ahead_begin_;
    if (held < fixed_head_words * word) return read_more(fixed_head_words * word);
    const std::uint64_t head_words = ahead_[ahead_begin_ / word];
    KJ_REQUIRE(head_words >= fixed_head_words && head_words <= most_head_words,
               "a frame's head is over the limit");
    if (held < head_words * word) return read_more(head_words * word);
    const std::span<std::byte> body =
        begin_frame(std::span(ahead_).subspan(ahead_begin_ / word, head_words));
    ahead_begin_ += head_words * word;
    const std::size_t present = std::min(body.size(), ahead_end_ - ahead_begin_);
    if (present > 0) std::memcpy(body.data(), &ahead_[ahead_begin_ / word], present);
    ahead_begin_ += present;
    if (present < body.size()) {
      ahead_begin_ = ahead_end_ = 0;
      return stream_->read(&body[present], body.size() - present).then([this] {
        finish_frame();
        return read_frames();
      });
    }
    finish_frame();
  }
}

Buffer Channel::borrow(std::uint64_t offset, std::size_t bytes) {
  KJ_REQUIRE(
      offset % word == 0 && offset < peer_memory_.bytes() && bytes <= peer_memory_.bytes() - offset,
      "a segment lies outside the shared memory");
  const auto give_back = [mapping = peer_memory_, returns = returns_,
                          loan = loans_taken_++](void*) {
    const std::lock_guard lock(returns->mutex);
    returns->loans.push_back(loan);
  };
  std::byte* data = peer_memory_.data() + offset;
  return {std::shared_ptr<void>(data, give_back), data, bytes};
}

std::span<std::byte> Channel::begin_frame(std::span<const std::uint64_t> head) {
  const auto kind = static_cast<Kind>(static_cast<std::uint32_t>(head[1]));
  const std::size_t described = head[1] >> 32U;
  KJ_REQUIRE(described <= head.size() - fixed_head_words, "a frame's head contradicts itself");
  const auto entries = head.subspan(fixed_head_words, described);
  for (const std::uint64_t loan : head.subspan(fixed_head_words + described)) lent_.erase(loan);

  if (kind == Kind::offer && described == offer_words && shared_ != nullptr) {
    peer_memory_ = shared_->map({entries[0], entries[1], entries[2], entries[3], entries[4]});
    if (!peer_memory_.empty()) enqueue(Kind::acceptance, {});
  }
  if (kind == Kind::acceptance && described == 1 && shared_ != nullptr) {
    peer_maps_ours_ = true;
    peer_pid_ = entries[0];
  }
  if (kind != Kind::message) return {};

  KJ_REQUIRE(described > 0 && described % 2 == 0 && described / 2 <= most_segments,
             "a message has no segments, or too many");
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < described; i += 2) {
    KJ_REQUIRE(entries[i] % word == 0 && entries[i] <= most_message_bytes - total,
               "a message is over the limit of 16 GiB");
    if (entries[i + 1] == follows_inline) total += round_up(entries[i], cache_line_bytes);
  }
  const Buffer body = pool_.take(total);
  for (std::size_t i = 0, at = 0; i < described; i += 2) {
    const bool is_inline = entries[i + 1] == follows_inline;
    arriving_.push_back(is_inline ? body.slice(at, entries[i])
                                  : borrow(entries[i + 1], entries[i]));
    if (is_inline) at += round_up(entries[i], cache_line_bytes);
  }
  return body.as<std::byte>();
}

void Channel::finish_frame() {
  if (!arriving_.empty()) deliver_(Message::received(std::exchange(arriving_, {})));
  std::unique_lock lock(returns_->mutex);
  const bool pile_up = returns_->loans.size() >= most_waiting_returns;
  lock.unlock();
  if (pile_up) enqueue(Kind::returns_only, {});
}

}  // namespace troupe
