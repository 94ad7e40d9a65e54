#include <algorithm>

#include "model/export/onnx_graph.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// The product of all axes but the last, if the shapes agree on them; else 1.
std::int64_t shared_pixels(std::span<const Shape> shapes) {
  const auto leading = [](const Shape& shape) { return std::span(shape).first(shape.size() - 1); };
  const bool agree = std::ranges::all_of(shapes, [&](const Shape& shape) {
    return std::ranges::equal(leading(shape), leading(shapes[0]));
  });
  return agree ? static_cast<std::int64_t>(element_count(shapes[0])) / shapes[0].back() : 1;
}

/// Joins images of one size by channel, and anything else flattened, side by side.
class Concat final : public DeviceLayer {
 public:
  bool takes_several() const override { return true; }

  bool takes_any_width() const override { return true; }
  Shape declare(Declaration& declaration) const override {
    const std::int64_t pixels = shared_pixels(declaration.inputs);
    Shape shape = pixels > 1 ? declaration.inputs[0] : Shape{0};
    shape.back() = 0;
    for (std::size_t i = 0; i < declaration.inputs.size(); ++i)
      shape.back() += declaration.width(i) / pixels;
    return shape;
  }

  void forward(const Pass& pass) const override {
    each_part(pass, pass.output, [&](std::size_t i, const Matrix& part) {
      pass.device.run(ops::Copy{{part}, pass.inputs[i].with_cols(part.cols)});
    });
  }

  void backward(const Pass& pass) const override {
    each_part(pass, pass.output_gradient, [&](std::size_t i, const Matrix& part) {
      const Target& gradient = pass.input_gradients[i];
      if (is_wanted(gradient)) pass.device.run(ops::Copy{gradient.with_cols(part.cols), part});
    });
  }

  std::string summary() const override { return "concat"; }

  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    const std::int64_t pixels = shared_pixels(from.shapes);
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < from.inputs.size(); ++i) {
      const auto width = static_cast<std::int64_t>(element_count(from.shapes[i]));
      parts.push_back(graph.reshape(from.inputs[i], {pixels, width / pixels}));
    }
    return graph.flatten(graph.op("Concat", parts, {{"axis", std::int64_t{2}}}));
  }

 private:
  template <class Visit>
  static void each_part(const Pass& pass, const Matrix& whole, Visit visit) {
    const auto pixels = static_cast<int>(shared_pixels(pass.shapes));
    const Matrix by_pixel = whole.with_cols(whole.cols / pixels);
    int first = 0;
    for (std::size_t i = 0; i < pass.inputs.size(); ++i) {
      const int count = pass.inputs[i].cols / pixels;
      visit(i, by_pixel.col_range(first, count));
      first += count;
    }
  }
};

/// Picks features out of the deep input.
class Select final : public DeviceLayer {
 public:
  explicit Select(std::vector<ColumnRange> ranges) : ranges_(std::move(ranges)) {}

  Shape declare(Declaration& /*declaration*/) const override {
    std::int64_t width = 0;
    for (const ColumnRange& range : ranges_) width += range.count;
    return {width};
  }

  void forward(const Pass& pass) const override {
    int at = 0;
    for (const auto [first, count] : ranges_) {
      pass.device.run(
          ops::Copy{{pass.output.col_range(at, count)}, pass.inputs[0].col_range(first, count)});
      at += count;
    }
  }

  void backward(const Pass& pass) const override {
    const Target& gradient = pass.input_gradients[0];
    if (!gradient.accumulate) pass.device.run(ops::Fill{gradient, 0});
    int at = 0;
    for (const auto [first, count] : ranges_) {
      pass.device.run(ops::Copy{{gradient.matrix.col_range(first, count), true},
                                pass.output_gradient.col_range(at, count)});
      at += count;
    }
  }

  std::string summary() const override { return "select"; }

  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    Shape columns;
    for (const auto [first, count] : ranges_) {
      for (int i = 0; i < count; ++i) columns.push_back(first + i);
    }
    return graph.op("Gather", {from.inputs[0], graph.integers(columns)},
                    {{"axis", std::int64_t{1}}});
  }

 private:
  std::vector<ColumnRange> ranges_;
};

/// With no shape, it flattens.
class Reshape final : public DeviceLayer {
 public:
  Reshape() = default;
  explicit Reshape(Section& section) {
    std::vector<int> shape;
    section.require("shape", shape, "Of one example, such as [28, 28, 1].", at_least(1));
    shape_.assign(shape.begin(), shape.end());
  }

  Shape declare(Declaration& declaration) const override {
    if (shape_.empty()) return {declaration.width()};
    declaration.require(element_count(shape_) == element_count(declaration.inputs[0]),
                        "cannot make " + shape_text(shape_));
    return shape_;
  }
  void forward(const Pass& pass) const override {
    pass.device.run(ops::Copy{{pass.output}, pass.inputs[0]});
  }
  void backward(const Pass& pass) const override {
    pass.device.run(ops::Copy{pass.input_gradients[0], pass.output_gradient});
  }
  std::string summary() const override {
    return shape_.empty() ? "flatten" : "reshape " + shape_text(shape_);
  }
  std::string to_onnx(OnnxGraph& /*graph*/, const OnnxInputs& from) const override {
    return from.inputs[0];
  }

 private:
  Shape shape_;
};

}  // namespace

std::shared_ptr<const Layer> make_concat() { return std::make_shared<Concat>(); }

std::shared_ptr<const Layer> make_select(std::vector<ColumnRange> ranges) {
  return std::make_shared<Select>(std::move(ranges));
}

void add_shape_layers(Registry& registry) {
  registry.layers.add<Concat>("concat");
  registry.layers.add<Reshape>("reshape");
  registry.layers["flatten"] = [](Section&) { return std::make_shared<Reshape>(); };
}

}  // namespace troupe
