#include "model/export/export.hpp"

#include "apps/job_inputs.hpp"
#include "apps/output_file.hpp"
#include "apps/run.hpp"
#include "model/results/trained_model.hpp"

namespace troupe {
namespace {

ExportFormat chosen_format(const Invocation& call, const std::string& path) {
  const bool is_onnx = call.has("format") ? call.text("format") == "onnx" : path.ends_with(".onnx");
  return is_onnx ? ExportFormat::onnx : ExportFormat::safetensors;
}

int export_to_file(const Invocation& call) {
  Workspace workspace(call.job(), disk(), call.log());
  const std::string path = call.require("output");
  require_not_an_input("--output", path, workspace.job(), call.operand);
  const OutputFile output("--output", path);
  const ExportFormat format = chosen_format(call, path);
  const auto trained = TrainedModel::load(workspace, available_cores(), call.log());
  // Opening a pipe waits for its reader, so a refusal comes first.
  require_exportable(trained->model(), format);
  output.write([&](WriteFile& file) { write_model(*trained, format, file, call.log()); });
  call.terminal.log(fmt::format("exported step {} to {}", trained->step(), path));
  return 0;
}

}  // namespace

Command export_command() {
  return {"export",
          "JOB",
          "Writes the trained model to a file.",
          "Safetensors holds the variables; ONNX holds the whole model, for serving.",
          with_job_flags(
              {{"format", "FORMAT", "Left out: by the file's ending.", {"safetensors", "onnx"}},
               {"output", "FILE", "Where to write it."}}),
          export_to_file};
}

}  // namespace troupe
