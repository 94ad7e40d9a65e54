#include <fmt/core.h>

#include <algorithm>

#include "model/export/onnx_graph.hpp"
#include "model/graph/layers/built_in.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"

namespace troupe {
namespace {

int channels_of(const Shape& image) { return image.size() == 3 ? static_cast<int>(image[2]) : 1; }

/// The size, stride and padding of a sliding window, with TensorFlow's meanings.
class Sliding {
 public:
  Sliding(Section& section, const std::string& size_key, int size, bool tiles) : size_{size} {
    read_pair(section, size_key, size_, "The window: a number, or [height, width].");
    stride_ = tiles ? size_ : std::vector{1};
    read_pair(section, "strides", stride_,
              "Its step. Left out: 1 for conv2d, the window for a pool.");
    section.choose("padding", padding_, {"valid", "same"}, "`same` pads to keep the size.");
  }

  ops::Windows over(int height, int width) const { return {slide(height, 0), slide(width, 1)}; }
  ops::Windows over(const Shape& image) const {
    return over(static_cast<int>(image[0]), static_cast<int>(image[1]));
  }
  bool has_unit_strides() const { return stride_[0] == 1 && stride_[1] == 1; }

  Shape declare(const Declaration& declaration, int channels) const {
    const Shape& image = declaration.inputs[0];
    declaration.require(image.size() == 2 || image.size() == 3,
                        "needs images; put a `reshape` layer before it");
    declaration.require(padding_ == "same" || (image[0] >= size_[0] && image[1] >= size_[1]),
                        "has a window larger than its input; use `padding: same`");
    return {over(image).down.steps, over(image).across.steps, channels};
  }

  std::string summary() const {
    return fmt::format("{}x{}, strides {}x{}, {}", size_[0], size_[1], stride_[0], stride_[1],
                       padding_);
  }

  /// Runs an ONNX operation, which wants the channels first, on the flat input.
  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from, const std::string& type,
                      std::vector<std::string> operands) const {
    const Shape& image = from.shapes[0];
    const auto [down, across] = over(image);
    const auto after = [](const ops::Slide& side) {
      return std::max(0, side.origin(side.steps - 1) + side.window - side.size);
    };
    const std::string planes = graph.op(
        "Transpose", {graph.reshape(from.inputs[0], {image[0], image[1], channels_of(image)})},
        {{"perm", Shape{0, 3, 1, 2}}});
    operands.insert(operands.begin(), planes);
    const std::string result =
        graph.op(type, operands,
                 {{"kernel_shape", Shape{down.window, across.window}},
                  {"strides", Shape{down.stride, across.stride}},
                  {"pads", Shape{down.padding, across.padding, after(down), after(across)}}});
    return graph.op("Transpose", {result}, {{"perm", Shape{0, 2, 3, 1}}});
  }

 private:
  static void read_pair(Section& section, const std::string& key, std::vector<int>& pair,
                        std::string_view meaning) {
    section.read(key, pair, meaning, {1, 4096});
    section.check(pair.size() == 1 || pair.size() == 2, key, "should be one number or two");
    pair.resize(2, pair.empty() ? 1 : pair.front());
  }

  ops::Slide slide(int size, std::size_t axis) const {
    const int window = size_[axis];
    const int stride = stride_[axis];
    if (padding_ == "valid") return {size, window, stride, 0, (size - window) / stride + 1};
    const int steps = (size + stride - 1) / stride;
    return {size, window, stride, std::max(0, (steps - 1) * stride + window - size) / 2, steps};
  }

  std::vector<int> size_;
  std::vector<int> stride_;
  std::string padding_ = "valid";
};

template <bool maximum>
class Pool final : public DeviceLayer {
 public:
  explicit Pool(Section& section) : sliding_(section, "pool_size", 2, true) {}

  Shape declare(Declaration& declaration) const override {
    Shape shape = sliding_.declare(declaration, channels_of(declaration.inputs[0]));
    if (maximum) declaration.kept_per_row = element_count(shape);
    return shape;
  }

  void forward(const Pass& pass) const override {
    const ops::Windows windows = sliding_.over(pass.shapes[0]);
    const int line = pass.output.cols / windows.down.steps;
    const Target out{pass.output.with_cols(line)};
    const Matrix in = pass.inputs[0].with_cols(channels_of(pass.shapes[0]));
    if (maximum) return pass.device.run(ops::MaxPool{out, in, pass.kept.with_cols(line), windows});
    pass.device.run(ops::AveragePool{out, in, windows});
  }

  void backward(const Pass& pass) const override {
    const ops::Windows windows = sliding_.over(pass.shapes[0]);
    const int channels = channels_of(pass.shapes[0]);
    pass.device.run(
        ops::PoolGradient{pass.input_gradients[0].with_cols(windows.across.size * channels),
                          pass.output_gradient.with_cols(channels),
                          maximum ? pass.kept.with_cols(channels) : Matrix(), windows});
  }

  std::string summary() const override {
    return (maximum ? "max_pool " : "average_pool ") + sliding_.summary();
  }

  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    return graph.flatten(sliding_.to_onnx(graph, from, maximum ? "MaxPool" : "AveragePool", {}));
  }

  const Sliding& sliding() const { return sliding_; }

 private:
  Sliding sliding_;
};

class Conv2d final : public DeviceLayer {
 public:
  explicit Conv2d(Section& section) : sliding_(section, "kernel_size", 3, false) {
    section.require("filters", filters_, "The channels of its output.", {1, 1 << 16});
    affine_.read(section);
  }

