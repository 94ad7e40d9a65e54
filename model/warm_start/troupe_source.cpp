#include <algorithm>
#include <numeric>

#include "model/checkpoint/checkpoint.hpp"
#include "model/features/id_index.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {
namespace {

class TroupeSource final : public VariableSource {
 public:
  TroupeSource(Files& files, const std::string& folder)
      : checkpoint_(files, folder), manifest_(checkpoint_.manifest()) {
    description_ = "the Troupe checkpoint " + folder;
    step_ = manifest_.step;
    encoding_ = {Encoding::from_json(manifest_.encoding), false};
    for (std::size_t v = 0; v < manifest_.variables.size(); ++v) {
      const StoredVariable& variable = manifest_.variables[v];
      for (std::size_t plane = 0; plane <= variable.slots.size(); ++plane) {
        const std::string name =
            variable.name + (plane == 0 ? "" : "/" + variable.slots[plane - 1]);
        shapes_[name] = variable.shape;
        planes_[name] = {v, plane};
      }
    }
  }

  void read(const std::string& name, const Variable* own_start, std::int64_t seed,
            Visit visit) const override {
    const auto [variable, plane] = planes_.at(name);
    for (std::size_t table = 0; table < manifest_.tables.size(); ++table) {
      const auto& members = manifest_.tables[table].variables;
      const auto part = std::ranges::find(members, variable);
      if (part == members.end()) continue;
      const IdIndex stored = read_table(table, part - members.begin(), plane, visit);
      const StoredVariable& about = manifest_.variables[variable];
      const bool starts_alike = own_start != nullptr &&
                                own_start->initializer.kind == about.initializer.kind &&
                                own_start->initializer.scale == about.initializer.scale &&
                                (about.initializer.kind == Initializer::Kind::constant ||
                                 own_start->random_key(seed) == about.key);
      if (plane == 0 && !starts_alike)
        read_initial_rows(about, manifest_.tables[table].rows, stored, visit);
      return;
    }
    read_dense(variable, plane, visit);
  }

 private:
  void each_record(FunctionRef<bool(const RecordHeader&)> wanted,
                   FunctionRef<void(const Record&)> visit) const {
    for (std::size_t shard = 0; shard < manifest_.shards.size(); ++shard)
      checkpoint_.read_shard(shard, wanted, visit);
  }

  static void visit_whole(const Shape& shape, const float* values, Visit visit) {
    std::vector<std::uint64_t> ids(element_count(shape) / row_width(shape));
    std::iota(ids.begin(), ids.end(), 0);
    visit({ids, values, row_width(shape)});
  }

  void read_dense(std::size_t variable, std::size_t plane, Visit visit) const {
    const Shape& shape = manifest_.variables[variable].shape;
    const Buffer values = Buffer::zeroed(element_count(shape) * sizeof(float));
    std::size_t found = 0;
    each_record(
        [&](const RecordHeader& header) {
          return header.kind == RecordHeader::Kind::dense && header.owner == variable &&
                 header.plane == plane;
        },
        [&](const Record& record) {
          std::ranges::copy(record.values.as<float>(), values.floats() + record.header.first);
          found += record.header.count;
        });
    if (found != element_count(shape)) {
      throw CorruptCheckpoint("{} lacks part of {}", checkpoint_.folder(),
                              manifest_.variables[variable].name);
    }
    visit_whole(shape, values.floats(), visit);
  }

  /// Returns the ids that it found.
  IdIndex read_table(std::size_t index, std::size_t part, std::size_t plane, Visit visit) const {
    const StoredTable& table = manifest_.tables[index];
    std::size_t offset = 0;
    for (std::size_t i = 0; i < table.widths.size(); ++i) {
      if (plane > 0 || i < part) offset += table.widths[i];
      if (plane > 0 && i < part)
        offset += table.widths[i] * manifest_.variables[table.variables[i]].slots.size();
    }
    if (plane > 0) offset += (plane - 1) * table.widths[part];
    IdIndex stored;
    each_record(
        [&](const RecordHeader& header) {
          return header.kind == RecordHeader::Kind::rows && header.owner == index;
        },
        [&](const Record& record) {
          const auto ids = record.ids.as<std::uint64_t>();
          if (ids.empty()) return;
          for (const std::uint64_t id : ids) stored.insert(id);
          const float* values = record.values.floats() + offset;
          if (table.rows == 1)
            return visit_whole(manifest_.variables[table.variables[part]].shape, values, visit);
          visit({ids, values, manifest_.stored_width(table)});
        });
    return stored;
  }

  static void read_initial_rows(const StoredVariable& about, std::uint64_t rows,
                                const IdIndex& stored, Visit visit) {
    std::vector<float> values(rows == 1 ? element_count(about.shape) : row_width(about.shape));
    for (std::uint64_t id = 0; id < rows; ++id) {
      if (stored.find(id) != IdIndex::absent) continue;
      about.initializer.fill_row(about.key, id, values);
      rows == 1 ? visit_whole(about.shape, values.data(), visit)
                : visit({{&id, 1}, values.data(), values.size()});
    }
  }

  Checkpoint checkpoint_;
  const Manifest& manifest_;
  std::map<std::string, std::pair<std::size_t, std::size_t>> planes_;
};

}  // namespace

std::unique_ptr<VariableSource> open_troupe_checkpoint(Files& files, const std::string& path) {
  if (files.open(path + "/manifest")) return std::make_unique<TroupeSource>(files, path);
  const CheckpointStore store(files, path);
  const auto steps = store.steps();
  return steps.empty() ? nullptr
                       : std::make_unique<TroupeSource>(files, store.folder(steps.back()));
}

}  // namespace troupe
