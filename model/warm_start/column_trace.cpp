#include "model/warm_start/column_trace.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "model/names.hpp"

namespace troupe {
namespace {

/// What a layer does with the columns of its inputs.
enum class Flow : std::uint8_t {
  unknown,
  selects,      ///< Picks features out of the deep input.
  joins,        ///< Puts its inputs side by side.
  keeps,        ///< Column i comes from column i of each input. Its variables have one for each.
  crosses,      ///< Keeps them too, and has a kernel with the columns on both axes.
  multiplies,   ///< By a kernel with a row for each column.
  reduces,      ///< To an output that is the same whatever the order of its inputs.
  pairs_fields  ///< Gives a column for each pair of the vectors in its input.
};

/// Goes by the first word of the layer's summary, which no release may change.
Flow flow_of(const Layer& layer) {
  static const std::map<std::string, Flow> flows{
      {"select", Flow::selects},   {"concat", Flow::joins},
      {"", Flow::keeps},  // Dropout.
      {"relu", Flow::keeps},       {"sigmoid", Flow::keeps},
      {"tanh", Flow::keeps},       {"gelu", Flow::keeps},
      {"add", Flow::keeps},        {"multiply", Flow::keeps},
      {"flatten", Flow::keeps},    {"reshape", Flow::keeps},
      {"batch_norm", Flow::keeps}, {"layer_norm", Flow::keeps},
      {"cross", Flow::crosses},    {"dense", Flow::multiplies},
      {"fm", Flow::reduces},       {"dot_interaction", Flow::pairs_fields}};
  const std::string summary = layer.summary();
  const auto found = flows.find(summary.substr(0, summary.find_first_of(" ,")));
  return found == flows.end() ? Flow::unknown : found->second;
}

/// Images are joined and normalized by channel, which is no run of neighbouring columns.
bool works_by_channel(const Node& node, Flow flow) {
  if (node.shape.size() == 1) return false;
  return flow == Flow::joins || !node.declared.variables.empty();
}

/// How a node's output differs from what it was in the source.
struct Columns {
  AxisMap map;
  const Node* obstacle = nullptr;  ///< If it is set, the map is not known.

  bool is_unchanged() const { return obstacle == nullptr && map.is_identity(); }
};

/// The parts of a deep input that a layer's `inputs` stand for.
class PartIndex {
 public:
  using Parts = std::vector<std::size_t>;

  PartIndex(const Encoding& encoding, const InputPlan& input) : all_(input.deep.size()) {
    std::iota(all_.begin(), all_.end(), 0);
    using Kind = InputPlan::DeepPart::Kind;
    for (std::size_t i = 0; i < input.deep.size(); ++i) {
      const InputPlan::DeepPart& part = input.deep[i];
      add(part.name, i);
      add(encoding.features[part.feature].name, i);
      if (part.kind == Kind::numeric) add("numeric", i);
      if (part.kind == Kind::embedding) add("embeddings", i);
    }
  }

  /// For the deep input, or for a node that selects from it, which is named `<layer>/(<input>)`.
  /// An input that nothing has exactly may match in another letter case.
  Parts find(const std::string& node) const {
    const std::size_t opening = node.find("/(");
    if (opening == std::string::npos) return all_;
    const std::string name = node.substr(opening + 2, node.size() - opening - 3);
    if (exact_.contains(name)) return exact_.at(name);
    const auto found = any_case_.find(lower_case(name));
    return found == any_case_.end() ? Parts() : found->second;
  }

 private:
  void add(const std::string& name, std::size_t part) {
    for (Parts* parts : {&exact_[name], &any_case_[lower_case(name)]}) {
      if (parts->empty() || parts->back() != part) parts->push_back(part);
    }
  }

  Parts all_;
  std::unordered_map<std::string, Parts> exact_;
  std::unordered_map<std::string, Parts> any_case_;
};

/// The place of the product of two different fields in the output of a dot interaction.
std::uint64_t pair_column(std::uint64_t a, std::uint64_t b) {
  const auto [earlier, later] = std::minmax(a, b);
  return later * (later - 1) / 2 + earlier;
}

Columns trace_pairs(const Node& node, const AxisMap& input) {
  const std::uint64_t pairs = node.width();
  std::uint64_t fields = 2;
  while (pair_column(0, fields) < pairs) ++fields;
  const std::uint64_t dimension = input.new_size / fields;
  if (input.old_size % dimension != 0) return {.obstacle = &node};

  std::vector<std::optional<std::uint64_t>> new_fields(input.old_size / dimension);
  for (std::size_t field = 0; field < new_fields.size(); ++field) {
    const std::uint64_t first = field * dimension;
    const AxisMap::Run* run = input.find_run(first);
    const bool is_whole = run != nullptr && run == input.find_run(first + dimension - 1);
    if (is_whole && *input.find(first) % dimension == 0)
      new_fields[field] = *input.find(first) / dimension;
  }
  AxisMap map{.old_size = new_fields.empty() ? 0 : pair_column(0, new_fields.size()),
              .new_size = pairs};
  for (std::size_t a = 1; a < new_fields.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      if (!new_fields[a] || !new_fields[b]) continue;
      map.add({.old_first = pair_column(a, b),
               .new_first = pair_column(*new_fields[a], *new_fields[b]),
               .count = 1});
    }
  }
  return {map};
}

/// A stretch of the columns that a layer takes.
struct Segment {
  bool is_part;       ///< Whether it is a part of the deep input, rather than a layer's output.
  std::size_t index;  ///< Of that part or that node.

