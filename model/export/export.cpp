#include "model/export/export.hpp"

#include <nlohmann/json.hpp>

#include "model/export/onnx.hpp"
#include "model/names.hpp"
#include "model/results/trained_model.hpp"

namespace troupe {
namespace {

constexpr double max_tensor_bytes = 1e12;

void require_safetensors_form(const Model& model) {
  for (const Variable& variable : model.variables) {
    const double bytes = sizeof(float) * static_cast<double>(variable.size());
    if (bytes > max_tensor_bytes) {
      throw InputError(
          "`{}` would take {} whole, over the limit of 1 TB; a `growing` table exports only its "
          "rows",
          variable.name, bytes_text(bytes));
    }
    // The header is JSON, and json_string replaces the bytes that JSON cannot hold.
    if (nlohmann::json::parse(json_string(variable.name)) != variable.name) {
      throw InputError("safetensors needs names in UTF-8, and {} is not; save the data as UTF-8",
                       in_quotes(variable.name));
    }
  }
}

void write_safetensors(TrainedModel& trained, WriteFile& file) {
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

}  // namespace

void require_exportable(const Model& model, ExportFormat format) {
  if (format == ExportFormat::onnx) {
    require_onnx_form(model);
  } else {
    require_safetensors_form(model);
  }
}

void write_model(TrainedModel& trained, ExportFormat format, WriteFile& file, const Log& log) {
  require_exportable(trained.model(), format);
  if (format == ExportFormat::onnx) {
    file.append(to_onnx(trained, log));
  } else {
    write_safetensors(trained, file);
  }
}

void export_model(TrainedModel& trained, ExportFormat format, Files& files, const std::string& path,
                  const Log& log) {
  files.replace(path, true, [&](WriteFile& file) { write_model(trained, format, file, log); });
}

}  // namespace troupe
