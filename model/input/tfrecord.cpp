#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "model/error.hpp"
#include "model/files/record_frame.hpp"
#include "model/input/record_format.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

using record_frame::footer_bytes;
using record_frame::header_bytes;

constexpr std::size_t npos = std::string_view::npos;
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

/// The next sound header after the first byte, or npos. A header's checksum makes it unmistakable.
std::size_t next_header(std::string_view bytes) {
  // No record is 4 GiB long, so the upper half of its length is zero.
  constexpr std::string_view upper_half{"\0\0\0\0", 4};
  for (std::size_t at = bytes.find(upper_half, 5); at != npos;
       at = bytes.find(upper_half, at + 1)) {
    if (record_frame::payload_bytes(bytes.substr(at - 4))) return at - 4;
  }
  return npos;
}

/// The size of the record that `bytes` starts with, or of the damage up to the next; nothing if
/// its end is not in sight.
std::optional<std::size_t> bytes_to_next(std::string_view bytes) {
  if (record_frame::payload_bytes(bytes)) return record_bytes(bytes);
  const std::size_t next = next_header(bytes);
  return next == npos ? std::nullopt : std::optional(next);
}

/// Visits the sound and the damaged records of a block, each with its offset.
template <class Visit>
void each_record(std::string_view block, Visit visit) {
  for (std::size_t at = 0; at < block.size();) {
    const std::string_view rest = block.substr(at);
    const std::size_t size = bytes_to_next(rest).value_or(rest.size());
    visit(rest.substr(0, size), at);
    at += size;
  }
}

