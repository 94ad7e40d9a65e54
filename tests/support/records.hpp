#pragma once

#include <map>
#include <variant>

#include "model/features/encoding.hpp"
#include "model/input/examples.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {

using Names = std::vector<std::string>;
using ExampleValue = std::variant<std::int64_t, float, std::string>;

/// One tf.train.Example, framed as a TFRecord.
std::string tfrecord(const std::map<std::string, ExampleValue>& features);

/// The header, and a line for each number from 0 up to `rows`.
std::string table(const std::string& header, int rows, const std::function<std::string(int)>& line);

/// What a job makes of its one training file, `a.csv`, whatever its format.
struct Reading {
  Reading(const std::string& yaml, const std::string& bytes, const Names& changes = {});

  const Feature& feature(const std::string& name) const;
  bool has_feature(const std::string& name) const;
  const Column& column(const std::string& name) const;

  Encoding encoding;
  Examples examples;
  std::string report;
};

}  // namespace troupe::test
