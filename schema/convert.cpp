#include "schema/convert.hpp"

#include "model/files/files.hpp"
#include "model/number_type.hpp"

namespace troupe {

Lane from_wire(wire::Lane::Reader in) {
  const Lane lane{in.getStream(),
                  in.getStreams(),
                  in.getStride(),
                  in.getNextBatch(),
                  {in.getEpoch(), in.getChunk(), in.getBlock()},
                  in.getRow(),
                  in.getBatch(),
                  in.getExamples(),
                  in.getSkippedRows(),
                  in.getChecksum(),
                  {in.getCheckedEpoch(), in.getCheckedChunk(), in.getCheckedBlock()}};
  expect(lane.is_valid(), "a lane contradicts itself");
  return lane;
}

void to_wire(const Lane& lane, wire::Lane::Builder out) {
  out.setStream(lane.stream);
  out.setStreams(lane.streams);
  out.setStride(lane.stride);
  out.setNextBatch(lane.next_batch);
  out.setEpoch(lane.window.epoch);
  out.setChunk(lane.window.chunk);
  out.setBlock(lane.window.block);
  out.setRow(lane.row);
  out.setBatch(lane.batch);
  out.setExamples(lane.examples);
  out.setSkippedRows(lane.skipped_rows);
  out.setChecksum(lane.checksum);
  out.setCheckedEpoch(lane.checked_until.epoch);
  out.setCheckedChunk(lane.checked_until.chunk);
  out.setCheckedBlock(lane.checked_until.block);
}

std::vector<LaneState> from_wire(capnp::List<wire::LaneState>::Reader lanes) {
  std::vector<LaneState> states;
  for (const auto lane : lanes) {
    states.push_back(
        {lane.getNumber(), lane.getCount(), from_wire(lane.getPosition()), lane.getPartial()});
  }
  return states;
}

void to_wire(std::span<const LaneState> lanes, capnp::List<wire::LaneState>::Builder out) {
  for (unsigned i = 0; i < lanes.size(); ++i) {
    out[i].setNumber(lanes[i].number);
    out[i].setCount(lanes[i].count);
    out[i].setPartial(lanes[i].partial);
    to_wire(lanes[i].position, out[i].initPosition());
  }
}

Buffer floats_of(const Message& message, wire::Tensor::Reader tensor, std::size_t count,
                 BufferPool& pool) {
  Buffer stored = message.hold(tensor.getData());
  expect(stored.bytes() == count * (tensor.getBf16() ? 2 : 4), "a tensor has the wrong size");
  if (!tensor.getBf16()) return stored;
  Buffer floats = pool.take_floats(count);
  NumberType{NumberType::Kind::brain_float, 2}.to_floats(bytes_of(stored.as<char>()),
                                                         floats.floats());
  return floats;
}

void to_wire(MessageBuilder& message, std::size_t id, const Buffer& floats,
             wire::Tensor::Builder out) {
  out.setId(static_cast<std::uint32_t>(id));
  if (!floats.empty()) out.adoptData(message.data(floats));
}

void to_wire_bf16(MessageBuilder& message, std::size_t id, const Buffer& floats, BufferPool& pool,
                  wire::Tensor::Builder out) {
  const Buffer halves = pool.take(floats.bytes() / 2);
  to_brain_floats(floats.as<float>(), halves.as<std::uint16_t>().data());
  to_wire(message, id, halves, out);
  out.setBf16(true);
}

}  // namespace troupe
