#include <cmath>

#include "tests/conformance/conformance.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {
namespace {

/// A random matrix within a wider one, on the host and on a device.
struct Operand {
  Operand(Device& device, Random& random, int rows, int cols) {
    const int margin = draw(random, 0, 1) * draw(random, 1, 5);
    values = random_floats(random, std::size_t{1} * rows * (cols + margin));
    memory = device.allocate(values.size() * sizeof(float));
    device.upload(memory.data(), values.data(), memory.bytes());
    on_host = Matrix::packed(values.data(), rows, cols + margin).col_range(margin, cols);
    on_device = Matrix::packed(memory.floats(), rows, cols + margin).col_range(margin, cols);
  }

  std::vector<float> fetch(Device& device) const {
    std::vector<float> now(values.size());
    device.download(now.data(), memory.data(), memory.bytes());
    device.wait();
    return now;
  }

  std::vector<float> values;
  Buffer memory;
  Matrix on_host;
  Matrix on_device;
};

double activated(Activation kind, double x) {
  if (kind == Activation::relu) return std::max(x, 0.0);
  if (kind == Activation::sigmoid) return 1 / (1 + std::exp(-x));
  return kind == Activation::tanh ? std::tanh(x) : x;
}

void check_product(Device& device, Random& random, double tolerance) {
  const auto size = [&] { return draw(random, 1, std::array{3, 20, 70, 140}[random() % 4]); };
  const int rows = size();
  const int cols = random() % 4 == 0 ? 16 * draw(random, 1, 5) : size();
  const int depth = random() % 10 == 0 ? draw(random, 500, 1100) : size();
  Product product{.transpose_a = random() % 2 == 0, .transpose_b = random() % 2 == 0};
  const Operand a(device, random, product.transpose_a ? depth : rows,
                  product.transpose_a ? rows : depth);
  const Operand b(device, random, product.transpose_b ? cols : depth,
                  product.transpose_b ? depth : cols);
  const Operand bias(device, random, 1, cols);
  const Operand out(device, random, rows, cols);
  product.a = a.on_device;
  product.b = b.on_device;
  product.out = {out.on_device, random() % 3 == 0};
  if (!product.out.accumulate) {
    product.bias = random() % 2 == 0 ? bias.on_device.data : nullptr;
    product.activation = std::array{Activation::none, Activation::relu, Activation::sigmoid,
                                    Activation::tanh}[random() % 4];
  }
  device.multiply(product);
  const auto got = out.fetch(device);
  for (int r = 0; r < rows; ++r) {
    for (int c = 0; c < cols; ++c) {
      double sum = product.out.accumulate    ? out.on_host(r, c)
                   : product.bias != nullptr ? bias.on_host(0, c)
                                             : 0;
      for (int k = 0; k < depth; ++k) {
        sum += double{product.transpose_a ? a.on_host(k, r) : a.on_host(r, k)} *
               (product.transpose_b ? b.on_host(c, k) : b.on_host(k, c));
      }
      out.on_host(r, c) = static_cast<float>(activated(product.activation, sum));
    }
  }
  INFO(rows, " x ", depth, " x ", cols);
  CHECK(distance(got, out.values) < tolerance * (depth + 10));
}

void check_sum(Device& device, Random& random) {
  const int rows = draw(random, 1, random() % 4 == 0 ? 5000 : 40);
  const Operand in(device, random, rows, draw(random, 1, 90));
  const Operand out(device, random, 1, in.on_host.cols);
  const bool accumulate = random() % 2 == 0;
  device.sum_rows(in.on_device, {out.on_device, accumulate});
  const auto got = out.fetch(device);
  for (int c = 0; c < in.on_host.cols; ++c) {
    double sum = accumulate ? out.on_host(0, c) : 0;
    for (int r = 0; r < rows; ++r) sum += in.on_host(r, c);
    out.on_host(0, c) = static_cast<float>(sum);
  }
  CHECK(distance(got, out.values) < 2e-7 * (rows + 10));
}

}  // namespace

void check_products(Device& device, double tolerance) {
  Random random(7);
  for (int i = 0; i < 150; ++i) check_product(device, random, tolerance);
  for (int i = 0; i < 30; ++i) check_sum(device, random);
}

}  // namespace troupe::test