  auto operator<=>(const Segment&) const = default;
};

using Segments = std::vector<Segment>;

void add_parts(const PartIndex::Parts& parts, Segments& segments) {
  for (const std::size_t part : parts) segments.push_back({.is_part = true, .index = part});
}

/// Whether a node is the one that joins the `inputs` of a layer that takes only one.
bool is_implicit_join(const std::string& node) { return node.ends_with("/(joined)"); }

class Tracer {
 public:
  Tracer(const Model& model, const FeatureMatch& features, const LayerInputs& old_inputs)
      : model_(model),
        features_(features),
        old_inputs_(old_inputs),
        old_index_(features.old_encoding(), features.old_input()),
        index_(model.encoding, model.input) {}

  std::vector<LayerAxes> run() {
    std::vector<LayerAxes> axes(model_.variables.size());
    columns_.push_back({map_selection(model_.nodes[Model::deep_input])});
    for (NodeId id = Model::deep_input + 1; id < model_.nodes.size(); ++id) {
      const Node& node = model_.nodes[id];
      const std::optional<AxisMap> relisted = map_listed_inputs(node);
      const auto is_unchanged = [&](NodeId input) { return columns_[input].is_unchanged(); };
      const bool inputs_unchanged =
          relisted ? relisted->is_identity() : std::ranges::all_of(node.inputs, is_unchanged);
      if (node.is_loss || inputs_unchanged) {
        columns_.push_back({AxisMap::identity(node.width())});
        continue;
      }
      const Flow flow = flow_of(*node.layer);
      const Columns input = relisted ? Columns{*relisted} : trace_input(node, flow);
      for (std::size_t v = node.first_variable; v < node.end_variable(); ++v)
        axes[v] = variable_axes(model_.variables[v], flow, input);
      columns_.push_back(trace_output(node, flow, input));
    }
    return axes;
  }

 private:
  /// From some old segments, side by side, to some of today's.
  AxisMap map_segments(const Segments& old_segments, const Segments& segments) const {
    struct Successor {
      const AxisMap* columns;
      std::uint64_t first;
    };
    std::multimap<Segment, Successor> successors;  // By the old segment.
    AxisMap map;
    for (const Segment& segment : segments) {
      if (!segment.is_part) {
        successors.insert({segment, {&columns_[segment.index].map, map.new_size}});
        map.new_size += model_.nodes[segment.index].width();
        continue;
      }
      const auto& old = features_.old_part(segment.index);
      if (old)
        successors.insert({{.is_part = true, .index = old->part}, {&old->columns, map.new_size}});
      map.new_size += model_.input.deep[segment.index].width;
    }
    for (const Segment& old : old_segments) {
      const auto found = successors.lower_bound(old);
      if (found != successors.end() && found->first == old) {
        map.add(*found->second.columns, map.old_size, found->second.first);
        successors.erase(found);
      }
      map.old_size += old.is_part ? features_.old_input().deep[old.index].width
                                  : columns_[old.index].map.old_size;
    }
    return map;
  }

  AxisMap map_selection(const Node& node) const {
    Segments old_segments;
    Segments segments;
    add_parts(old_index_.find(node.name()), old_segments);
    add_parts(index_.find(node.name()), segments);
    return map_segments(old_segments, segments);
  }

  /// Lists what a node takes. It passes over dropout, as LayerInputs does, and opens implicit
  /// joins.
  void list_segments(const Node& node, Segments& segments) const {
    for (NodeId id : node.inputs) {
      while (model_.nodes[id].layer && model_.nodes[id].layer->summary().empty())
        id = model_.nodes[id].inputs.front();
      const Node& input = model_.nodes[id];
      if (is_implicit_join(input.name())) {
        list_segments(input, segments);
      } else if (id == Model::deep_input ||
                 (input.layer && flow_of(*input.layer) == Flow::selects)) {
        add_parts(index_.find(input.name()), segments);
      } else {
        segments.push_back({.is_part = false, .index = id});
      }
    }
  }

