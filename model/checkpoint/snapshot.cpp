#include "model/checkpoint/snapshot.hpp"

#include <algorithm>

namespace troupe {
namespace {

using Kind = RecordHeader::Kind;

class Restorer {
 public:
  Restorer(const Checkpoint& checkpoint, Shard& shard)
      : checkpoint_(checkpoint),
        manifest_(checkpoint.manifest()),
        shard_(shard),
        slices_(manifest_.variables.size()) {
    const Model& model = shard.model();
    std::map<std::string, std::size_t> stored;
    for (const auto& variable : manifest_.variables) stored.emplace(variable.name, stored.size());
    const auto find = [&](std::size_t variable) {
      const auto found = stored.find(model.variables[variable].name);
      if (found == stored.end() ||
          manifest_.variables[found->second].shape != model.variables[variable].shape)
        contradict();
      return found->second;
    };
    for (auto& [number, dense] : shard.dense()) {
      slices_[find(dense.slice.variable)].push_back(&dense);
      missing_ += dense.slice.count * (1 + dense.slots.size());
    }
    if (manifest_.tables.size() != model.input.tables.size()) contradict();
    for (std::size_t t = 0; t < manifest_.tables.size(); ++t) {
      const Table& table = shard.tables()[t];
      const std::size_t width = manifest_.stored_width(manifest_.tables[t]);
      if (manifest_.tables[t].variables.front() !=
              find(model.input.tables[t].parts.front().variable) ||
          (shard.upkeep().training ? width != table.stored_width() : width < table.width())) {
        contradict();
      }
    }
  }

  void run() {
    const bool same_cluster = manifest_.shards.size() == shard_.ps_count();
    for (std::size_t file = 0; file < manifest_.shards.size(); ++file) {
      checkpoint_.read_shard(
          file,
          [&](const RecordHeader& header) {
            if (header.kind == Kind::rows) return !same_cluster || file == shard_.ps();
            return std::ranges::any_of(slices_[header.owner], [&](auto* dense) {
              return overlap(header, *dense).second > 0;
            });
          },
          [&](const Record& record) {
            record.header.kind == Kind::rows ? load_rows(record) : load_dense(record);
          });
    }
    if (missing_ != 0) contradict();
  }

 private:
  [[noreturn]] void contradict() const {
    throw CorruptCheckpoint("{} does not hold the variables that its manifest promises",
                            checkpoint_.folder());
  }

  /// The first element and the count that a record has of a slice.
  static std::pair<std::size_t, std::size_t> overlap(const RecordHeader& header,
                                                     const Shard::Dense& dense) {
    const std::size_t first = std::max(header.first, dense.slice.first);
    const std::size_t end =
        std::min(header.first + header.count, dense.slice.first + dense.slice.count);
    return {first, end > first && header.plane <= dense.slots.size() ? end - first : 0};
  }

  void load_dense(const Record& record) {
    const RecordHeader& header = record.header;
    for (Shard::Dense* dense : slices_[header.owner]) {
      const auto [first, count] = overlap(header, *dense);
      if (count == 0) continue;
      float* plane = header.plane == 0
                         ? dense->weights.floats()
                         : dense->state.floats() + (header.plane - 1) * dense->slice.count;
      std::copy_n(record.values.floats() + (first - header.first), count,
                  plane + (first - dense->slice.first));
      missing_ -= count;
    }
  }

  void load_rows(const Record& record) {
    const std::size_t t = record.header.owner;
    const std::size_t width = manifest_.stored_width(manifest_.tables[t]);
    const auto ids = record.ids.as<std::uint64_t>();
    Table& table = shard_.tables()[t];
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (i + 16 < ids.size()) table.expect(ids[i + 16]);
      if (shard_.holds_row(t, ids[i])) table.restore(ids[i], record.values.floats() + i * width);
    }
  }

  const Checkpoint& checkpoint_;
  const Manifest& manifest_;
  Shard& shard_;
  std::vector<std::vector<Shard::Dense*>> slices_;  // By the variable's place in the manifest.
  std::size_t missing_ = 0;
};

}  // namespace

Snapshot::Snapshot(Shard& shard, std::uint64_t step) : shard_(shard) {
  constexpr std::size_t record_floats = usual_record_bytes / sizeof(float);
  for (const auto& [number, dense] : shard.dense()) {
    const Slice& slice = dense.slice;
    for (std::uint32_t plane = 0; plane <= dense.slots.size(); ++plane) {
      const Buffer values = plane == 0
                                ? dense.weights
                                : dense.state.float_slice((plane - 1) * slice.count, slice.count);
      for (std::size_t first = 0; first < slice.count; first += record_floats) {
        const std::size_t count = std::min(record_floats, slice.count - first);
        dense_.push_back({{Kind::dense, static_cast<std::uint32_t>(slice.variable),
                           slice.first + first, count, plane},
                          {},
                          values.float_slice(first, count)});
      }
    }
  }
  for (Table& table : shard.tables()) table.begin_saving(step);
}

Snapshot::~Snapshot() {
  for (Table& table : shard_.tables()) table.end_saving();
}

std::vector<Record> Snapshot::next() {
  std::vector<Record> records;
  for (std::size_t bytes = 0; bytes < usual_record_bytes;) {
    if (!dense_.empty()) {
      bytes += records.emplace_back(std::move(dense_.front())).values.bytes();
      dense_.pop_front();
      continue;
    }
    if (table_ == shard_.tables().size()) break;
    Table& table = shard_.tables()[table_];
    const std::size_t width = table.stored_width();
    const std::size_t room =
        std::min(table.ids().size(), usual_record_bytes / (width * sizeof(float))) + 1;
    const Buffer ids = pool_.take(room * sizeof(std::uint64_t));
    const Buffer values = pool_.take_floats(room * width);
    const std::size_t count = table.save_some(ids.as<std::uint64_t>(), values.floats());
    if (count > 0) {
      records.push_back({{Kind::rows, static_cast<std::uint32_t>(table_), 0, count, 0},
                         ids.slice(0, count * sizeof(std::uint64_t)),
                         values.float_slice(0, count * width)});
      bytes += records.back().values.bytes();
    }
    if (count < room) ++table_;
  }
  return records;
}

void restore(const Checkpoint& checkpoint, Shard& shard) { Restorer(checkpoint, shard).run(); }

}  // namespace troupe
