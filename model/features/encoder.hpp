#pragma once

#include "model/features/label_encoder.hpp"
#include "model/input/arrays.hpp"
#include "model/input/examples.hpp"
#include "model/input/record_format.hpp"

namespace troupe {

struct DataSpec;

/// TensorFlow's FingerprintCat64, which folds a value into a cross.
std::uint64_t fold_fingerprint(std::uint64_t before, std::uint64_t value);

/// Where each feature's values are in an Examples: a first numeric column, or an id column.
std::vector<std::size_t> example_columns(const Encoding& encoding);

/// Turns rows into examples, and counts their missing and unseen values. Thread-safe.
class Encoder {
 public:
  /// The encoding must outlive it. `keep` names the columns for `Examples::kept`.
  Encoder(const Encoding& encoding, const DataSpec& data, bool with_labels,
          const std::vector<std::string>& keep = {});

  const ColumnRequest& request() const { return request_; }
  /// The place of a feature's first column in the request, and so in a Tally.
  std::size_t column_of(const Feature& feature) const {
    return places_.at(feature.columns.front());
  }
  Examples empty_examples() const;

  /// Throws a BadRow, and then leaves the rows of `examples` as they were.
  void append(const Row& row, Examples& examples) const;

  Examples from_arrays(Arrays arrays, const std::string& name) const;

 private:
  struct Step {
    const Feature* feature;
    std::vector<std::size_t> columns;
    std::vector<std::size_t> crossed;  ///< Id columns.
    Vocabulary vocabulary;
    double ramp_height = 0;
    /// The columns from this place on are first used here, so this step counts their gaps.
    std::size_t first_own_column = 0;

    void note_missing(std::size_t column, Examples& examples) const {
      if (column >= first_own_column) ++examples.tally.columns[column].missing;
    }
  };

  void add_steps(const DataSpec& data);
  std::size_t want(const Column& column, const DataSpec& data);
  float scaled(const Step& step, std::size_t index, double value, Tally& tally) const;
  void append_number(const Step& step, const Row& row, Examples& examples) const;
  void append_numbers(const Step& step, const Row& row, Examples& examples) const;
  void append_buckets(const Step& step, const Row& row, Examples& examples) const;
  void append_ids(const Step& step, const Row& row, Examples& examples) const;
  void append_cross(const Step& step, const Row& row, Examples& examples) const;
  void append_labels(const Row& row, Examples& examples) const;

  const Encoding& encoding_;
  std::map<std::string, const Column*> columns_;
  ColumnRequest request_;
  std::map<std::string, std::size_t> places_;
  std::vector<ColumnReader> readers_;  // By place. The kept columns come after these.
  std::vector<Step> steps_;
  std::vector<LabelEncoder> labels_;  // None, for rows to predict on.
  std::optional<std::size_t> weight_column_;
};

}  // namespace troupe
