#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kernels/buffer.hpp"

namespace troupe {

/// A whole data set in memory, such as images.
struct Arrays {
  std::vector<std::int64_t> shape;  ///< Of one example.
  std::vector<float> values;        ///< Used as they are.
  Buffer pixels;                    ///< In place of `values`: bytes, scaled to 0..1.
  std::vector<float> labels;        ///< None, for data to predict on.
};

/// Supplies the arrays that `data.train` or `data.eval` names. Every task that needs them calls
/// `load`, and must get the same.
class ArraySource {
 public:
  virtual ~ArraySource() = default;
  virtual Arrays load() const = 0;
  /// Tells these arrays from others, in messages and in a checkpoint.
  virtual std::string identity() const = 0;
  /// The files that it reads, if any. Checkpoints then know the arrays by their content instead.
  virtual std::vector<std::string> files() const { return {}; }
};

/// IDX or NumPy .npy files, plain or gzip. `labels` may be empty.
std::shared_ptr<const ArraySource> array_files(std::string examples, std::string labels);

bool is_array_file(const std::string& path);

}  // namespace troupe
