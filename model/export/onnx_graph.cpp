// The numbers are the field tags of onnx.proto.

#include "model/export/onnx_graph.hpp"

#include <protozero/pbf_writer.hpp>

#include "model/error.hpp"
#include "model/files/files.hpp"

namespace troupe {
namespace {

using protozero::pbf_writer;

constexpr double max_model_bytes = 2e9;

void add_attribute(pbf_writer attribute, const std::string& name, const OnnxGraph::Value& value) {
  attribute.add_string(1, name);
  if (const auto* real = std::get_if<float>(&value)) {
    attribute.add_float(2, *real);
    attribute.add_enum(20, 1);
  } else if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    attribute.add_int64(3, *integer);
    attribute.add_enum(20, 2);
  } else if (const auto* integers = std::get_if<Shape>(&value)) {
    for (const std::int64_t item : *integers) attribute.add_int64(8, item);
    attribute.add_enum(20, 7);
  } else {
    for (const auto& item : std::get<std::vector<std::string>>(value))
      attribute.add_string(9, item);
    attribute.add_enum(20, 8);
  }
}

}  // namespace

std::string OnnxGraph::claim_name(std::string wanted) {
  while (taken_names_.contains(wanted)) wanted += '_';
  taken_names_.insert(wanted);
  return wanted;
}

std::string OnnxGraph::fresh_name() {
  const int number = fresh_names_++;
  return claim_name("troupe:" + std::to_string(number));
}

void OnnxGraph::require_room_for(double bytes) const {
  if (static_cast<double>(graph_.size()) + absent_bytes_ + bytes <= max_model_bytes) return;
  throw InputError("the model is over the 2 GB that an ONNX file can hold; export safetensors");
}

void OnnxGraph::add_port(int tag, const std::string& name, Type type, const Shape& shape,
                         const std::string& note) {
  pbf_writer graph(graph_);
  pbf_writer port(graph, tag);
  port.add_string(1, name);
  port.add_string(3, note);
  pbf_writer any_type(port, 2);
  pbf_writer tensor(any_type, 1);
  tensor.add_int32(1, static_cast<int>(type));
  pbf_writer axes(tensor, 2);
  pbf_writer(axes, 1).add_string(2, "examples");
  for (const std::int64_t size : shape) {
    pbf_writer axis(axes, 1);
    size < 0 ? axis.add_string(2, name + "_values") : axis.add_int64(1, size);
  }
}

std::string OnnxGraph::input(const std::string& name, Type type, const Shape& shape,
                             const std::string& note) {
  add_port(11, name, type, shape, note);
  return name;
}

void OnnxGraph::output(const std::string& name, const std::string& value, Type type,
                       const Shape& shape) {
  add_node("Identity", {value}, name, {});
  add_port(12, name, type, shape, "");
}

void OnnxGraph::add_tensor(const std::string& name, Type type, const Shape& shape,
                           std::string_view bytes) {
  require_room_for(static_cast<double>(bytes.size()));
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, 5);
  for (const std::int64_t size : shape) tensor.add_int64(1, size);
  tensor.add_int32(2, static_cast<int>(type));
  tensor.add_string(8, name);
  tensor.add_bytes(9, bytes.data(), bytes.size());
}

std::string OnnxGraph::reals(const Shape& shape, std::span<const float> values,
                             const std::string& name) {
  std::string claimed = name.empty() ? fresh_name() : claim_name(name);
  add_tensor(claimed, Type::real, shape, bytes_of(values));
  return claimed;
}

std::string OnnxGraph::absent_reals(const Shape& shape, const std::string& name) {
  // The lengths of the tensor and of its data each take up to four bytes more once it has data.
  constexpr double length_bytes = 8;
  const double bytes = sizeof(float) * static_cast<double>(element_count(shape));
  if (bytes > max_model_bytes) {
    throw InputError("`{}` is over the 2 GB that an ONNX file can hold; export safetensors", name);
  }
  absent_bytes_ += bytes + length_bytes;
  return reals(shape, {}, name);
}

std::string OnnxGraph::integers(const Shape& values) {
  std::string name = fresh_name();
  add_tensor(name, Type::integer, {std::ssize(values)}, bytes_of(std::span(values)));
  return name;
}

void OnnxGraph::add_node(const std::string& type, const std::vector<std::string>& inputs,
                         const std::string& output, const Attributes& attributes) {
  pbf_writer graph(graph_);
  pbf_writer node(graph, 1);
  for (const auto& value : inputs) node.add_string(1, value);
  node.add_string(2, output);
  const bool classical = type.starts_with("ml.");
  node.add_string(4, classical ? type.substr(3) : type);
  if (classical) node.add_string(7, "ai.onnx.ml");
  for (const auto& [name, value] : attributes) add_attribute(pbf_writer(node, 5), name, value);
}

std::string OnnxGraph::op(const std::string& type, const std::vector<std::string>& inputs,
                          const Attributes& attributes) {
  std::string name = fresh_name();
  add_node(type, inputs, name, attributes);
  return name;
}

std::string OnnxGraph::reshape(const std::string& value, Shape shape) {
  shape.insert(shape.begin(), -1);
  return op("Reshape", {value, integers(shape)});
}

std::string OnnxGraph::sum(const std::string& value, std::int64_t axis, bool keep_axis) {
  return op("ReduceSum", {value, integers({axis})},
            {{"keepdims", std::int64_t{keep_axis ? 1 : 0}}});
}

std::string OnnxGraph::finish() const {
  require_room_for(0);
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 8);
  model.add_string(2, "Troupe");
  for (const auto& [domain, version] : {std::pair("", 17), {"ai.onnx.ml", 2}}) {
    pbf_writer operator_set(model, 8);
    operator_set.add_string(1, domain);
    operator_set.add_int64(2, version);
  }
  std::string name;
  pbf_writer(name).add_string(2, "model");
  model.add_bytes_vectored(7, graph_, name);
  return bytes;
}

}  // namespace troupe
