#pragma once

#include <functional>
#include <map>

#include "model/input/arrays.hpp"
#include "model/job/setting.hpp"

namespace troupe {

/// The output of a layer, or the features.
struct Tensor {
  std::string name;
};

/// What a model function adds its layers to. Layers and keys are those of a job file.
class Graph {
 public:
  /// While it lives, new layers go on a device. Scopes nest and merge as in TensorFlow.
  class [[nodiscard]] DeviceScope {
   public:
    DeviceScope(Graph& graph, const std::string& device);
    DeviceScope(const DeviceScope&) = delete;
    DeviceScope& operator=(const DeviceScope&) = delete;
    ~DeviceScope() { graph_.device_ = outer_; }

   private:
    Graph& graph_;
    std::string outer_;
  };

  using Keys = std::initializer_list<std::pair<std::string, Setting>>;

  DeviceScope device(const std::string& name) { return {*this, name}; }

  Tensor layer(const std::string& type, const std::vector<Tensor>& inputs, Keys keys = {});
  Tensor dense(const Tensor& input, int units, const std::string& activation = "none") {
    return layer("dense", {input}, {{"units", units}, {"activation", activation}});
  }
  Tensor dropout(const Tensor& input, double rate) {
    return layer("dropout", {input}, {{"rate", rate}});
  }

  /// Adds the logits layer and the loss: "classifier", "regressor" or a type of the program's own.
  void head(const std::string& type, const Tensor& input, Keys keys = {});

 private:
  friend class JobBuilder;

  Setting item(const std::string& type, const std::vector<Tensor>& inputs, Keys keys) const;

  std::vector<Setting> layers_;
  std::vector<Setting> heads_;
  std::map<std::string, int> counts_;
  std::string device_;
};

/// A job made in code. It is checked as a job file is, when it is used.
class JobBuilder {
 public:
  JobBuilder();
  /// Starts from a job file.
  explicit JobBuilder(const std::string& path);

  /// As in `set("train.max_steps", 500)`.
  JobBuilder& set(std::string_view key, Setting value);
  /// As in `set_yaml("optimizer", "{type: adam}")`.
  JobBuilder& set_yaml(std::string_view key, const std::string& yaml);
  JobBuilder& model(const std::function<void(Graph&, const Tensor& features)>& model_function);

  /// An input function is called once in each process that needs its data, and must return the same
  /// in all. Checkpoints know the data by its `name`.
  JobBuilder& train_input(const std::string& name, std::function<Arrays()> input_function);
  JobBuilder& eval_input(const std::string& name, std::function<Arrays()> input_function);

 private:
  friend class Program;

  JobBuilder& input(const std::string& key, const std::string& name,
                    std::function<Arrays()> input_function);

  Setting settings_;
  std::map<std::string, std::shared_ptr<const ArraySource>> sources_;
};

}  // namespace troupe
