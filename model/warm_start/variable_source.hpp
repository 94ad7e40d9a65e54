#pragma once

#include <map>
#include <memory>
#include <optional>

#include "kernels/function_ref.hpp"
#include "model/features/inference.hpp"
#include "model/files/files.hpp"
#include "model/number_type.hpp"
#include "model/variables/variable.hpp"

namespace troupe {

/// Some rows of a variable. A row is a run along its last axis; a growing table's are keyed by id.
struct SourceRows {
  std::span<const std::uint64_t> ids;
  const float* values;
  std::size_t stride;
  /// For the slots of a table whose idle rows drift: the step that each row's slots stand at.
  std::span<const std::uint64_t> steps = {};
};

/// The names of each layer's inputs, by the layer's name. Dropout layers are passed over.
using LayerInputs = std::map<std::string, std::vector<std::string>>;

/// Trained variables in any format that Troupe reads, streamed so that none need fit in memory.
class VariableSource {
 public:
  using Visit = FunctionRef<void(const SourceRows&)>;
  /// Gets the place of a request among the requests, and some of its rows.
  using VisitMany = FunctionRef<void(std::size_t, const SourceRows&)>;

  /// The first two arguments of `read`.
  struct Request {
    std::string name;
    const Variable* own_start = nullptr;
  };

  virtual ~VariableSource() = default;

  /// Optimizer slots are variables too, named as their format names them. A growing table has 0
  /// rows.
  const std::map<std::string, Shape>& shapes() const { return shapes_; }
  /// The shape to show to a user, in which a growing table has the rows that the source holds.
  Shape stored_shape(const std::string& name) const;
  const std::string& description() const { return description_; }
  std::optional<std::uint64_t> step() const { return step_; }
  const EarlierEncoding& encoding() const { return encoding_; }
  /// Empty unless the source is a Troupe checkpoint.
  const LayerInputs& layer_inputs() const { return layer_inputs_; }

  /// Visits each row once, in any order. With `own_start`, it may leave out rows that still have
  /// the values that this variable would start with under `seed`.
  virtual void read(const std::string& name, const Variable* own_start, std::int64_t seed,
                    Visit visit) const = 0;
  /// Reads several variables, in any order. A format that would scan its files for each `read`
  /// scans them once.
  virtual void read_many(std::span<const Request> requests, std::int64_t seed,
                         VisitMany visit) const;

 protected:
  /// Streams `shape`'s values, stored row after row at `offset`, as rows `first_row` and on.
  /// Returns the CRC-32C of their bytes.
  static std::uint32_t read_stored(const ReadFile& file, std::uint64_t offset, NumberType type,
                                   const Shape& shape, std::uint64_t first_row, Visit visit);

  std::map<std::string, Shape> shapes_;
  std::map<std::string, std::int64_t> growing_rows_;
  std::string description_;
  std::optional<std::uint64_t> step_;
  EarlierEncoding encoding_{std::nullopt, true};
  LayerInputs layer_inputs_;
};

inline std::size_t row_width(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }

/// `path` is a model_dir or a checkpoint of Troupe or TensorFlow, a SavedModel, or a safetensors
/// file. Throws an InputError if it is none of these.
std::unique_ptr<VariableSource> open_variables(Files& files, const std::string& path);

// Each returns null if the path is not of its format.
std::unique_ptr<VariableSource> open_troupe_checkpoint(Files& files, const std::string& path);
std::unique_ptr<VariableSource> open_tensorflow_checkpoint(const std::string& path);
std::unique_ptr<VariableSource> open_safetensors(const std::string& path);

}  // namespace troupe
