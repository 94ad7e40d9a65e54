#include "model/warm_start/variable_source.hpp"

#include <numeric>

#include "model/files/checksum.hpp"

namespace troupe {

Shape VariableSource::stored_shape(const std::string& name) const {
  Shape shape = shapes_.at(name);
  const auto growing = growing_rows_.find(name);
  if (growing != growing_rows_.end()) shape.front() = growing->second;
  return shape;
}

void VariableSource::read_many(std::span<const Request> requests, std::int64_t seed,
                               VisitMany visit) const {
  for (std::size_t i = 0; i < requests.size(); ++i) {
    read(requests[i].name, requests[i].own_start, seed,
         [&](const SourceRows& rows) { visit(i, rows); });
  }
}

std::uint32_t VariableSource::read_stored(const ReadFile& file, std::uint64_t offset,
                                          NumberType type, const Shape& shape,
                                          std::uint64_t first_row, Visit visit) {
  if (element_count(shape) == 0) return 0;
  const std::size_t width = row_width(shape);
  const std::size_t rows = element_count(shape) / width;
  const std::size_t rows_at_once = 1 + (std::size_t{1} << 18U) / width;
  std::uint32_t checksum = 0;
  std::string bytes;
  std::vector<float> values;
  std::vector<std::uint64_t> ids;
  for (std::size_t done = 0; done < rows; done += ids.size()) {
    ids.resize(std::min(rows_at_once, rows - done));
    std::iota(ids.begin(), ids.end(), first_row + done);
    values.resize(ids.size() * width);
    bytes.resize(values.size() * type.bytes);
    offset += file.read_at(offset, bytes);
    checksum = crc32c(bytes, checksum);
    type.to_floats(bytes, values.data());
    visit({ids, values.data(), width});
  }
  return checksum;
}

std::unique_ptr<VariableSource> open_variables(Files& files, const std::string& path) {
  if (auto source = open_troupe_checkpoint(files, path)) return source;
  if (auto source = open_tensorflow_checkpoint(path)) return source;
  if (auto source = open_safetensors(path)) return source;
  throw InputError(
      "there is no checkpoint at {}. Give a Troupe model_dir or checkpoint folder, a TensorFlow "
      "model_dir, checkpoint prefix or SavedModel, or a safetensors file",
      path);
}

}  // namespace troupe
