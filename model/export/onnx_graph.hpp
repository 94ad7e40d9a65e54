#pragma once

#include <span>
#include <string>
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

  /// The first axis is the examples; -1 marks another of any size.
  std::string input(const std::string& name, Type type, const Shape& shape,
                    const std::string& note);
  void output(const std::string& name, const std::string& value, Type type, const Shape& shape);

  std::string reals(const Shape& shape, std::span<const float> values, std::string name = "");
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
  std::string fresh_name() { return "troupe:" + std::to_string(names_++); }
  void add_node(const std::string& type, const std::vector<std::string>& inputs,
                const std::string& output, const Attributes& attributes);
  void add_tensor(const std::string& name, Type type, const Shape& shape, std::string_view bytes);
  void add_port(int tag, const std::string& name, Type type, const Shape& shape,
                const std::string& note);

  std::string graph_;  // The fields of a GraphProto.
  int names_ = 0;
};

}  // namespace troupe
