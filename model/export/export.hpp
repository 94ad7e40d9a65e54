#pragma once

#include "model/error.hpp"
#include "model/files/files.hpp"
#include "model/job/job.hpp"

namespace troupe {

class TrainedModel;
struct Model;

/// In a safetensors export: the metadata that holds the model's Encoding, and the ending of the
/// tensor that lists the ids of a growing table's rows.
constexpr const char* encoding_metadata_key = "troupe.encoding";
constexpr std::string_view ids_suffix = "/ids";

/// Throws the InputError that an export of this model would. It needs no weights, so a job can
/// call it before it trains.
void require_exportable(const Model& model, ExportFormat format);

/// Writes nothing unless the model is exportable.
void write_model(TrainedModel& trained, ExportFormat format, WriteFile& file, const Log& log);

/// The file appears whole or not at all.
void export_model(TrainedModel& trained, ExportFormat format, Files& files, const std::string& path,
                  const Log& log);

}  // namespace troupe
