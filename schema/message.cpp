#include "schema/message.hpp"

#include <atomic>
#include <cstring>

namespace troupe {
namespace {

/// A segment of its own costs more than copying this much.
constexpr std::size_t most_inline_bytes = 1024;

kj::Array<kj::ArrayPtr<const capnp::word>> as_words(const std::vector<Buffer>& segments) {
  return KJ_MAP(segment, segments) {
    const auto words = segment.as<const capnp::word>();
    return kj::arrayPtr(words.data(), words.size());
  };
}

}  // namespace

struct Message::Body {
  Body(std::vector<Buffer> parts, std::uint64_t traversal_words)
      : segments(std::move(parts)),
        words(as_words(segments)),
        reader(words, {traversal_words, 16}) {}

  std::vector<Buffer> segments;
  kj::Array<kj::ArrayPtr<const capnp::word>> words;
  capnp::SegmentArrayMessageReader reader;
  wire::Message::Reader root;
  std::vector<Buffer> device_tensors;
  mutable std::atomic<std::size_t> last_held{0};  // Tensors are usually asked for in order.
};

Message Message::received(std::vector<Buffer> segments) {
  std::size_t bytes = 0;
  for (const Buffer& segment : segments) bytes += segment.bytes();
  // The limit counts every access. It leaves room to read each field several times, and none for a
  // small message that unfolds into a huge one.
  auto body = std::make_shared<Body>(std::move(segments), 16 * bytes / sizeof(capnp::word) + 4096);
  body->root = body->reader.getRoot<wire::Message>();
  Message message;
  message.body_ = std::move(body);
  return message;
}

wire::Message::Reader Message::root() const { return body_->root; }

std::span<const Buffer> Message::segments() const { return body_->segments; }

std::span<const Buffer> Message::device_tensors() const { return body_->device_tensors; }

std::size_t Message::bytes() const {
  std::size_t total = 0;
  for (const Buffer& segment : body_->segments) total += segment.bytes();
  return total;
}

Buffer Message::hold(capnp::Data::Reader data) const {
  const auto& segments = body_->segments;
  const std::size_t start = body_->last_held.load(std::memory_order_relaxed);
  for (std::size_t i = 0; i < segments.size() && data.size() > 0; ++i) {
    const std::size_t index = (start + i) % segments.size();
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(data.begin()) -
                               reinterpret_cast<std::uintptr_t>(segments[index].data());
    if (offset >= segments[index].bytes() || data.size() > segments[index].bytes() - offset)
      continue;
    body_->last_held.store(index, std::memory_order_relaxed);
    return segments[index].slice(offset, data.size());
  }
  return {};
}

kj::ArrayPtr<capnp::word> MessageBuilder::allocateSegment(capnp::uint least_words) {
  const Buffer& segment = buffers_.emplace_back(
      pool_.take(std::max(next_segment_bytes_, least_words * sizeof(capnp::word))));
  next_segment_bytes_ *= 4;
  std::memset(segment.data(), 0, segment.bytes());
  return {segment.as<capnp::word>().data(), segment.as<capnp::word>().size()};
}

capnp::Orphan<capnp::Data> MessageBuilder::data(const Buffer& bytes) {
  const capnp::Data::Reader view(bytes.as<const capnp::byte>().data(), bytes.bytes());
  if (bytes.bytes() <= most_inline_bytes) return getOrphanage().newOrphanCopy(view);
  buffers_.push_back(bytes);
  return getOrphanage().referenceExternalData(view);
}

Message MessageBuilder::finish() {
  const auto used = getSegmentsForOutput();
  for (std::size_t i = 0; i < used.size(); ++i)
    buffers_[i] = buffers_[i].slice(0, used[i].asBytes().size());
  auto body = std::make_shared<Message::Body>(std::move(buffers_), kj::maxValue);
  body->root = body->reader.getRoot<wire::Message>();
  body->device_tensors = std::move(device_tensors_);
  Message message;
  message.body_ = std::move(body);
  return message;
}

}  // namespace troupe
