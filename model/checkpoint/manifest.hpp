#pragma once

#include <map>

#include "model/error.hpp"
#include "model/input/lane.hpp"
#include "model/input/training_input.hpp"
#include "model/results/validation.hpp"
#include "model/variables/variable.hpp"

namespace troupe {

struct Model;

/// A checkpoint that is cut short, damaged or gone. An older one may still serve.
class CorruptCheckpoint : public Failure {
 public:
  using Failure::Failure;
};

using Signature = std::map<std::string, std::string>;

struct StoredVariable {
  std::string name;
  Shape shape;
  std::vector<std::string> slots;
  Initializer initializer;  ///< With `key`, gives the table rows that are not stored.
  std::uint64_t key = 0;
};

struct StoredTable {
  std::vector<std::uint64_t> variables;
  std::vector<std::uint64_t> widths;
  std::uint64_t rows = 0;
  bool drifts = false;
};

struct StoredShard {
  std::uint64_t bytes = 0;
  std::uint32_t checksum = 0;  ///< Of the headers of its records, which hold the records' own.
};

/// All of a checkpoint but its numbers. docs/checkpoints.md gives the format.
struct Manifest {
  static constexpr int format_version = 2;

  std::uint64_t step = 0;
  std::string ending;  ///< Why the job ended here; empty if it did not.
  /// At an end: the step whose checkpoint has the weights that did best on the held-out rows.
  std::optional<std::uint64_t> result_step;
  std::optional<Validation> validation;
  std::uint64_t job_fingerprint = 0;
  std::optional<Signature> training_settings;  ///< Format 1 has none.

  // The job's Recipe.
  std::string encoding;
  std::string default_optimizers;
  std::optional<TrainingInput> input;  ///< Format 1 has none; ResumedInput makes it.

  Signature model_signature;
  Signature batching_signature;
  std::vector<Lane> lanes;
  std::uint64_t earlier_examples = 0;  ///< Trained before the input was last restarted.
  std::vector<StoredVariable> variables;
  std::vector<StoredTable> tables;
  std::vector<StoredShard> shards;

  /// The parts that depend on the model alone.
  static Manifest of(const Model& model);
  /// Throws CorruptCheckpoint, or a Failure if a newer release wrote it.
  static Manifest parse(std::string_view text, const std::string& path);
  std::string serialize() const;

  std::uint64_t examples() const;
  /// The floats of a stored row of a table.
  std::size_t stored_width(const StoredTable& table) const;
};

/// "`train.batch_size` is 64, but was 128", for the first few differences; empty if there are none.
std::string describe_differences(const Signature& now, const Signature& stored);

}  // namespace troupe
