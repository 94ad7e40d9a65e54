#include <filesystem>
#include <nlohmann/json.hpp>

#include "model/export/export.hpp"
#include "model/input/byte_reader.hpp"
#include "model/warm_start/variable_source.hpp"

namespace troupe {
namespace {

constexpr std::uint64_t most_header_bytes = 1'000'000'000;

std::optional<NumberType> number_type(const std::string& name) {
  using Kind = NumberType::Kind;
  if (name == "BF16") return NumberType{Kind::brain_float, 2};
  if (name == "BOOL") return NumberType{Kind::boolean, 1};
  for (const std::size_t bytes : {1, 2, 4, 8}) {
    if (name != fmt::format("{}{}", name[0], 8 * bytes)) continue;
    return NumberType::from_numpy(
        fmt::format("<{}{}", static_cast<char>(std::tolower(name[0])), bytes));
  }
  return std::nullopt;
}

class SafetensorsSource final : public VariableSource {
 public:
  SafetensorsSource(const std::string& path, std::unique_ptr<ReadFile> file,
                    const nlohmann::json& header, std::uint64_t data_offset)
      : file_(std::move(file)) {
    description_ = "the safetensors file " + path;
    for (const auto& [name, about] : header.items()) {
      if (name == "__metadata__") {
        if (about.contains(encoding_metadata_key))
          encoding_ = {Encoding::from_json(about[encoding_metadata_key]), false};
        continue;
      }
      const auto type = number_type(about.at("dtype"));
      if (!type) continue;
      const Tensor tensor{*type, about.at("shape"),
                          data_offset + about.at("data_offsets").at(0).get<std::uint64_t>()};
      if (tensor.offset > file_->size() ||
          element_count(tensor.shape) > (file_->size() - tensor.offset) / type->bytes) {
        throw InputError("{} is cut short: it lacks part of {}", path, name);
      }
      tensors_.emplace(name, tensor);
    }
    for (const auto& [name, tensor] : tensors_) {
      const bool is_ids = name.ends_with(ids_suffix) &&
                          ids_of(name.substr(0, name.size() - ids_suffix.size())) != nullptr;
      if (is_ids) continue;
      shapes_[name] = tensor.shape;
      if (ids_of(name) == nullptr) continue;
      growing_rows_[name] = tensor.shape[0];
      shapes_[name][0] = 0;
    }
  }

  void read(const std::string& name, const Variable* /*own_start*/, std::int64_t /*seed*/,
            Visit visit) const override {
    const Tensor& tensor = tensors_.at(name);
    const Tensor* keys = ids_of(name);
    std::vector<std::uint64_t> ids;
    read_stored(*file_, tensor.offset, tensor.type, tensor.shape, 0, [&](const SourceRows& rows) {
      if (keys == nullptr) return visit(rows);
      ids.resize(rows.ids.size());
      file_->read_at(keys->offset + rows.ids.front() * sizeof(std::uint64_t),
                     writable_bytes_of(std::span(ids)));
      visit({ids, rows.values, rows.stride});
    });
  }

 private:
  struct Tensor {
    NumberType type;
    Shape shape;
    std::uint64_t offset;
  };

  /// The ids of a growing table's rows, as Troupe exports them.
  const Tensor* ids_of(const std::string& name) const {
    const auto rows = tensors_.find(name);
    const auto ids = tensors_.find(name + std::string(ids_suffix));
    const bool fits = rows != tensors_.end() && ids != tensors_.end() &&
                      rows->second.shape.size() == 2 && ids->second.type.bytes == 8 &&
                      ids->second.shape == Shape{rows->second.shape[0]};
    return fits ? &ids->second : nullptr;
  }

  std::unique_ptr<ReadFile> file_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

std::unique_ptr<VariableSource> open_safetensors(const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) return nullptr;
  auto file = open_data_file(path);
  std::uint64_t length = 0;
  file->read_at(0, writable_bytes_of(std::span(&length, 1)));
  if (length < 2 || length > std::min(most_header_bytes, file->size())) return nullptr;
  std::string header(length, ' ');
  file->read_at(sizeof length, header);
  if (header.front() != '{') return nullptr;
  try {
    return std::make_unique<SafetensorsSource>(path, std::move(file), nlohmann::json::parse(header),
                                               sizeof length + length);
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{} has a damaged safetensors header: {}", path, error.what());
  }
}

}  // namespace troupe
