#include "model/warm_start/optimizer_state.hpp"

#include <algorithm>
#include <array>

namespace troupe {
namespace {

/// If a name is a slot's, its ending `<variable>/<slot>`. Keras puts a prefix before that.
std::optional<std::string_view> slot_ending(const VariableSource& source, std::string_view name,
                                            const Shape& shape) {
  const std::size_t last_slash = name.rfind('/');
  if (last_slash == std::string_view::npos) return std::nullopt;
  for (std::size_t first = 0; first < last_slash; first = name.find('/', first) + 1) {
    const auto owner = source.shapes().find(std::string(name.substr(first, last_slash - first)));
    if (owner != source.shapes().end() && owner->second == shape) return name.substr(first);
  }
  return std::nullopt;
}

bool is_tensorflow_bookkeeping(std::string_view name, const Shape& shape) {
  constexpr std::array<std::string_view, 4> folders{"optimizer/", "keras_api/", "save_counter/",
                                                    "_CHECKPOINTABLE_"};
  constexpr std::array<std::string_view, 16> scalars{
      "global_step", "step",          "iter",        "iterations",
      "decay",       "learning_rate", "beta1_power", "momentum",
      "beta2_power", "beta_",         "rho",         "epsilon",
      "loss_scale",  "l1_",           "l2_",         "signal_early_stopping"};
  const auto starts_name = [&](std::string_view start) { return name.starts_with(start); };
  if (std::ranges::any_of(folders, starts_name)) return true;
  if (name.find("/.OPTIMIZER_SLOT/") != std::string_view::npos) return true;
  if (!shape.empty()) return false;
  // TensorFlow numbers a name that is taken, so only the start of one is known.
  const std::string_view last_word = name.substr(name.rfind('/') + 1);
  const auto starts_either = [&](std::string_view start) {
    return name.starts_with(start) || last_word.starts_with(start);
  };
  return name.starts_with("training/") || std::ranges::any_of(scalars, starts_either);
}

}  // namespace

SlotIndex::SlotIndex(const VariableSource& source) {
  for (const auto& [name, shape] : source.shapes()) {
    const auto ending = slot_ending(source, name, shape);
    if (ending) by_ending_.emplace(*ending, &name);
  }
}

std::vector<std::string> SlotIndex::find(const std::string& variable,
                                         const OptimizerSpec& optimizer) const {
  // TensorFlow 1 names a slot after its optimizer, with a number from the second on.
  static const std::map<std::string, std::string> old_names{{"adagrad accumulator", "Adagrad"},
                                                            {"ftrl accumulator", "Ftrl"},
                                                            {"ftrl linear", "Ftrl_1"},
                                                            {"adam m", "Adam"},
                                                            {"adam v", "Adam_1"}};
  std::vector<std::string> names;
  for (const Slot& slot : optimizer.formula->slots()) {
    auto found = by_ending_.find(variable + "/" + slot.name);
    const auto old_name = old_names.find(optimizer.type + " " + slot.name);
    if (found == by_ending_.end() && old_name != old_names.end())
      found = by_ending_.find(variable + "/" + old_name->second);
    if (found == by_ending_.end()) return {};
    names.push_back(*found->second);
  }
  return names;
}

bool is_weight(const VariableSource& source, const std::string& name) {
  const Shape& shape = source.shapes().at(name);
  if (slot_ending(source, name, shape)) return false;
  const bool is_from_troupe = source.encoding().encoding.has_value();
  return is_from_troupe || !is_tensorflow_bookkeeping(name, shape);
}

}  // namespace troupe
