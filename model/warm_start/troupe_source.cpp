#include <algorithm>
#include <cstring>
#include <numeric>

#include "model/checkpoint/checkpoint.hpp"
#include "model/features/id_index.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {
namespace {

using Request = VariableSource::Request;
using Kind = RecordHeader::Kind;

/// Where a checkpoint keeps a variable's weights, or one of its slots.
struct Place {
  std::size_t variable;
  std::size_t plane;                 ///< 0 for the weights, then the slots.
  std::optional<std::size_t> table;  ///< None for a layer's variable.
  std::size_t offset = 0;            ///< In the table's stored row.
};

using Places = std::map<std::string, Place>;

std::string plane_name(const StoredVariable& variable, std::size_t plane) {
  return plane == 0 ? variable.name : variable.name + "/" + variable.slots[plane - 1];
}

Places find_places(const Manifest& manifest) {
  Places places;
  for (std::size_t v = 0; v < manifest.variables.size(); ++v) {
    for (std::size_t plane = 0; plane <= manifest.variables[v].slots.size(); ++plane)
      places[plane_name(manifest.variables[v], plane)] = {.variable = v, .plane = plane};
  }
  for (std::size_t t = 0; t < manifest.tables.size(); ++t) {
    const StoredTable& table = manifest.tables[t];
    std::size_t offset = 0;
    const auto place_next = [&](std::size_t part, std::size_t plane) {
      Place& place = places.at(plane_name(manifest.variables[table.variables[part]], plane));
      place.table = t;
      place.offset = offset;
      offset += table.widths[part];
    };
    // A stored row has the weights of each part, then the slots of each.
    for (std::size_t part = 0; part < table.widths.size(); ++part) place_next(part, 0);
    for (std::size_t part = 0; part < table.widths.size(); ++part) {
      const std::size_t slots = manifest.variables[table.variables[part]].slots.size();
      for (std::size_t plane = 1; plane <= slots; ++plane) place_next(part, plane);
    }
  }
  return places;
}

/// A model's signature describes a layer as `<summary>, on <input> and <input>`.
LayerInputs parse_layer_inputs(const Signature& signature) {
  constexpr std::string_view prefix = "layer ";
  constexpr std::string_view opening = ", on ";
  constexpr std::string_view separator = " and ";
  const auto is_input = [&](const std::string& name) {
    return name == "features" || name == "(wide)" || signature.contains(std::string(prefix) + name);
  };
  LayerInputs layers;
  for (const auto& [key, text] : signature) {
    const std::size_t list = text.find(opening);
    if (!key.starts_with(prefix) || list == std::string::npos) continue;
    std::vector<std::string>& inputs = layers[key.substr(prefix.size())];
    std::size_t first = list + opening.size();
    // A name may itself hold the separator.
    for (std::size_t end = text.find(separator, first); end != std::string::npos;
         end = text.find(separator, end + 1)) {
      if (end < first || !is_input(text.substr(first, end - first))) continue;
      inputs.push_back(text.substr(first, end - first));
      first = end + separator.size();
    }
    inputs.push_back(text.substr(first));
  }
  return layers;
}

std::vector<std::uint64_t> row_numbers(std::uint64_t first, std::size_t count) {
  std::vector<std::uint64_t> ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

/// Serves any number of requests in one pass over a checkpoint's records.
class Scan {
 public:
  Scan(const Checkpoint& checkpoint, const Places& places, std::span<const Request> requests,
       std::int64_t seed, VariableSource::VisitMany visit)
      : checkpoint_(checkpoint),
        manifest_(checkpoint.manifest()),
        visit_(visit),
        tables_(manifest_.tables.size()) {
    for (const Request& request : requests) {
      const Place& place = places.at(request.name);
      const std::size_t index = readers_.size();
      readers_.push_back({.place = place, .about = manifest_.variables[place.variable]});
      if (!place.table) {
        dense_readers_[{place.variable, place.plane}].push_back(index);
        continue;
      }
      TableScan& table = tables_[*place.table];
      table.readers.push_back(index);
      const bool can_leave_out = place.plane > 0 || manifest_.tables[*place.table].rows == 0 ||
                                 starts_alike(request.own_start, seed, readers_.back().about);
      if (!can_leave_out) table.initial_row_readers.push_back(index);
    }
  }

  void run() {
    for (std::size_t shard = 0; shard < manifest_.shards.size(); ++shard) {
      checkpoint_.read_shard(
          shard, [&](const RecordHeader& header) { return is_wanted(header); },
          [&](const Record& record) { read_record(record); });
    }
    for (const Reader& reader : readers_) {
      if (reader.place.table || reader.floats_found == element_count(reader.about.shape)) continue;
      throw CorruptCheckpoint("{} lacks part of {}", checkpoint_.folder(), reader.about.name);
    }
    for (const TableScan& table : tables_) {
      for (const std::size_t reader : table.initial_row_readers)
        read_initial_rows(reader, table.stored_ids);
    }
  }

 private:
  /// A row of a layer's variable that lies in more than one record.
  struct SplitRow {
    std::vector<float> values;
    std::size_t floats_found = 0;
  };

  /// The progress of one request.
  struct Reader {
    const Place& place;
    const StoredVariable& about;
    std::size_t floats_found = 0;
    std::map<std::uint64_t, SplitRow> split_rows;
  };

  struct TableScan {
    std::vector<std::size_t> readers;
    std::vector<std::size_t> initial_row_readers;  ///< They also get the rows that are not stored.
    IdIndex stored_ids;                            ///< Kept only for those readers.
  };

  static bool starts_alike(const Variable* own, std::int64_t seed, const StoredVariable& stored) {
    return own != nullptr && own->initializer.kind == stored.initializer.kind &&
           own->initializer.scale == stored.initializer.scale &&
           (stored.initializer.kind == Initializer::Kind::constant ||
            own->random_key(seed) == stored.key);
  }

  bool is_wanted(const RecordHeader& header) const {
    if (header.kind == Kind::rows)
      return header.count > 0 && !tables_[header.owner].readers.empty();
    return dense_readers_.contains({header.owner, header.plane});
  }

  void read_record(const Record& record) {
    if (record.header.kind == Kind::rows) return read_rows(record);
    for (const std::size_t reader : dense_readers_.at({record.header.owner, record.header.plane}))
      read_dense(reader, record.header.first, record.values.as<float>());
  }

  void read_dense(std::size_t index, std::size_t first, std::span<const float> values) {
    Reader& reader = readers_[index];
    reader.floats_found += values.size();
    const std::size_t width = row_width(reader.about.shape);
    while (!values.empty()) {
      const std::uint64_t row = first / width;
      const std::size_t column = first % width;
      const std::size_t whole_rows = column == 0 ? values.size() / width : 0;
      const std::size_t count =
          whole_rows > 0 ? whole_rows * width : std::min(values.size(), width - column);
      if (whole_rows > 0) {
        visit_(index, {row_numbers(row, whole_rows), values.data(), width});
      } else {
        read_split_row(index, row, column, values.first(count));
      }
      first += count;
      values = values.subspan(count);
    }
  }

  void read_split_row(std::size_t index, std::uint64_t row, std::size_t column,
                      std::span<const float> values) {
    Reader& reader = readers_[index];
    const std::size_t width = row_width(reader.about.shape);
    SplitRow& split = reader.split_rows[row];
    split.values.resize(width);
    std::ranges::copy(values, &split.values[column]);
    split.floats_found += values.size();
    if (split.floats_found < width) return;
    visit_(index, {{&row, 1}, split.values.data(), width});
    reader.split_rows.erase(row);
  }

  /// For each row of a table whose idle rows drift, the step after its last update.
  static std::vector<std::uint64_t> read_steps(const Record& record, std::size_t stored_width) {
    std::vector<std::uint64_t> steps(record.header.count);
    const std::size_t offset = stored_width - sizeof(std::uint64_t) / sizeof(float);
    for (std::size_t i = 0; i < steps.size(); ++i)
      std::memcpy(&steps[i], record.values.floats() + i * stored_width + offset, sizeof steps[i]);
    return steps;
  }

  void read_rows(const Record& record) {
    const StoredTable& table = manifest_.tables[record.header.owner];
    TableScan& scan = tables_[record.header.owner];
    const auto ids = record.ids.as<std::uint64_t>();
    if (!scan.initial_row_readers.empty()) {
      for (const std::uint64_t id : ids) scan.stored_ids.insert(id);
    }
    const std::size_t stored_width = manifest_.stored_width(table);
    std::vector<std::uint64_t> steps;
    if (table.drifts) steps = read_steps(record, stored_width);
    for (const std::size_t index : scan.readers) {
      const Place& place = readers_[index].place;
      SourceRows rows{ids, record.values.floats() + place.offset, stored_width};
      if (place.plane > 0) rows.steps = steps;
      visit_table_rows(index, rows);
    }
  }

  void read_initial_rows(std::size_t index, const IdIndex& stored_ids) {
    const StoredVariable& about = readers_[index].about;
    const std::uint64_t rows = manifest_.tables[*readers_[index].place.table].rows;
    std::vector<float> values(rows == 1 ? element_count(about.shape) : row_width(about.shape));
    for (std::uint64_t id = 0; id < rows; ++id) {
      if (stored_ids.find(id) != IdIndex::absent) continue;
      about.initializer.fill_row(about.key, id, values);
      visit_table_rows(index, {{&id, 1}, values.data(), values.size()});
    }
  }

  /// A table of one row holds each of its variables whole, with all of that variable's rows.
  void visit_table_rows(std::size_t index, const SourceRows& rows) {
    const Reader& reader = readers_[index];
    if (manifest_.tables[*reader.place.table].rows != 1) return visit_(index, rows);
    const std::size_t width = row_width(reader.about.shape);
    const auto ids = row_numbers(0, element_count(reader.about.shape) / width);
    std::vector<std::uint64_t> steps;
    if (!rows.steps.empty()) steps.assign(ids.size(), rows.steps.front());
    visit_(index, {ids, rows.values, width, steps});
  }

  const Checkpoint& checkpoint_;
  const Manifest& manifest_;
  VariableSource::VisitMany visit_;
  std::vector<Reader> readers_;  // One for each request.
  std::vector<TableScan> tables_;
  /// By variable and plane.
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::size_t>> dense_readers_;
};

class TroupeSource final : public VariableSource {
 public:
  TroupeSource(Files& files, const std::string& folder)
      : checkpoint_(files, folder),
        manifest_(checkpoint_.manifest()),
        places_(find_places(manifest_)) {
    description_ = "the Troupe checkpoint " + folder;
    step_ = manifest_.step;
    encoding_ = {Encoding::from_json(manifest_.encoding), false};
    for (const auto& [name, place] : places_)
      shapes_[name] = manifest_.variables[place.variable].shape;
    layer_inputs_ = parse_layer_inputs(manifest_.model_signature);
    count_growing_rows();
  }

  void read(const std::string& name, const Variable* own_start, std::int64_t seed,
            Visit visit) const override {
    const Request request{name, own_start};
    read_many({&request, 1}, seed, [&](std::size_t, const SourceRows& rows) { visit(rows); });
  }

  void read_many(std::span<const Request> requests, std::int64_t seed,
                 VisitMany visit) const override {
    Scan(checkpoint_, places_, requests, seed, visit).run();
  }

 private:
  /// The records' headers are enough for this, so no values are read.
  void count_growing_rows() {
    if (std::ranges::count(manifest_.tables, std::uint64_t{0}, &StoredTable::rows) == 0) return;
    std::vector<std::uint64_t> rows(manifest_.tables.size());
    const auto count_and_skip = [&](const RecordHeader& header) {
      if (header.kind == Kind::rows) rows[header.owner] += header.count;
      return false;
    };
    for (std::size_t shard = 0; shard < manifest_.shards.size(); ++shard)
      checkpoint_.read_shard(shard, count_and_skip, [](const Record&) {});
    for (const auto& [name, place] : places_) {
      if (place.table && manifest_.tables[*place.table].rows == 0)
        growing_rows_[name] = static_cast<std::int64_t>(rows[*place.table]);
    }
  }

  Checkpoint checkpoint_;
  const Manifest& manifest_;
  Places places_;
};

}  // namespace

std::unique_ptr<VariableSource> open_troupe_checkpoint(Files& files, const std::string& path) {
  if (files.open(path + "/manifest")) return std::make_unique<TroupeSource>(files, path);
  const CheckpointStore store(files, path);
  const auto steps = store.steps();
  if (steps.empty()) return nullptr;
  const Checkpoint newest(files, store.folder(steps.back()));
  return std::make_unique<TroupeSource>(files, store.result_folder(newest));
}

}  // namespace troupe
