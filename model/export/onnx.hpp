#pragma once

#include <string>

#include "model/error.hpp"

namespace troupe {

class TrainedModel;
struct Model;

/// Builds the graph without its weights, and throws the InputError that `to_onnx` would.
void require_onnx_form(const Model& model);

/// The bytes of the .onnx file. Logs the inputs that are not simply a column under its own name.
std::string to_onnx(TrainedModel& trained, const Log& log);

}  // namespace troupe
