#include <algorithm>

#include "model/error.hpp"
#include "model/graph/device_name.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/job/parts.hpp"

namespace troupe {
namespace {

constexpr std::string_view device_meaning = "A TensorFlow device string, such as /device:GPU:1.";

constexpr std::size_t max_layers = 4096;
constexpr std::size_t max_heads = 1024;
constexpr std::size_t max_auto_devices = 256;
/// A layer's name is copied into those of its variables and helper nodes.
constexpr std::size_t max_name_bytes = 1024;
constexpr std::size_t max_classes_of_all_heads = std::size_t{2} * most_classes;

void check_count(Section& section, std::string_view key, std::size_t count, std::size_t limit,
                 std::string_view things) {
  if (count <= limit) return;
  section.check(false, key, fmt::format("passes the limit of {} {}; use fewer", limit, things));
}

void check_device(Section& section, std::string_view key, const std::string& device) {
  try {
    parse_device_name(device);
  } catch (const InputError& error) {
    section.check(false, key, std::string("is wrong: ") + error.what());
  }
}

void read_device(Section& section, std::string& device) {
  section.read("device", device, device_meaning);
  check_device(section, "device", device);
}

void read_layer(Section& section, const Registry& registry, std::map<std::string, int>& counts,
                LayerSpec& spec) {
  std::string chosen;
  section.by_type(registry.layers.types(), "", "What it computes.", [&](const std::string& type) {
    spec.layer = registry.layers.at(type)(section);
    chosen = type;
  });
  if (!section.read("name", spec.name, "Its variables are <name>/kernel and so on.")) {
    spec.name = default_layer_name(chosen, counts);
  }
  check_count(section, "name", spec.name.size(), max_name_bytes, "characters");
  section.read("inputs", spec.inputs,
               "Earlier layers, `features`, `numeric`, `embeddings` or single features. Left out: "
               "the layer before.");
  read_device(section, spec.device);
  spec.where = section.where();
}

void read_classes(Section& section, HeadSpec& head) {
  constexpr std::string_view meaning =
      "A count, for labels 0, 1, ..., or the labels in order. Left out: those of the training "
      "data.";
  if (section.holds("classes", Setting::Kind::scalar)) {
    std::optional<int> count;
    section.read("classes", count, meaning, {2, most_classes});
    for (int i = 0; i < count.value_or(0); ++i) head.classes.push_back(std::to_string(i));
    if (count) return;
  }
  if (section.read("classes", head.classes, meaning)) {
    section.check(head.classes.size() >= 2, "classes", "needs two or more");
  }
}

void read_positive_class(Section& section, HeadSpec& head) {
  section.read(
      "positive", head.positive,
      "Of two classes, the one that `precision`, `recall` and `label/mean` are about. Left "
      "out: the second of `classes`, else the one that reads as yes, else the rarer.");
  if (head.positive.empty() || head.classes.empty()) return;
  if (head.classes.front() == head.positive) std::ranges::reverse(head.classes);
  section.check(head.classes.size() == 2 && head.classes.back() == head.positive, "positive",
                "should be one of two `classes`");
}

void read_scaling(Section& section, HeadSpec& head) {
  std::string normalize = "standard";
  if (section.choose("normalize", normalize, {"standard", "none"}, "How the label is scaled.")) {
    head.standardize = normalize == "standard";
  }
  section.read("mean", head.mean, "With `stddev`, spares the pass that measures them.");
  section.read("stddev", head.stddev, "See `mean`.", above_zero);
  section.check(
      head.mean.has_value() == head.stddev.has_value() && (!head.mean || normalize != "none"),
      "mean", "and `stddev` go together, with `normalize: standard`");
  if (head.mean) head.standardize = true;
}

void read_head(Section& section, const Registry& registry, HeadSpec& head) {
  std::vector<std::string> types = registry.heads.types();
  types.insert(types.begin(), {"auto", "classifier", "regressor"});
  section.by_type(types, "auto", "`auto` classifies text and up to 20 whole numbers.",
                  [&](const std::string& type) {
                    head.type = type;
                    if (type == "auto" || type == "classifier") {
                      read_classes(section, head);
                      read_positive_class(section, head);
                    }
                    if (type == "auto" || type == "regressor") read_scaling(section, head);
                    if (registry.heads.contains(type))
                      head.custom = registry.heads.at(type)(section);
                  });
  if (head.type == "auto" && (!head.classes.empty() || !head.positive.empty()))
    head.type = "classifier";
  section.read("name", head.name, "Of its logits layer. Left out: `dnn/logits` or `logits`.");
  check_count(section, "name", head.name.size(), max_name_bytes, "characters");
  section.read("label", head.label, "Its label column. Left out: `data.label`.");
  section.read("inputs", head.inputs, "What its logits layer takes. Left out: the last layer.");
  section.read("add", head.added, "Layers whose output is added to the logits.");
  section.read("weight", head.weight, "Its share of the loss.", at_least(0));
  section.read("metrics", head.metrics, "Further metrics, such as `mean_absolute_error`.");
  for (const auto& metric : head.metrics) {
    section.check(registry.metrics.contains(metric), "metrics", "has no metric `" + metric + "`");
  }
  read_device(section, head.device);
  head.where = section.where();
}

/// Estimator's hidden layers, under its names.
bool read_hidden_units(Section& section, std::vector<LayerSpec>& layers) {
  std::vector<int> widths;
  const bool given = section.read("hidden_units", widths,
                                  "Short for dense layers with Estimator's names.", {1, 1 << 24});
  Activation activation = Activation::relu;
  bool refined = section.choose("activation", activation, activation_names(), "Of `hidden_units`.");
  float dropout = 0;
  refined |= section.read("dropout", dropout, "The rate dropped after each of them.", below_one);
  bool batch_norm = false;
  refined |= section.read("batch_norm", batch_norm, "Whether each is then normalized.");
  section.check(given || !refined, "hidden_units",
                "is missing; `activation`, `dropout` and `batch_norm` apply to it");
  for (std::size_t i = 0; i < widths.size() && layers.size() <= max_layers; ++i) {
    const std::string name = fmt::format("dnn/hiddenlayer_{}", i);
    const auto add = [&](const std::string& suffix, std::shared_ptr<const Layer> layer) {
      layers.push_back({name + suffix, {}, "", std::move(layer), section.where()});
    };
    add("", make_dense(widths[i], activation));
    if (dropout > 0) add("/dropout", make_dropout(dropout));
    if (batch_norm) add(fmt::format("/batchnorm_{}", i), make_batch_norm(0.999F));
  }
  check_count(section, "hidden_units", layers.size(), max_layers, "layers");
  return given;
}

void read_placement(Section& section, ModelSpec& model) {
  section.read("device", model.device,
               "The device of layers that name none, or `auto` to balance them over the devices.");
  if (model.device != "auto") check_device(section, "device", model.device);
  section.read("devices", model.auto_devices,
               "What `auto` may use, other tasks too. Left out: the worker's own devices.");
  section.check(model.auto_devices.empty() || model.device == "auto", "devices",
                "needs `device: auto`");
  check_count(section, "devices", model.auto_devices.size(), max_auto_devices, "devices");
  for (const auto& device : model.auto_devices) check_device(section, "devices", device);
  section.read("device_memory_mb", model.device_memory_mb,
               "What `auto` may fill on each device. Left out: 90% of a GPU.", above_zero);
  std::string placement = "soft";
  section.choose("placement", placement, {"soft", "strict"},
                 "Whether a layer on a missing device is moved or refused.");
  model.strict_placement = placement == "strict";
}

}  // namespace

std::string default_layer_name(const std::string& type, std::map<std::string, int>& counts) {
  const int earlier = counts[type]++;
  return earlier == 0 ? type : fmt::format("{}_{}", type, earlier);
}

void read_model(Section& section, Job& job) {
  ModelSpec& model = job.model;
  const Registry& registry = *job.registry;
  const bool canned = read_hidden_units(section, model.layers);
  std::map<std::string, int> counts;
  const bool listed = section.sections(
      "layers", "The network in full. With neither these nor `hidden_units`, the model is linear.",
      [&](Section& item) {
        read_layer(item, registry, counts, model.layers.emplace_back());
        check_count(item, "", model.layers.size(), max_layers, "layers");
      });
  section.check(!canned || !listed, "layers", "and `hidden_units` exclude each other");
  std::size_t classes = 0;
  section.sections("head", "Adds the logits layer and the loss. A list gives several heads.",
                   [&](Section& item) {
                     read_head(item, registry, model.heads.emplace_back());
                     classes += model.heads.back().classes.size();
                     check_count(item, "", model.heads.size(), max_heads, "heads");
                     check_count(item, "classes", classes, max_classes_of_all_heads,
                                 "classes in all heads");
                   });
  if (model.heads.empty()) model.heads.push_back({.type = "auto", .where = section.where()});
  for (HeadSpec& head : model.heads) {
    section.check(!head.name.empty() || model.heads.size() == 1, "head",
                  "has several heads, so each needs a `name`");
    if (head.name.empty()) head.name = listed ? "logits" : "dnn/logits";
    if (head.label.empty()) head.label = job.data.label;
  }
  read_placement(section, model);
  section.read("frozen", model.frozen, "Patterns for the variables that training leaves alone.");
}

bool ModelSpec::takes_any_width() const {
  return std::ranges::all_of(layers,
                             [](const LayerSpec& spec) { return spec.layer->takes_any_width(); });
}

}  // namespace troupe
