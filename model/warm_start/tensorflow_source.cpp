// TensorFlow's tensor bundle: an index, which is a LevelDB table of protobuf entries, and data
// files. The numbers are the field tags of tensor_bundle.proto.

#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <algorithm>
#include <filesystem>
#include <protozero/pbf_reader.hpp>

#include "model/files/checksum.hpp"
#include "model/input/byte_reader.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {
namespace {

namespace fs = std::filesystem;
using protozero::pbf_reader;

constexpr auto nested = protozero::pbf_wire_type::length_delimited;
constexpr auto varint = protozero::pbf_wire_type::varint;

struct Entry {
  std::optional<NumberType> type;
  Shape shape;
  std::int64_t shard = 0;
  std::uint64_t offset = 0;
  std::uint32_t checksum = 0;
  std::vector<Shape>
      slice_starts;  ///< Of a partitioned variable, whose parts have entries of their own.
};

std::optional<NumberType> number_type(int data_type) {
  using Kind = NumberType::Kind;
  static const std::map<int, NumberType> types{
      {1, {Kind::real, 4}},    {2, {Kind::real, 8}},         {3, {Kind::integer, 4}},
      {9, {Kind::integer, 8}}, {14, {Kind::brain_float, 2}}, {19, {Kind::real, 2}}};
  const auto found = types.find(data_type);
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

/// Field 1 of each of a message's repeated `tag`: the sizes of a shape, or the starts of a slice.
Shape first_fields(pbf_reader message, protozero::pbf_tag_type tag) {
  Shape values;
  while (message.next(tag, nested)) {
    pbf_reader item = message.get_message();
    values.push_back(item.next(1, varint) ? item.get_int64() : 0);
  }
  return values;
}

Entry parse_entry(pbf_reader fields) {
  using protozero::tag_and_type;
  Entry entry;
  while (fields.next()) {
    switch (fields.tag_and_type()) {
      case tag_and_type(1, varint):
        entry.type = number_type(fields.get_enum());
        break;
      case tag_and_type(2, nested):
        entry.shape = first_fields(fields.get_message(), 2);
        break;
      case tag_and_type(3, varint):
        entry.shard = fields.get_int32();
        break;
      case tag_and_type(4, varint):
        entry.offset = fields.get_uint64();
        break;
      case tag_and_type(6, protozero::pbf_wire_type::fixed32):
        entry.checksum = fields.get_fixed32();
        break;
      case tag_and_type(7, nested):
        entry.slice_starts.push_back(first_fields(fields.get_message(), 1));
        break;
      default:
        fields.skip();
    }
  }
  return entry;
}

class TensorFlowSource final : public VariableSource {
 public:
  explicit TensorFlowSource(std::string prefix) : prefix_(std::move(prefix)) {
    description_ = "the TensorFlow checkpoint " + prefix_;
    try {
      read_index();
    } catch (const protozero::exception&) {
      fail("has a damaged index");
    }
    for (const auto& [name, entry] : entries_) {
      if (entry.type) shapes_[name] = entry.shape;
    }
    if (!shapes_.contains("global_step")) return;
    const Entry& counter = entries_.at("global_step");
    std::uint64_t step = 0;  // As a float it would lose digits.
    if (counter.type->bytes == sizeof step)
      open_data(counter)->read_at(counter.offset, writable_bytes_of(std::span(&step, 1)));
    step_ = step;
  }

  void read(const std::string& name, const Variable* /*own_start*/, std::int64_t /*seed*/,
            Visit visit) const override {
    const Entry& entry = entries_.at(name);
    if (entry.slice_starts.empty()) return read_part(name, entry, 0, visit);
    // The parts' keys sort as their starts do.
    auto starts = entry.slice_starts;
    std::ranges::sort(starts);
    const auto found = parts_.find(name);
    if (found == parts_.end() || found->second.size() != starts.size())
      fail("lacks parts of " + name);
    const auto is_rows = [&](const Entry& part) {
      return entry.shape.size() > 1 && part.shape.size() == entry.shape.size() &&
             std::equal(part.shape.begin() + 1, part.shape.end(), entry.shape.begin() + 1);
    };
    if (!std::ranges::all_of(found->second, is_rows))
      return assemble(name, entry, starts, found->second, visit);
    const std::size_t rows_per_index =
        element_count({entry.shape.begin() + 1, entry.shape.end() - 1});
    for (std::size_t i = 0; i < starts.size(); ++i) {
      read_part(name, found->second[i], starts[i].at(0) * rows_per_index, visit);
    }
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    throw InputError("{} {}", description_, problem);
  }

  void read_index() {
    const std::string path = prefix_ + ".index";
    leveldb::RandomAccessFile* raw_file = nullptr;
    leveldb::Table* raw_table = nullptr;
    leveldb::Status status = leveldb::Env::Default()->NewRandomAccessFile(path, &raw_file);
    const std::unique_ptr<leveldb::RandomAccessFile> file(raw_file);
    if (status.ok()) status = leveldb::Table::Open({}, raw_file, fs::file_size(path), &raw_table);
    const std::unique_ptr<leveldb::Table> table(raw_table);
    if (!status.ok()) fail("has a damaged index: " + status.ToString());
    leveldb::ReadOptions options;
    options.verify_checksums = true;
    const std::unique_ptr<leveldb::Iterator> at(table->NewIterator(options));
    for (at->SeekToFirst(); at->Valid(); at->Next()) {
      const std::string key = at->key().ToString();
      pbf_reader value(at->value().data(), at->value().size());
      if (key.empty()) {
        if (value.next(1, varint)) shards_ = value.get_int32();
      } else if (key[0] == 0) {  // A part: a zero, the variable's name, a zero, and its extents.
        parts_[key.substr(1, key.find('\0', 1) - 1)].push_back(parse_entry(value));
      } else {
        entries_[key] = parse_entry(value);
      }
    }
    if (!at->status().ok()) fail("has a damaged index: " + at->status().ToString());
  }

  std::unique_ptr<ReadFile> open_data(const Entry& entry) const {
    return open_data_file(fmt::format("{}.data-{:05}-of-{:05}", prefix_, entry.shard, shards_));
  }

  void read_part(const std::string& name, const Entry& part, std::uint64_t first_row,
                 Visit visit) const {
    const auto file = open_data(part);
    if (!part.type || part.offset > file->size() ||
        element_count(part.shape) > (file->size() - part.offset) / part.type->bytes) {
      fail("is cut short: it lacks part of " + name);
    }
    if (masked_crc(read_stored(*file, part.offset, *part.type, part.shape, first_row, visit)) !=
        part.checksum) {
      fail("is damaged: " + name + " fails its checksum");
    }
  }

  /// Puts together a variable that was split along some other axis than its rows.
  void assemble(const std::string& name, const Entry& whole, const std::vector<Shape>& starts,
                const std::vector<Entry>& parts, Visit visit) const {
    std::size_t stored = 0;
    for (const Entry& part : parts)
      read_part(name, part, 0,
                [&](const SourceRows& rows) { stored += rows.ids.size() * rows.stride; });
    if (stored != element_count(whole.shape) || stored == 0) fail("lacks parts of " + name);
    std::vector<float> values(stored);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Shape& shape = parts[i].shape;
      if (shape.size() != whole.shape.size() || starts[i].size() != shape.size())
        fail("has misshapen parts of " + name);
      std::size_t element = 0;
      read_part(name, parts[i], 0, [&](const SourceRows& rows) {
        for (const float value : std::span(rows.values, rows.ids.size() * rows.stride)) {
          std::size_t at = 0;
          std::size_t stride = 1;
          for (std::size_t axis = shape.size(), rest = element++; axis-- > 0; rest /= shape[axis]) {
            at += (starts[i][axis] + rest % shape[axis]) * stride;
            stride *= whole.shape[axis];
          }
          values.at(at) = value;
        }
      });
    }
    const std::size_t width = row_width(whole.shape);
    for (std::uint64_t row = 0; row < stored / width; ++row)
      visit({{&row, 1}, &values[row * width], width});
  }

  std::string prefix_;
  int shards_ = 1;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::vector<Entry>> parts_;
};

/// What a model_dir's `checkpoint` file names. A folder that has moved still has the file itself.
std::string newest_prefix(const fs::path& folder) {
  const std::string state = fs::is_regular_file(folder / "checkpoint")
                                ? disk().read_all(folder / "checkpoint").value_or("")
                                : "";
  const std::size_t open = state.find('"');
  if (open == std::string::npos) return "";
  const fs::path named = state.substr(open + 1, state.find('"', open + 1) - open - 1);
  const std::string here = folder / named.filename();
  return fs::exists(here + ".index") ? here : (folder / named).string();
}

}  // namespace

std::unique_ptr<VariableSource> open_tensorflow_checkpoint(const std::string& path) {
  const std::string stem = path.ends_with(".index") ? path.substr(0, path.size() - 6) : path;
  for (const std::string& prefix : {stem, newest_prefix(path), path + "/variables/variables"}) {
    if (fs::is_regular_file(prefix + ".index")) return std::make_unique<TensorFlowSource>(prefix);
  }
  return nullptr;
}

}  // namespace troupe