/// Empty if there is none.
std::string_view damage_of(std::string_view record) {
  if (!record_frame::payload_bytes(record)) return "has a damaged header";
  if (!record_bytes(record)) return "is cut short";
  return record_frame::is_intact(record.substr(header_bytes)) ? "" : "fails its checksum";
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

// The fields of a record. A tf.train.SequenceExample has both, and a tf.train.Example the first.
constexpr protozero::pbf_tag_type features_field = 1;
constexpr protozero::pbf_tag_type feature_lists_field = 2;

/// Visits the entries in one field of a whole record. Those of a feature list have no usable cell.
template <class Visit>
void each_feature(std::string_view record, protozero::pbf_tag_type field, Visit visit) {
  protozero::pbf_reader example(&record[header_bytes], record.size() - header_bytes - footer_bytes);
  while (example.next(field, nested)) {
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
    std::set<std::string> lists;
    try {
      each_record(head, [&](std::string_view record, std::size_t /*at*/) {
        if (!damage_of(record).empty()) return;
        usual_record_bytes_ = record.size();
        each_feature(record, features_field, [&](auto key, Cell) { seen.emplace(key); });
        each_feature(record, feature_lists_field, [&](auto key, Cell) { lists.emplace(key); });
      });
    } catch (const protozero::exception&) {
      if (seen.empty()) throw InputError("{} does not hold tf.train.Example records", path_);
    }
    refuse_feature_lists(lists, request);
    columns_.assign(seen.begin(), seen.end());
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      positions_.emplace(keys_[i], i);
      folded_positions_.emplace(folded(keys_[i]), i);
    }
    for (const std::string& name : columns_) {
      if (!folded_positions_.contains(folded(name))) unwanted_.insert(name);
    }
  }

  std::vector<std::string> columns() const override { return columns_; }

  std::vector<std::string> sparse_columns() const override {
    std::set<std::string, std::less<>> names;
    const auto add = [&](std::string_view key, Cell) {
      if (!names.contains(key)) names.emplace(key);
    };
    each_block(path_, [&](const Block& block) {
      each_record(block.bytes, [&](std::string_view record, std::size_t /*at*/) {
        try {
          if (damage_of(record).empty()) each_feature(record, features_field, add);
        } catch (const protozero::exception&) {
          // Reading the record as a row reports it.
        }
      });
      return true;
    });
    return {names.begin(), names.end()};
  }

  std::size_t whole_records(std::string_view bytes) const override {
    std::string_view rest = bytes;
    while (const auto size = bytes_to_next(rest)) rest.remove_prefix(*size);
    return bytes.size() - rest.size();
  }

  std::size_t next_record(std::string_view bytes) const override { return next_header(bytes); }

  void parse(const Block& block, FunctionRef<void(const Row&)> visit,
             OnSkip on_skip) const override {
    std::vector<Cell> cells(keys_.size());
    each_record(block.bytes, [&](std::string_view record, std::size_t at) {
      try {
        if (const std::string_view damage = damage_of(record); !damage.empty()) {
          throw BadRow{fmt::format(
              "the record {}. Write or fetch the file again, or set `data.skip_bad_rows`", damage)};
        }
        std::ranges::fill(cells, Cell{});
        each_feature(record, features_field, [&](auto key, Cell cell) { place(key, cell, cells); });
        visit({cells, Decimal::point, this, at});
      } catch (const BadRow& bad) {
        // Damage that hides the framing may have taken many records.
        const bool is_framed = record_frame::payload_bytes(record).has_value();
        const std::size_t lost = is_framed ? 1 : record.size() / usual_record_bytes_;
        for (std::size_t i = 0; i < std::max<std::size_t>(lost, 1); ++i)
          on_skip(Skip::bad, bad, at);
      } catch (const protozero::exception&) {
        on_skip(Skip::bad, {"the record is no tf.train.Example"}, at);
      }
    });
  }

  std::string locate(std::uint64_t offset, std::optional<std::size_t> column) const override {
    std::uint64_t number = 1;
    each_block(path_, [&](const Block& block) {
      each_record(block.bytes, [&](std::string_view /*record*/, std::size_t at) {
        number += block.offset + at < offset ? 1 : 0;
      });
      return block.offset + block.bytes.size() < offset;
    });
    return fmt::format("{}: record {} at byte {}{}", path_, number, offset,
                       column ? ", feature " + keys_[*column] : "");
  }

 private:
  /// A key may have any letter case, but the one that is asked for wins.
  void place(std::string_view key, Cell cell, std::vector<Cell>& cells) const {
    const auto [first, end] = positions_.equal_range(key);
    for (auto wanted = first; wanted != end; ++wanted) cells[wanted->second] = cell;
    if (first != end || unwanted_.contains(key)) return;
    const auto [first_alike, end_alike] = folded_positions_.equal_range(folded(key));
    for (auto wanted = first_alike; wanted != end_alike; ++wanted) {
      if (cells[wanted->second].bytes.empty()) cells[wanted->second] = cell;
    }
  }

  void refuse_feature_lists(const std::set<std::string>& lists,
                            const ColumnRequest& request) const {
    for (const std::string& list : lists) {
      const auto is_it = [&](const std::string& key) { return same_name(key, list); };
      if (!request.wants_all && std::ranges::none_of(keys_, is_it)) continue;
      throw InputError(
          "{} holds tf.train.SequenceExample records, and Troupe does not read their feature "
          "lists, such as {}. Write it as one list in the context, or list `features` without it",
          path_, in_quotes(list));
    }
  }

  std::string path_;
  std::vector<std::string> keys_;
  std::vector<std::string> columns_;
  std::size_t usual_record_bytes_ = max_record_bytes;
  std::unordered_multimap<std::string_view, std::size_t> positions_;
  std::unordered_multimap<std::string, std::size_t> folded_positions_;
  std::unordered_set<std::string_view> unwanted_;  // Of `columns_`, to spare folding them.
};

}  // namespace

bool has_tfrecords(std::string_view head) { return next_header(head) != npos; }

std::unique_ptr<RecordFormat> open_tfrecord(const std::string& path, std::string_view head,
                                            const ColumnRequest& request) {
  return std::make_unique<TfRecordFormat>(path, head, request);
}

}  // namespace troupe
