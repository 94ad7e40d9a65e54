#pragma once

#include <map>
#include <memory>
#include <optional>

#include "kernels/device.hpp"
#include "model/features/feature.hpp"
#include "model/input/arrays.hpp"
#include "model/input/record_options.hpp"
#include "model/job/setting.hpp"
#include "model/variables/optimizer.hpp"

namespace troupe {

class Head;
class Layer;
struct Registry;

/// Where one set of examples comes from: files of records, or a source of arrays.
struct DataSet {
  std::vector<std::string> patterns;
  std::shared_ptr<const ArraySource> arrays;

  bool is_given() const { return arrays || !patterns.empty(); }
};

struct DataSpec {
  DataSet train;
  std::string label;
  std::string weight;
  std::map<std::string, std::string> label_map;
  std::map<std::string, ColumnType> types;  ///< By the column's name in `folded` form.
  std::vector<std::string> exclude;
  RecordOptions records;
  bool shuffle = true;
  std::optional<bool> in_memory;
  std::optional<ReadOrder> order;
  std::optional<double> validation_share;

  std::optional<ColumnType> given_type(const std::string& column) const;
};

struct LayerSpec {
  std::string name;
  std::vector<std::string> inputs;  ///< None: the layer before.
  std::string device;
  std::shared_ptr<const Layer> layer;
  std::string where;
};

/// "dense", "dense_1" and so on, as in Keras. `counts` has the types named so far.
std::string default_layer_name(const std::string& type, std::map<std::string, int>& counts);

struct HeadSpec {
  std::string type;  ///< "auto" until the label has been seen.
  std::shared_ptr<const Head> custom;
  std::string name;  ///< Of its logits layer.
  std::string label;
  std::vector<std::string> inputs;
  std::vector<std::string> added;  ///< Layers whose output is added to the logits.
  std::string device;
  float weight = 1;
  std::vector<std::string> classes;
  std::string positive;
  std::optional<bool> standardize;
  std::optional<float> mean;
  std::optional<float> stddev;
  std::vector<std::string> metrics;
  std::string where;
};

struct ModelSpec {
  std::vector<LayerSpec> layers;
  std::vector<HeadSpec> heads;
  std::string device;  ///< The scope of all layers, or "auto".
  std::vector<std::string> auto_devices;
  std::optional<float> device_memory_mb;
  bool strict_placement = false;
  std::vector<std::string> frozen;

  /// Whether every layer does.
  bool takes_any_width() const;
};

enum class Mode : std::uint8_t { async, sync };

struct TrainSpec {
  int batch_size = 128;
  std::optional<std::int64_t> epochs;
  std::optional<std::int64_t> max_steps;
  Mode mode = Mode::async;
  std::optional<int> replicas;
  int micro_batches = 1;
  std::optional<std::int64_t> max_staleness;
  std::optional<float> clip_norm;
  Precision precision = Precision::float32;
  bool bf16_on_wire = false;
  bool restart_input = false;
  std::int64_t summary_steps = 100;
  float task_timeout_secs = 10;

  bool has_length() const { return epochs || max_steps; }
};

struct CheckpointSpec {
  std::optional<std::int64_t> every_steps;
  std::optional<float> every_secs;
  int keep = 5;
};

struct EvalSet {
  std::string name;
  DataSet data;
  std::optional<std::int64_t> steps;
};

/// A metric of one eval set, and which way is better.
struct Goal {
  std::string metric = "loss";
  std::string set;
  bool higher = false;

  bool improves(double value, double on) const { return higher ? value > on : value < on; }
};

enum class ExportFormat : std::uint8_t { safetensors, onnx };

struct ExporterSpec {
  enum class When : std::uint8_t { latest, best, final };
  When when = When::latest;
  std::string name;
  ExportFormat format = ExportFormat::safetensors;
  int keep = 5;
  Goal goal;
};

struct EarlyStopping {
  Goal goal;
  std::optional<float> threshold;
  std::optional<std::int64_t> patience_steps;
  std::int64_t min_steps = 0;
};

struct EvaluationSpec {
  std::vector<EvalSet> sets;
  bool during_training = false;  ///< Whether a chief with no evaluator does more than the last.
  std::optional<std::int64_t> every_steps;
  std::optional<float> every_secs;
  float start_delay_secs = 0;
  float throttle_secs = 0;
  float deadline_secs = 600;
  std::vector<ExporterSpec> exporters;
  std::optional<EarlyStopping> early_stopping;
};

struct VocabularyRemap {
  std::string feature;
  std::vector<std::string> old_values;
};

struct WarmStartSpec {
  std::string from;
  std::vector<std::string> variables{".*"};
  std::map<std::string, std::string> names;
  std::vector<VocabularyRemap> vocabularies;
  bool optimizer_state = false;
};

/// For each kind of variable; nothing where the job leaves the choice to Troupe.
struct Optimizers {
  std::optional<OptimizerSpec> layers;
  std::optional<OptimizerSpec> embeddings;
  std::optional<OptimizerSpec> wide;
};

/// A checked job file. It says nothing of the cluster.
struct Job {
  std::string model_dir;
  std::int64_t seed = 1;
  DataSpec data;
  std::optional<std::vector<Feature>> features;
  ModelSpec model;
  Optimizers optimizers;
  TrainSpec train;
  CheckpointSpec checkpoint;
  EvaluationSpec evaluation;
  std::optional<WarmStartSpec> warm_start;

  /// Every file, folder and glob that the job names, except model_dir.
  std::vector<std::string> input_paths;
  std::shared_ptr<const Registry> registry;
  /// Of everything but model_dir, which tasks may reach by different paths.
  std::uint64_t fingerprint = 0;
  /// The keys that decide what training makes of the data, as they are written.
  std::map<std::string, std::string> training_settings;
};

/// Throws an InputError that names the line of the first fault.
Job read_job(const Setting& settings, std::shared_ptr<const Registry> registry);

struct KeyDescription;
KeyDescription describe_job(std::shared_ptr<const Registry> registry);

}  // namespace troupe
