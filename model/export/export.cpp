#include "model/export/export.hpp"

#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "model/results/trained_model.hpp"

namespace troupe {

void write_safetensors(TrainedModel& trained, WriteFile& file) {
  constexpr double most_tensor_bytes = 1e12;
  struct Tensor {
    std::size_t variable;
    bool is_ids;
    Shape shape;
  };
  const Model& model = trained.model();
  std::map<std::string, Tensor> tensors;
  for (std::size_t v = 0; v < model.variables.size(); ++v) {
    const Variable& variable = model.variables[v];
    Shape shape = variable.shape;
    if (const auto ids = trained.row_ids(v)) {
      shape.front() = std::ssize(*ids);
      tensors[variable.name + std::string(ids_suffix)] = {v, true, {shape.front()}};
    }
    if (const double bytes = 4.0 * static_cast<double>(element_count(shape));
        bytes > most_tensor_bytes) {
      throw InputError(
          "`{}` would take {} whole, over the limit of 1 TB; a `growing` table exports only its "
          "rows",
          variable.name, bytes_text(bytes));
    }
    tensors[variable.name] = {v, false, shape};
  }

  nlohmann::json header{{"__metadata__", {{encoding_metadata_key, model.encoding.to_json()}}}};
  std::uint64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const std::uint64_t end = offset + element_count(tensor.shape) * (tensor.is_ids ? 8 : 4);
    header[name] = {{"dtype", tensor.is_ids ? "I64" : "F32"},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), 8), ' ');
  const std::uint64_t length = text.size();
  file.append(bytes_of(std::span(&length, 1)));
  file.append(text);
  for (const auto& [name, tensor] : tensors) {
    if (tensor.is_ids) {
      const auto ids = trained.row_ids(tensor.variable).value();
      file.append(bytes_of(std::span(ids)));
    } else {
      trained.read(tensor.variable,
                   [&](std::span<const float> values) { file.append(bytes_of(values)); });
    }
  }
}

void export_model(TrainedModel& trained, ExportFormat format, Files& files, const std::string& path,
                  const Log& log) {
  files.replace(path, true, [&](WriteFile& file) {
    format == ExportFormat::onnx ? file.append(to_onnx(trained, log))
                                 : write_safetensors(trained, file);
  });
}

}  // namespace troupe
