#include "model/features/input_layer.hpp"

#include <cmath>

#include "kernels/cpu/cpu_kernels.hpp"
#include "kernels/cpu/short_rows.hpp"
#include "model/error.hpp"
#include "model/variables/sharding.hpp"

namespace troupe {
namespace {

using Kind = InputPlan::DeepPart::Kind;

constexpr std::size_t values_per_piece = std::size_t{16} * 1024;
constexpr std::size_t most_request_floats = std::size_t{1} << 27U;
constexpr int rows_ahead = 4;

const float* numbers_of(const RowRef& row) {
  return row.examples->numeric.data() + row.index * row.examples->numeric_width;
}

const std::uint8_t* pixels_of(const RowRef& row) {
  return row.examples->pixels.as<std::uint8_t>().data() + row.index * row.examples->numeric_width;
}

float share_of_each(Combiner combiner, std::uint32_t count) {
  if (count <= 1 || combiner == Combiner::sum) return 1;
  return 1 / (combiner == Combiner::mean ? static_cast<float>(count)
                                         : std::sqrt(static_cast<float>(count)));
}

}  // namespace

InputLayer::InputLayer(const Model& model, ThreadTeam& team, std::size_t ps_count)
    : model_(model),
      plan_(model.input),
      team_(team),
      tables_(plan_.tables.size()),
      uses_(plan_.lookups.size()),
      requests_(ps_count) {
  for (std::size_t i = 0; i < plan_.lookups.size(); ++i)
    tables_[plan_.lookups[i].table].lookups.push_back(i);
  for (const auto& part : plan_.deep) {
    const bool continues = !deep_.empty() && part.kind == Kind::numeric &&
                           deep_.back().kind == Kind::numeric &&
                           deep_.back().source + deep_.back().width == part.source;
    if (continues) {
      deep_.back().width += part.width;
    } else {
      deep_.push_back(part);
    }
  }
}

void InputLayer::find_distinct(Table& table) {
  table.distinct.clear();
  if (table.lookups.empty() && rows() > 0) table.distinct.insert(0);
  for (const std::size_t lookup : table.lookups) {
    Uses& uses = uses_[lookup];
    uses.starts.assign(1, 0);
    uses.rows.clear();
    for (const RowRef& row : batch_.rows) {
      for (const std::uint64_t id :
           row.examples->ids_at(row.index, plan_.lookups[lookup].id_column)) {
        uses.rows.push_back(table.distinct.insert(id));
      }
      uses.starts.push_back(static_cast<std::uint32_t>(uses.rows.size()));
    }
  }
}

void InputLayer::plan() {
  if (tables_.empty()) return;
  // Shuffled rows lie far apart. Asking for them all first lets the misses overlap.
  for (const RowRef& row : batch_.rows) {
    const std::size_t columns = row.examples->id_columns;
    prefetch(&row.examples->id_starts[row.index * columns], columns * sizeof(std::uint32_t));
  }
  for (const RowRef& row : batch_.rows) {
    const std::size_t columns = row.examples->id_columns;
    if (columns > 0)
      prefetch(row.examples->ids_at(row.index, 0).data(), columns * sizeof(std::uint64_t));
  }
  team_.run_ranges(tables_.size(), 1 + values_per_piece / 16 / (batch_.rows.size() + 1),
                   [&](std::size_t first, std::size_t end) {
                     for (std::size_t t = first; t < end; ++t) find_distinct(tables_[t]);
                   });
  for (RowRequest& request : requests_) {
    request.counts.assign(tables_.size(), 0);
    request.ids.clear();
    request.floats = 0;
  }
  for (std::size_t t = 0; t < tables_.size(); ++t) {
    const std::size_t width = plan_.tables[t].width();
    tables_[t].places.clear();
    for (const std::uint64_t id : tables_[t].distinct.ids()) {
      const std::size_t ps = ps_of_row(t, id, requests_.size());
      RowRequest& request = requests_[ps];
      tables_[t].places.push_back(
          {static_cast<std::uint32_t>(ps), static_cast<std::uint32_t>(request.floats)});
      ++request.counts[t];
      request.ids.push_back(id);
      request.floats += width;
      if (request.floats >= most_request_floats || request.ids.size() >= most_request_floats / 2) {
        throw InputError(
            "one batch needs over 512 MiB of table rows from one ps; lower `train.batch_size`");
      }
    }
  }
}

template <class Visit>
void InputLayer::each_use(std::size_t lookup, Combiner combiner, int first, int end,
                          RowMemory memory, Visit visit) const {
  const std::uint32_t* starts = uses_[lookup].starts.data();
  const std::uint32_t* rows = uses_[lookup].rows.data();
  const Place* places = tables_[plan_.lookups[lookup].table].places.data();
  for (int r = first; r < end; ++r) {
    const float share = share_of_each(combiner, starts[r + 1] - starts[r]);
    for (std::uint32_t i = starts[r]; i < starts[r + 1]; ++i) {
      const Place place = places[rows[i]];
      visit(r, memory[place.ps] + place.offset, share);
    }
  }
}

float* InputLayer::linear_row(RowMemory memory) const {
  const Place place = tables_[plan_.linear_table()].places.front();
  return memory[place.ps] + place.offset;
}

void InputLayer::fill(NodeId source, RowMemory weights, const Matrix& out) const {
  if (source >= Model::first_labels) {
    for (int r = 0; r < out.rows; ++r) {
      const RowRef& row = batch_.rows[r];
      const float* labels = row.examples->labels_at(row.index);
      const float label = labels[source - Model::first_labels];
      // A row that lacks this head's label weighs nothing in its loss.
      out(r, 0) = std::isnan(label) ? 0 : label;
      out(r, 1) = std::isnan(label) ? 0 : labels[model_.heads.size()];
    }
    return;
  }
  const std::size_t work =
      source == Model::deep_input ? plan_.deep_width : 8 * (plan_.wide_ids.size() + 1);
  team_.run_ranges(out.rows, values_per_piece / work, [&](std::size_t first, std::size_t end) {
    const auto part = source == Model::deep_input ? &InputLayer::fill_deep : &InputLayer::fill_wide;
    (this->*part)(weights, out, static_cast<int>(first), static_cast<int>(end));
  });
}

void InputLayer::fill_deep(RowMemory weights, const Matrix& out, int first, int end) const {
  const auto scale_pixels = best_cpu_kernels().scale_pixels;
  // Each shuffled image lies on another page, and those are found faster all at once.
  for (int r = first; r < end && !batch_.rows[r].examples->pixels.empty(); ++r)
    __builtin_prefetch(pixels_of(batch_.rows[r]));
  for (int r = first; r < end; ++r) {
    const RowRef& row = batch_.rows[r];
    const RowRef& later = batch_.rows[std::min(r + rows_ahead, end - 1)];
    if (!row.examples->pixels.empty()) {
      prefetch(pixels_of(later), plan_.deep_width);
      scale_pixels(pixels_of(row), plan_.deep_width, out.row(r));
      continue;
    }
    prefetch(numbers_of(later), later.examples->numeric_width * sizeof(float));
    if (deep_.size() > 1 || deep_.front().kind != Kind::numeric)
      std::fill_n(out.row(r), out.cols, 0.0F);
    for (const auto& part : deep_) {
      float* to = out.row(r) + part.first;
      if (part.kind == Kind::numeric) {
        std::copy_n(numbers_of(row) + part.source, part.width, to);
      } else if (part.kind == Kind::indicator) {
        for (const std::uint64_t id : row.examples->ids_at(row.index, part.source)) ++to[id];
      }
    }
  }
  // Feature by feature, as a table's rows lie together and in the order of their first use.
  for (const auto& part : deep_) {
    if (part.kind != Kind::embedding) continue;
    each_use(part.source, model_.encoding.features[part.feature].combiner, first, end, weights,
             [to = out.col_range(part.first, part.width)](int r, const float* from, float share) {
               add_scaled(to.row(r), from, share, to.cols);
             });
  }
}

void InputLayer::fill_wide(RowMemory weights, const Matrix& out, int first, int end) const {
  const std::size_t units = plan_.wide_units;
  const float* linear = linear_row(weights);
  for (int r = first; r < end; ++r) std::copy_n(linear, units, out.row(r));
  for (const auto& part : plan_.wide_numbers) {
    for (int r = first; r < end; ++r) {
      const float* numbers = numbers_of(batch_.rows[r]) + part.source;
      for (std::size_t i = 0; i < part.count; ++i) {
        add_scaled(out.row(r), linear + part.offset + i * units, numbers[i], units);
      }
    }
  }
  for (const auto& part : plan_.wide_ids) {
    each_use(part.source, Combiner::sum, first, end, weights, [&](int r, const float* from, float) {
      add_scaled(out.row(r), from + part.offset, 1, units);
    });
  }
}

void InputLayer::scatter(NodeId source, const Matrix& gradient, RowMemory gradients) const {
  if (source == Model::wide_input) return scatter_wide(gradient, gradients);
  // Features that share a table go to one thread, which keeps the order of the sums.
  team_.run_ranges(tables_.size(), 1 + values_per_piece / 16 / gradient.rows,
                   [&](std::size_t first, std::size_t end) {
                     for (const auto& part : deep_) {
                       if (part.kind != Kind::embedding) continue;
                       const std::size_t table = plan_.lookups[part.source].table;
                       if (table >= first && table < end)
                         scatter_embedding(part, gradient, gradients);
                     }
                   });
}

void InputLayer::scatter_embedding(const InputPlan::DeepPart& part, const Matrix& gradient,
                                   RowMemory gradients) const {
  each_use(part.source, model_.encoding.features[part.feature].combiner, 0, gradient.rows,
           gradients,
           [from = gradient.col_range(part.first, part.width)](int r, float* to, float share) {
             add_scaled(to, from.row(r), share, from.cols);
           });
}

void InputLayer::scatter_wide(const Matrix& gradient, RowMemory gradients) const {
  const std::size_t units = plan_.wide_units;
  float* linear = linear_row(gradients);
  for (int r = 0; r < gradient.rows; ++r) {
    add_scaled(linear, gradient.row(r), 1, units);
    for (const auto& part : plan_.wide_numbers) {
      const float* numbers = numbers_of(batch_.rows[r]) + part.source;
      for (std::size_t i = 0; i < part.count; ++i) {
        add_scaled(linear + part.offset + i * units, gradient.row(r), numbers[i], units);
      }
    }
  }
  for (const auto& part : plan_.wide_ids) {
    each_use(part.source, Combiner::sum, 0, gradient.rows, gradients, [&](int r, float* to, float) {
      add_scaled(to + part.offset, gradient.row(r), 1, units);
    });
  }
}

double InputLayer::squared_norm(RowMemory gradients) const {
  double sum = 0;
  for (std::size_t t = 0; t < tables_.size(); ++t) {
    for (const auto& part : plan_.tables[t].parts) {
      if (model_.variables[part.variable].frozen) continue;
      for (const Place place : tables_[t].places)
        sum += sum_of_squares({gradients[place.ps] + place.offset + part.offset, part.width});
    }
  }
  return sum;
}

std::optional<float> InputLayer::bias(RowMemory weights) const {
  return plan_.wide_units > 0 ? std::optional(*linear_row(weights)) : std::nullopt;
}

}  // namespace troupe