  Shape declare(Declaration& declaration) const override {
    Shape shape = sliding_.declare(declaration, filters_);
    const auto [down, across] = sliding_.over(declaration.inputs[0]);
    affine_.declare(declaration,
                    {down.window, across.window, channels_of(declaration.inputs[0]), filters_});
    const std::size_t patches = shape[0] * shape[1] * declaration.variables[0].size() / filters_;
    declaration.require(patches < (1U << 30U), "has over 2^30 values in one image's patches");
    if (sliding_.has_unit_strides()) require_small_padding(declaration);
    declaration.workspace = std::max(patches, cached_floats);
    declaration.gpu_workspace_per_row = patches;
    declaration.multiply_adds = static_cast<double>(patches) * filters_;
    return shape;
  }

  void forward(const Pass& pass) const override {
    if (Convolver* direct = convolver_of(pass.device)) return direct->forward(convolution(pass));
    each_group(pass, [&](int first, int count, const Matrix& patches) {
      unfold(pass, first, count, patches);
      affine_.forward(pass, patches, pass.output.row_range(first, count).with_cols(filters_));
    });
  }

  void backward(const Pass& pass) const override {
    const Target& kernel = pass.variable_gradients[0];
    const Target& dx = pass.input_gradients[0];
    const Target bias = affine_.has_bias ? pass.variable_gradients[1] : Target();
    if (Convolver* direct = convolver_of(pass.device))
      return direct->backward(convolution(pass), {pass.output_gradient, dx, kernel, bias});
    affine_.backward_to_product(pass, pass.output.with_cols(filters_),
                                pass.output_gradient.with_cols(filters_));
    each_group(pass, [&](int first, int count, const Matrix& patches) {
      const Matrix dy = pass.output_gradient.row_range(first, count).with_cols(filters_);
      if (is_wanted(kernel)) {
        unfold(pass, first, count, patches);
        pass.device.multiply({patches, dy, {kernel.matrix, kernel.accumulate || first > 0}, true});
      }
      if (!is_wanted(dx)) return;
      pass.device.multiply({dy, pass.variables[0], {patches}, false, true});
      const Target images{dx.matrix.row_range(first, count), dx.accumulate};
      pass.device.run(ops::PatchesGradient{images.with_cols(channels_of(pass.shapes[0])), patches,
                                           sliding_.over(pass.shapes[0])});
    });
  }

  std::shared_ptr<const Layer> fused_with(const Layer& next, Device& device) const override {
    const auto* pool = dynamic_cast<const Pool<true>*>(&next);
    if (pool == nullptr || convolver_of(device) == nullptr) return nullptr;
    const auto fused = std::make_shared<Conv2d>(*this);
    fused->pool_ = pool->sliding();
    return fused;
  }

  std::string summary() const override {
    return fmt::format("conv2d {}, {}{}", filters_, sliding_.summary(), affine_.summary());
  }

  std::string to_onnx(OnnxGraph& graph, const OnnxInputs& from) const override {
    const std::string kernel =
        graph.op("Transpose", {from.variables[0]}, {{"perm", Shape{3, 2, 0, 1}}});
    return graph.flatten(
        affine_.finish_onnx(graph, from, sliding_.to_onnx(graph, from, "Conv", {kernel})));
  }

 private:
  static constexpr std::size_t cached_floats = std::size_t{128} * 1024;

  /// The CPU pads small images in groups. A window far larger than they are makes a group huge.
  void require_small_padding(const Declaration& declaration) const {
    constexpr std::int64_t pixels_per_group = 512;
    constexpr std::size_t max_group_floats = std::size_t{1} << 26U;
    const auto [down, across] = sliding_.over(declaration.inputs[0]);
    const std::int64_t images = pixels_per_group / (std::int64_t{down.size} * across.size);
    const Shape group{images, down.size + down.window - 1, across.size + across.window - 1,
                      std::max(channels_of(declaration.inputs[0]), filters_)};
    declaration.require(element_count(group) <= max_group_floats,
                        "is too large for such small images; lower `kernel_size` or the channels");
  }

  Convolver* convolver_of(Device& device) const {
    return sliding_.has_unit_strides() ? device.convolver() : nullptr;
  }

  Convolution convolution(const Pass& pass) const {
    const ops::Windows windows = sliding_.over(pass.shapes[0]);
    const auto pool =
        pool_ ? std::optional(pool_->over(windows.down.steps, windows.across.steps)) : std::nullopt;
    return {windows,
            pass.inputs[0],
            pass.variables[0],
            affine_.has_bias ? pass.variables[1].data : nullptr,
            affine_.activation,
            pass.output,
            pool,
            pass.kept};
  }

  /// A CPU unfolds a few images at a time, so that their patches never leave its cache.
  template <class Visit>
  void each_group(const Pass& pass, Visit visit) const {
    const int pixels = pass.output.cols / filters_;
    const int depth = pass.variables[0].rows;
    const int group = pass.device.is_host()
                          ? std::max(1, static_cast<int>(cached_floats) / (pixels * depth))
                          : pass.rows();
    for (int first = 0; first < pass.rows(); first += group) {
      const int count = std::min(group, pass.rows() - first);
      visit(first, count, Matrix::packed(pass.workspace, count * pixels, depth));
    }
  }

  void unfold(const Pass& pass, int first, int count, const Matrix& patches) const {
    const Matrix images = pass.inputs[0].row_range(first, count);
    pass.device.run(ops::Patches{
        {patches}, images.with_cols(channels_of(pass.shapes[0])), sliding_.over(pass.shapes[0])});
  }

  Sliding sliding_;
  int filters_ = 1;
  Affine affine_;
  std::optional<Sliding> pool_;  // If it is fused with one.
};

}  // namespace

void add_image_layers(Registry& registry) {
  registry.layers.add<Conv2d>("conv2d");
  registry.layers.add<Pool<true>>("max_pool");
  registry.layers.add<Pool<false>>("average_pool");
}

}  // namespace troupe
