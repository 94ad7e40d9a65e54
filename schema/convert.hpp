#pragma once

// Between the protocol's structs and the model's.

#include <string>

#include "model/input/lane.hpp"
#include "schema/address.hpp"
#include "schema/message.hpp"

namespace troupe {

/// How far the ps have got with a lane.
struct LaneState {
  std::uint32_t number = 0;
  std::uint64_t count = 0;
  Lane position;
  bool partial = false;
};

struct Ticket {
  std::uint64_t generation = 0;
  std::uint64_t number = 0;

  auto operator<=>(const Ticket&) const = default;
};

inline std::string text_of(capnp::Text::Reader text) { return {text.begin(), text.size()}; }

inline std::string text_of(capnp::Data::Reader bytes) {
  return {bytes.asChars().begin(), bytes.size()};
}

inline capnp::Data::Reader data_of(std::string_view bytes) {
  return {reinterpret_cast<const capnp::byte*>(bytes.data()), bytes.size()};
}

inline Ticket from_wire(wire::Ticket::Reader ticket) {
  return {ticket.getGeneration(), ticket.getNumber()};
}

inline void to_wire(const Ticket& ticket, wire::Ticket::Builder out) {
  out.setGeneration(ticket.generation);
  out.setNumber(ticket.number);
}

inline TaskId from_wire(wire::Task::Reader task) {
  return {static_cast<Role>(task.getRole()), task.getIndex()};
}

inline void to_wire(const TaskId& task, wire::Task::Builder out) {
  out.setRole(static_cast<std::uint32_t>(task.role));
  out.setIndex(task.index);
}

Lane from_wire(wire::Lane::Reader in);
void to_wire(const Lane& lane, wire::Lane::Builder out);

std::vector<LaneState> from_wire(capnp::List<wire::LaneState>::Reader lanes);
void to_wire(std::span<const LaneState> lanes, capnp::List<wire::LaneState>::Builder out);

/// Exactly `count` floats, or a ProtocolError.
Buffer floats_of(const Message& message, wire::Tensor::Reader tensor, std::size_t count,
                 BufferPool& pool);
void to_wire(MessageBuilder& message, std::size_t id, const Buffer& floats,
             wire::Tensor::Builder out);
/// Rounds to bfloat16 on the way.
void to_wire_bf16(MessageBuilder& message, std::size_t id, const Buffer& floats, BufferPool& pool,
                  wire::Tensor::Builder out);

}  // namespace troupe