  /// What a layer took in the source; nothing if that includes a layer that is not among `layers`.
  std::optional<Segments> list_old_segments(const std::string& layer,
                                            const std::map<std::string, NodeId>& layers) const {
    if (!old_inputs_.contains(layer)) return std::nullopt;
    std::vector<std::string> inputs = old_inputs_.at(layer);
    const bool is_joined = inputs.size() == 1 && is_implicit_join(inputs.front());
    if (is_joined && old_inputs_.contains(inputs.front())) inputs = old_inputs_.at(inputs.front());
    Segments segments;
    for (const std::string& input : inputs) {
      const bool is_selection = input.find("/(") != std::string::npos && !is_implicit_join(input);
      if (layers.contains(input)) {
        segments.push_back({.is_part = false, .index = layers.at(input)});
      } else if (is_selection || input == model_.nodes[Model::deep_input].name()) {
        add_parts(old_index_.find(input), segments);
      } else {
        return std::nullopt;
      }
    }
    return segments;
  }

  /// A layer may name other features than it did in the source, or name them in another order.
  /// Nothing if the source does not tell, or if the layers among its inputs changed too.
  std::optional<AxisMap> map_listed_inputs(const Node& node) const {
    if (!node.layer || node.is_loss || node.shape.size() > 1) return std::nullopt;
    const Flow flow = flow_of(*node.layer);
    const bool takes_one_list = flow == Flow::joins || node.inputs.size() == 1;
    if (!takes_one_list || flow == Flow::selects || flow == Flow::unknown) return std::nullopt;
    Segments segments;
    list_segments(node, segments);
    std::map<std::string, NodeId> layers;
    for (const Segment& segment : segments) {
      if (segment.is_part) continue;
      if (columns_[segment.index].obstacle != nullptr) return std::nullopt;
      layers[model_.nodes[segment.index].name()] = segment.index;
    }
    const auto old_segments = list_old_segments(node.name(), layers);
    if (!old_segments) return std::nullopt;
    const auto count_layers = [](const Segments& list) {
      return std::ranges::count(list, false, &Segment::is_part);
    };
    if (count_layers(*old_segments) != count_layers(segments)) return std::nullopt;
    return map_segments(*old_segments, segments);
  }

  /// All of a node's inputs, as the one run of columns that it works on.
  Columns trace_input(const Node& node, Flow flow) const {
    for (const NodeId input : node.inputs) {
      if (columns_[input].obstacle != nullptr) return columns_[input];
    }
    if (flow == Flow::unknown || works_by_channel(node, flow)) return {.obstacle = &node};
    if (flow == Flow::selects) return {map_selection(node)};
    if (flow == Flow::joins) {
      AxisMap map;
      for (const NodeId input : node.inputs) map.append(columns_[input].map);
      return {map};
    }
    const Columns& first = columns_[node.inputs.front()];
    const auto moved_alike = [&](NodeId input) { return columns_[input].map == first.map; };
    if (!std::ranges::all_of(node.inputs, moved_alike)) return {.obstacle = &node};
    // A custom layer's summary may happen to read like that of a built-in one.
    if (flow == Flow::keeps && std::cmp_not_equal(first.map.new_size, node.width()))
      return {.obstacle = &node};
    return first;
  }

  static Columns trace_output(const Node& node, Flow flow, const Columns& input) {
    if (flow == Flow::multiplies || flow == Flow::reduces) return {AxisMap::identity(node.width())};
    if (flow == Flow::pairs_fields && input.obstacle == nullptr)
      return trace_pairs(node, input.map);
    return input;
  }

  static LayerAxes variable_axes(const Variable& variable, Flow flow, const Columns& input) {
    const bool is_kernel = variable.shape.size() == 2;
    if (flow == Flow::multiplies && !is_kernel) return {};
    if (input.obstacle != nullptr) return {.obstacle = input.obstacle};
    LayerAxes axes;
    if (is_kernel) axes.rows = input.map;
    if (flow != Flow::multiplies) axes.columns = input.map;
    return axes;
  }

  const Model& model_;
  const FeatureMatch& features_;
  const LayerInputs& old_inputs_;
  PartIndex old_index_;
  PartIndex index_;
  std::vector<Columns> columns_;  // For each node so far.
};

}  // namespace

std::vector<LayerAxes> trace_columns(const Model& model, const FeatureMatch& features,
                                     const LayerInputs& old_inputs) {
  // The values of an array have no names to follow.
  if (!model.encoding.array_shape.empty() || !features.old_encoding().array_shape.empty())
    return std::vector<LayerAxes>(model.variables.size());
  return Tracer(model, features, old_inputs).run();
}

}  // namespace troupe
