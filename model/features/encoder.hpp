#pragma once

#include <map>
#include <unordered_map>

#include "model/features/encoding.hpp"
#include "model/input/arrays.hpp"
#include "model/input/examples.hpp"
#include "model/input/record_format.hpp"

namespace troupe {

struct DataSpec;

/// TensorFlow's FingerprintCat64, which folds a value into a cross.
std::uint64_t fold_fingerprint(std::uint64_t before, std::uint64_t value);

/// The form in which a label is compared: after `data.label_map`, and "1" for "1.0".
std::string canonical_label(std::string text, Decimal decimal,
                            const std::map<std::string, std::string>& label_map);

/// Where each feature's values are in an Examples: a first numeric column, or an id column.
std::vector<std::size_t> example_columns(const Encoding& encoding);

/// Turns rows into examples. Thread-safe.
class Encoder {
 public:
  /// Both must outlive it.
  Encoder(const Encoding& encoding, const DataSpec& data, bool with_labels);

  const ColumnRequest& request() const { return request_; }
  Examples empty_examples() const;

  /// Throws a BadRow, and then leaves `examples` as it was.
  void append(const Row& row, Examples& examples) const;

  Examples from_arrays(Arrays arrays, const std::string& name) const;

 private:
  struct TextHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const {
      return std::hash<std::string_view>()(text);
    }
  };
  using Vocabulary = std::unordered_map<std::string, std::uint64_t, TextHash, std::equal_to<>>;

  struct Step {
    const Feature* feature;
    std::vector<std::size_t> columns;
    std::vector<std::size_t> crossed;  ///< Id columns.
    Vocabulary vocabulary;
  };

  std::size_t want(const std::string& column);
  static void append_numbers(const Step& step, const Row& row, Examples& examples);
  static void append_ids(const Step& step, const Row& row, Examples& examples);
  static void append_cross(const Step& step, const Row& row, Examples& examples);
  void append_labels(const Row& row, Examples& examples) const;
  float encode_class(std::size_t head, const std::string& text, Decimal decimal) const;

  const Encoding& encoding_;
  const DataSpec& data_;
  bool with_labels_;
  ColumnRequest request_;
  std::map<std::string, std::size_t> wanted_;
  std::vector<Step> steps_;
  std::vector<std::size_t> label_columns_;
  std::vector<Vocabulary> classes_;
  std::optional<std::size_t> weight_column_;
};

}  // namespace troupe
