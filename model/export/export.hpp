#pragma once

#include "model/error.hpp"
#include "model/files/files.hpp"
#include "model/job/job.hpp"

namespace troupe {

class TrainedModel;

/// In a safetensors export: the metadata that holds the model's Encoding, and the ending of the
/// tensor that lists the ids of a growing table's rows.
constexpr const char* encoding_metadata_key = "troupe.encoding";
constexpr std::string_view ids_suffix = "/ids";

/// The file appears whole or not at all.
void export_model(TrainedModel& trained, ExportFormat format, Files& files, const std::string& path,
                  const Log& log);

void write_safetensors(TrainedModel& trained, WriteFile& file);
std::string to_onnx(TrainedModel& trained, const Log& log);

}  // namespace troupe
