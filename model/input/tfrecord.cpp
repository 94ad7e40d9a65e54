#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <set>
#include <unordered_map>

#include "model/error.hpp"
#include "model/files/record_frame.hpp"
#include "model/input/byte_reader.hpp"
#include "model/input/record_format.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using record_frame::footer_bytes;
using record_frame::header_bytes;

constexpr auto nested = protozero::pbf_wire_type::length_delimited;

std::string_view view(protozero::pbf_reader& reader) {
  const auto bytes = reader.get_view();
  return {bytes.data(), bytes.size()};
}

/// The size of the record that `bytes` starts with, if its header is sound and all of it is there.
std::optional<std::size_t> record_bytes(std::string_view bytes) {
  const auto length = record_frame::payload_bytes(bytes);
  if (!length || *length > bytes.size() || header_bytes + *length + footer_bytes > bytes.size()) {
    return std::nullopt;
  }
  return header_bytes + *length + footer_bytes;
}

Cell read_feature(protozero::pbf_reader feature) {
  Cell cell;
  while (feature.next()) {
    if (feature.tag() > 3 || feature.wire_type() != nested) {
      feature.skip();
      continue;
    }
    cell.kind =
        static_cast<Cell::Kind>(feature.tag());  // The kinds follow tf.train.Feature's tags.
    cell.bytes = view(feature);
  }
  return cell;
}

/// Visits the features of the tf.train.Example in a whole record.
template <class Visit>
void each_feature(std::string_view record, Visit visit) {
  protozero::pbf_reader example(&record[header_bytes], record.size() - header_bytes - footer_bytes);
  while (example.next(1, nested)) {
    for (protozero::pbf_reader features = example.get_message(); features.next(1, nested);) {
      std::string_view key;
      Cell cell;
      for (protozero::pbf_reader entry = features.get_message(); entry.next();) {
        if (entry.tag_and_type() == protozero::tag_and_type(1, nested)) {
          key = view(entry);
        } else if (entry.tag_and_type() == protozero::tag_and_type(2, nested)) {
          cell = read_feature(entry.get_message());
        } else {
          entry.skip();
        }
      }
      visit(key, cell);
    }
  }
}

class TfRecordFormat final : public RecordFormat {
 public:
  TfRecordFormat(std::string path, std::string_view head, const ColumnRequest& request)
      : path_(std::move(path)), keys_(request.wanted) {
    std::set<std::string> seen;
    try {
      while (const auto size = record_bytes(head)) {
        each_feature(head.substr(0, *size), [&](std::string_view key, Cell) { seen.emplace(key); });
        head.remove_prefix(*size);
      }
    } catch (const protozero::exception&) {
      if (seen.empty()) throw InputError("{} does not hold tf.train.Example records", path_);
    }
    columns_.assign(seen.begin(), seen.end());
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      std::string& key = keys_[i];
      const auto like =
          std::ranges::find_if(seen, [&](auto& name) { return same_name(name, key); });
      if (!seen.contains(key) && like != seen.end()) key = *like;
      positions_.emplace(key, i);
    }
  }

  std::vector<std::string> columns() const override { return columns_; }

  std::size_t whole_records(std::string_view bytes) const override {
    std::string_view rest = bytes;
    while (const auto size = record_bytes(rest)) rest.remove_prefix(*size);
    // After a damaged header nothing can be framed; parsing will say so.
    const bool damaged = rest.size() >= header_bytes && !record_frame::payload_bytes(rest);
    return damaged ? bytes.size() : bytes.size() - rest.size();
  }

  void parse(std::string& block, FunctionRef<void(const Row&)> visit,
             OnBadRow on_bad) const override {
    std::vector<Cell> cells(keys_.size());
    for (std::size_t at = 0; at < block.size();) {
      const auto size = record_bytes(std::string_view(block).substr(at));
      if (!size) throw InputError("{} is cut short or damaged; write or fetch it again", path_);
      const std::string_view record(&block[at], *size);
      try {
        if (!record_frame::is_intact(record.substr(header_bytes))) {
          throw BadRow{"the record fails its checksum; write or fetch the file again"};
        }
        std::ranges::fill(cells, Cell{});
        each_feature(record, [&](std::string_view key, Cell cell) {
          const auto [first, end] = positions_.equal_range(key);
          for (auto wanted = first; wanted != end; ++wanted) cells[wanted->second] = cell;
        });
        visit(Row{cells});
      } catch (const BadRow& bad) {
        on_bad(bad, at);
      } catch (const protozero::exception&) {
        on_bad({"the record is no tf.train.Example"}, at);
      }
      at += *size;
    }
  }

  std::string locate(std::uint64_t offset, std::optional<std::size_t> column) const override {
    ByteReader reader(path_);
    std::uint64_t record = 1;
    for (std::string bytes; offset > 0 && reader.append_to(bytes, header_bytes); bytes.clear()) {
      reader.append_to(bytes, record_frame::payload_bytes(bytes).value_or(0) + footer_bytes);
      offset -= std::min(offset, bytes.size());
      ++record;
    }
    return fmt::format("{}: record {}{}", path_, record,
                       column ? ", feature " + keys_[*column] : "");
  }

 private:
  std::string path_;
  std::vector<std::string> keys_;
  std::vector<std::string> columns_;
  std::unordered_multimap<std::string_view, std::size_t> positions_;
};

}  // namespace

bool is_tfrecord(std::string_view head) { return record_frame::payload_bytes(head).has_value(); }

std::unique_ptr<RecordFormat> open_tfrecord(const std::string& path, std::string_view head,
                                            const ColumnRequest& request) {
  return std::make_unique<TfRecordFormat>(path, head, request);
}

}  // namespace troupe
