#include "apps/troupe/job_builder.hpp"

#include "model/graph/device_name.hpp"
#include "model/job/job.hpp"

namespace troupe {
namespace {

class FunctionSource final : public ArraySource {
 public:
  FunctionSource(std::string name, std::function<Arrays()> function)
      : name_(std::move(name)), function_(std::move(function)) {}

  Arrays load() const override { return function_(); }
  std::string identity() const override { return name_; }

 private:
  std::string name_;
  std::function<Arrays()> function_;
};

void mark_as_code(Setting& setting) {
  if (setting.where.empty()) setting.where = "job";
  for (Setting& item : setting.items) mark_as_code(item);
}

}  // namespace

Graph::DeviceScope::DeviceScope(Graph& graph, const std::string& device)
    : graph_(graph), outer_(graph.device_) {
  graph.device_ = parse_device_name(device).within(parse_device_name(outer_)).text();
}

Setting Graph::item(const std::string& type, const std::vector<Tensor>& inputs, Keys keys) const {
  Setting entry = Setting::map(keys);
  entry.set("type", type);
  std::vector<Setting> names;
  names.reserve(inputs.size());
  for (const Tensor& input : inputs) names.emplace_back(input.name);
  entry.set("inputs", Setting::list(std::move(names)));
  if (!device_.empty() && entry.find("device") == nullptr) entry.set("device", device_);
  return entry;
}

Tensor Graph::layer(const std::string& type, const std::vector<Tensor>& inputs, Keys keys) {
  Setting& entry = layers_.emplace_back(item(type, inputs, keys));
  if (entry.find("name") == nullptr) entry.set("name", default_layer_name(type, counts_));
  return {entry.find("name")->text};
}

void Graph::head(const std::string& type, const Tensor& input, Keys keys) {
  heads_.push_back(item(type, {input}, keys));
}

JobBuilder::JobBuilder() : settings_(Setting::map()) { mark_as_code(settings_); }

JobBuilder::JobBuilder(const std::string& path) : settings_(load_settings(path)) {}

JobBuilder& JobBuilder::set(std::string_view key, Setting value) {
  mark_as_code(value);
  settings_.set(key, std::move(value));
  return *this;
}

JobBuilder& JobBuilder::set_yaml(std::string_view key, const std::string& yaml) {
  return set(key, parse_settings(yaml, std::string(key)));
}

JobBuilder& JobBuilder::model(const std::function<void(Graph&, const Tensor&)>& model_function) {
  Graph graph;
  model_function(graph, {"features"});
  set("model.layers", Setting::list(std::move(graph.layers_)));
  return graph.heads_.empty() ? *this : set("model.head", Setting::list(std::move(graph.heads_)));
}

JobBuilder& JobBuilder::input(const std::string& key, const std::string& name,
                              std::function<Arrays()> input_function) {
  const std::string type = key + "_input";
  sources_[type] = std::make_shared<FunctionSource>(name, std::move(input_function));
  return set("data." + key, Setting::map({{"type", type}, {"name", name}}));
}

JobBuilder& JobBuilder::train_input(const std::string& name,
                                    std::function<Arrays()> input_function) {
  return input("train", name, std::move(input_function));
}

JobBuilder& JobBuilder::eval_input(const std::string& name,
                                   std::function<Arrays()> input_function) {
  return input("eval", name, std::move(input_function));
}

}  // namespace troupe
