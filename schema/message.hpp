#pragma once

#include <capnp/message.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "kernels/buffer.hpp"
#include "schema/troupe.capnp.h"

namespace troupe {

/// A message that breaks the protocol. It is dropped, and nothing else comes of it.
class ProtocolError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void expect(bool fine, const char* what) {
  if (!fine) throw ProtocolError(what);
}

/// An immutable Cap'n Proto message. Copies share it, and each large tensor is a segment that is
/// the sender's own buffer, so within a process nothing is copied.
class Message {
 public:
  Message() = default;
  /// From another process; each segment is a whole number of words.
  static Message received(std::vector<Buffer> segments);

  /// Throws kj::Exception, here or on any later access, if the message is malformed.
  wire::Message::Reader root() const;

  /// Shares ownership of a Data field of this message.
  Buffer hold(capnp::Data::Reader data) const;

  std::span<const Buffer> segments() const;
  std::size_t bytes() const;

  /// Device memory that stands in for the tensors. It never leaves the process.
  std::span<const Buffer> device_tensors() const;

 private:
  friend class MessageBuilder;
  struct Body;

  std::shared_ptr<const Body> body_;
};

class MessageBuilder final : private capnp::MessageBuilder {
 public:
  explicit MessageBuilder(BufferPool& pool) : pool_(pool), root_(initRoot<wire::Message>()) {}

  wire::Message::Builder* operator->() { return &root_; }

  /// The bytes as a Data field. They must not change while the message lives.
  capnp::Orphan<capnp::Data> data(const Buffer& bytes);
  void add_device_tensor(Buffer values) { device_tensors_.push_back(std::move(values)); }

  Message finish();

 private:
  kj::ArrayPtr<capnp::word> allocateSegment(capnp::uint least_words) override;

  BufferPool& pool_;
  std::vector<Buffer> buffers_;  // In the order of the segments.
  std::vector<Buffer> device_tensors_;
  std::size_t next_segment_bytes_ = 1024;
  wire::Message::Builder root_;
};

}  // namespace troupe
