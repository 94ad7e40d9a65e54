#include "tests/support/records.hpp"

#include "model/files/checksum.hpp"
#include "model/names.hpp"
#include "model/workspace.hpp"

namespace troupe::test {
namespace {

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7U) bytes += static_cast<char>(number % 128 + 128);
  return bytes + static_cast<char>(number);
}

/// A field of Protocol Buffers that has a length.
std::string field(int number, const std::string& bytes) {
  return varint(8 * number + 2) + varint(bytes.size()) + bytes;
}

template <class Number>
std::string raw(Number number) {
  return std::string(bytes_of(std::span(&number, 1)));
}

std::string feature_of(const ExampleValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return field(1, field(1, *text));
  if (const auto* real = std::get_if<float>(&value)) return field(2, field(1, raw(*real)));
  return field(3, field(1, varint(std::get<std::int64_t>(value))));
}

}  // namespace

std::string tfrecord(const std::map<std::string, ExampleValue>& features) {
  std::string entries;
  for (const auto& [name, value] : features) {
    entries += field(1, field(1, name) + field(2, feature_of(value)));
  }
  const std::string example = field(1, entries);
  const std::string length = raw(std::uint64_t{example.size()});
  return length + raw(masked_crc(crc32c(length))) + example + raw(masked_crc(crc32c(example)));
}

std::string table(const std::string& header, int rows,
                  const std::function<std::string(int)>& line) {
  std::string text = header + "\n";
  for (int row = 0; row < rows; ++row) text += line(row) + "\n";
  return text;
}

Reading::Reading(const std::string& yaml, const std::string& bytes, const Names& changes) {
  const Folder folder;
  folder.write("a.csv", bytes);
  Workspace workspace(folder.job(yaml + "\ntrain: {epochs: 1}", changes), disk(), ignore);
  encoding = workspace.model().encoding;
  examples = *workspace.training_data().resident();
  report = joined(workspace.training_data().report(), "\n");
}

const Feature& Reading::feature(const std::string& name) const {
  REQUIRE_MESSAGE(has_feature(name), joined(encoding.describe(), "\n"));
  return *std::ranges::find(encoding.features, name, &Feature::name);
}

bool Reading::has_feature(const std::string& name) const {
  return std::ranges::count(encoding.features, name, &Feature::name) == 1;
}

const Column& Reading::column(const std::string& name) const {
  REQUIRE(std::ranges::count(encoding.columns, name, &Column::name) == 1);
  return *std::ranges::find(encoding.columns, name, &Column::name);
}

}  // namespace troupe::test
