#pragma once

#include <span>
#include <string>
#include <unordered_set>
#include <variant>
#include <vector>

#include "model/variables/variable.hpp"

namespace troupe {

/// Builds an ONNX model, operation by operation. Values are known by their names.
class OnnxGraph {
 public:
  enum class Type : std::uint8_t { real = 1, integer = 7, text = 8 };  // ONNX's numbers

  using Value = std::variant<std::int64_t, float, Shape, std::vector<std::string>>;
  using Attributes = std::vector<std::pair<std::string, Value>>;

  /// Inputs, outputs and all other values share one set of names. This takes `wanted` if it is
  /// free, or else that with as many "_" after it as it needs, and returns the name that it took.
  std::string claim_name(std::string wanted);
  bool is_taken(const std::string& name) const { return taken_names_.contains(name); }

  /// These take claimed names. The first axis is the examples; -1 marks another of any size.
  std::string input(const std::string& name, Type type, const Shape& shape,
                    const std::string& note);
  void output(const std::string& name, const std::string& value, Type type, const Shape& shape);

  std::string reals(const Shape& shape, std::span<const float> values,
                    const std::string& name = "");
  /// Counts towards the size limit as `reals` does, but stores nothing: for a trial of the graph.
  std::string absent_reals(const Shape& shape, const std::string& name);
  std::string real(float value) { return reals({}, {&value, 1}); }
  std::string integers(const Shape& values);

  /// An operation of the standard set, or with the prefix "ml." of the classical one.
  std::string op(const std::string& type, const std::vector<std::string>& inputs,
                 const Attributes& attributes = {});

  /// To [examples, shape...].
  std::string reshape(const std::string& value, Shape shape);
  std::string flatten(const std::string& value) { return op("Flatten", {value}); }
  std::string join(const std::vector<std::string>& values) {
    return op("Concat", values, {{"axis", std::int64_t{1}}});
  }
  std::string sum(const std::string& value, std::int64_t axis, bool keep_axis);
  std::string cast(const std::string& value, Type type) {
    return op("Cast", {value}, {{"to", static_cast<std::int64_t>(type)}});
  }

  /// The bytes of the .onnx file.
  std::string finish() const;

 private:
  std::string fresh_name();
  void require_room_for(double bytes) const;
  void add_node(const std::string& type, const std::vector<std::string>& inputs,
                const std::string& output, const Attributes& attributes);
  void add_tensor(const std::string& name, Type type, const Shape& shape, std::string_view bytes);
  void add_port(int tag, const std::string& name, Type type, const Shape& shape,
                const std::string& note);

  std::string graph_;  // The fields of a GraphProto.
  double absent_bytes_ = 0;
  std::unordered_set<std::string> taken_names_{""};  // To ONNX, an empty name means no value.
  int fresh_names_ = 0;
};

}  // namespace troupe
