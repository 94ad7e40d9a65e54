#include "model/warm_start/variable_load.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace troupe {
namespace {

/// Rows that were never trained take no memory until they move. In a longer run than this, such as
/// a vast number of oov buckets, they are not worth it, and trade one random value for another.
constexpr std::uint64_t max_untrained_rows_in_run = std::uint64_t{1} << 20U;

/// Where a shard keeps a variable. It ignores what another shard holds.
class Destination {
 public:
  Destination(Shard& shard, const Variable& variable, std::uint64_t step)
      : shard_(shard), step_(step), width_(row_width(variable.shape)) {}

  void add_slice(Shard::Dense& dense) { slices_.push_back(&dense); }
  void set_table(std::size_t table, std::size_t part) { place_ = {table, part}; }
  bool is_in_table() const { return place_.has_value(); }

  /// Plane 0 is the weights, and the slots follow.
  void put(std::size_t plane, std::uint64_t row, std::size_t column,
           std::span<const float> values) {
    const std::size_t first = row * width_ + column;
    for (Shard::Dense* dense : slices_) {
      const Slice& slice = dense->slice;
      float* out =
          plane == 0 ? dense->weights.floats() : dense->state.floats() + (plane - 1) * slice.count;
      const std::size_t end = std::min(first + values.size(), slice.first + slice.count);
      for (std::size_t i = std::max(first, slice.first); i < end; ++i)
        out[i - slice.first] = values[i - first];
    }
    if (!place_) return;
    const auto [t, part] = *place_;
    const TableSpec& table = shard_.model().input.tables[t];
    const std::uint64_t id = table.rows == 1 ? 0 : row;
    if (!shard_.holds_row(t, id)) return;
    float* start = shard_.tables()[t].edit(id, part, step_) + plane * table.parts[part].width;
    std::ranges::copy(values, start + (table.rows == 1 ? first : column));
  }

  void zero_layer_weights() {
    for (Shard::Dense* dense : slices_) std::ranges::fill(dense->weights.as<float>(), 0.0F);
  }

  /// Lets the optimizer fit its fresh slots to the weights.
  void adopt(const OptimizerSpec& optimizer) {
    const OptimizerStep now = optimizer.step(step_);
    for (Shard::Dense* dense : slices_) {
      optimizer.formula->adopt(now, dense->weights.as<float>(), dense->state.floats(),
                               dense->slice.count);
    }
    if (!place_) return;
    const auto [t, part] = *place_;
    const std::size_t width = shard_.model().input.tables[t].parts[part].width;
    Table& table = shard_.tables()[t];
    for (const std::uint64_t id : table.ids()) {
      float* weights = table.edit(id, part, step_);
      optimizer.formula->adopt(now, {weights, width}, weights + width, width);
    }
  }

 private:
  Shard& shard_;
  std::uint64_t step_;
  std::size_t width_;
  std::vector<Shard::Dense*> slices_;
  std::optional<std::pair<std::size_t, std::size_t>> place_;  // The table, and its part there.
};

/// One for each of the model's variables.
std::vector<Destination> find_destinations(Shard& shard, std::uint64_t step) {
  const Model& model = shard.model();
  std::vector<Destination> destinations;
  destinations.reserve(model.variables.size());
  for (const Variable& variable : model.variables) destinations.emplace_back(shard, variable, step);
  for (auto& [number, dense] : shard.dense()) destinations[dense.slice.variable].add_slice(dense);
  for (std::size_t t = 0; t < model.input.tables.size(); ++t) {
    const auto& parts = model.input.tables[t].parts;
    for (std::size_t part = 0; part < parts.size(); ++part)
      destinations[parts[part].variable].set_table(t, part);
  }
  return destinations;
}

class Loader {
 public:
  Loader(const VariableSource& source, std::uint64_t step, Shard& shard)
      : source_(source),
        model_(shard.model()),
        upkeep_(shard.upkeep()),
        destinations_(find_destinations(shard, step)) {}

  void run(std::span<const VariableLoad> loads) {
    for (const VariableLoad& load : loads) {
      prepare(load);
      request(load, 0, load.source);
      if (!upkeep_.training) continue;
      for (std::size_t i = 0; i < load.slots.size(); ++i) request(load, i + 1, load.slots[i]);
    }
    source_.read_many(requests_, model_.job.seed,
                      [&](std::size_t request, const SourceRows& rows) { copy(request, rows); });
    for (const VariableLoad& load : loads) {
      if (upkeep_.training && load.slots.empty())
        destinations_[load.variable].adopt(optimizer_of(load));
    }
  }

 private:
  /// What a request to the source is for.
  struct Plane {
    const VariableLoad* load;
    std::size_t index;
    std::size_t source_width;
    /// By the step at which a row was last updated: what its slot has decayed by since.
    std::unordered_map<std::uint64_t, float> decays;
  };

  OptimizerSpec optimizer_of(const VariableLoad& load) const {
    return model_.optimizer_of(load.variable, upkeep_.replicas);
  }

  void request(const VariableLoad& load, std::size_t plane, const std::string& name) {
    requests_.push_back({name, &model_.variables[load.variable]});
    planes_.push_back(
        {.load = &load, .index = plane, .source_width = row_width(source_.shapes().at(name))});
  }

  void prepare(const VariableLoad& load) {
    if (!load.rows) return;
    Destination& destination = destinations_[load.variable];
    if (destination.is_in_table()) {
      move_initial_rows(load);
    } else {
      destination.zero_layer_weights();
    }
  }

  /// The source leaves out the rows that still have this variable's initial values. Those depend on
  /// the id, so a row that moves takes them along. What the source does hold overwrites them.
  void move_initial_rows(const VariableLoad& load) {
    const Variable& variable = model_.variables[load.variable];
    if (variable.initializer.kind == Initializer::Kind::constant) return;
    const std::uint64_t key = variable.random_key(model_.job.seed);
    std::vector<float> values(row_width(variable.shape));
    for (const AxisMap::Run& run : load.rows->runs) {
      if (run.old_first == run.new_first || run.count > max_untrained_rows_in_run) continue;
      for (std::uint64_t i = 0; i < run.count; ++i) {
        variable.initializer.fill_row(key, run.old_first + i, values);
        destinations_[load.variable].put(0, run.new_first + i, 0, values);
      }
    }
  }

  /// A table row's slots are stored as of its last update, but its weights as of the checkpoint.
  /// Without this decay, an idle row would make the moves of its momentum a second time.
  float slot_decay(Plane& plane, std::uint64_t since) {
    const std::uint64_t now = source_.step().value_or(0);
    if (since >= now) return 1;
    const auto known = plane.decays.find(since);
    if (known != plane.decays.end()) return known->second;
    const OptimizerSpec optimizer = optimizer_of(*plane.load);
    Drift drift;
    if (optimizer.formula->drifts() && !model_.variables[plane.load->variable].frozen)
      drift = optimizer.formula->drift(optimizer.schedule, since, now);
    const float decay = plane.index == 1 ? drift.first_decay : drift.second_decay;
    plane.decays.emplace(since, decay);
    return decay;
  }

  void copy(std::size_t request, const SourceRows& rows) {
    Plane& plane = planes_[request];
    for (std::size_t i = 0; i < rows.ids.size(); ++i) {
      std::span values(rows.values + i * rows.stride, plane.source_width);
      if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
        throw InputError("warm start: `{}` in {} is not finite", requests_[request].name,
                         source_.description());
      }
      if (!rows.steps.empty()) {
        const float decay = slot_decay(plane, rows.steps[i]);
        decayed_.assign(values.begin(), values.end());
        for (float& value : decayed_) value *= decay;
        values = decayed_;
      }
      copy_row(plane, rows.ids[i], values);
    }
  }

  void copy_row(const Plane& plane, std::uint64_t old_row, std::span<const float> values) {
    const VariableLoad& load = *plane.load;
    const std::optional<std::uint64_t> row = load.rows ? load.rows->find(old_row) : old_row;
    if (!row) return;
    Destination& destination = destinations_[load.variable];
    if (!load.columns) return destination.put(plane.index, *row, 0, values);
    for (const AxisMap::Run& run : load.columns->runs)
      destination.put(plane.index, *row, run.new_first, values.subspan(run.old_first, run.count));
  }

  const VariableSource& source_;
  const Model& model_;
  const Upkeep& upkeep_;
  std::vector<Destination> destinations_;
  std::vector<VariableSource::Request> requests_;
  std::vector<Plane> planes_;  // One for each request.
  std::vector<float> decayed_;
};

}  // namespace

void load_variables(std::span<const VariableLoad> loads, const VariableSource& source,
                    std::uint64_t step, Shard& shard) {
  Loader(source, step, shard).run(loads);
}

}  // namespace troupe
