#include "kernels/cuda/blas_arguments.hpp"

#include "tests/support/support.hpp"

namespace troupe::test {

TEST_CASE("the arguments for cuBLAS, read column-major as it reads them, give the product") {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    const int rows = draw(random, 1, 6);
    const int cols = draw(random, 1, 6);
    const int depth = draw(random, 1, 6);
    auto memory = random_floats(random, 300);
    const auto matrix = [&](int first, int height, int width, bool transposed) {
      return Matrix::packed(&memory[first], transposed ? width : height, 9)
          .col_range(1, transposed ? height : width);
    };
    Product product{.transpose_a = round % 2 == 0, .transpose_b = round % 4 < 2};
    product.a = matrix(0, rows, depth, product.transpose_a);
    product.b = matrix(100, depth, cols, product.transpose_b);
    product.out = {matrix(200, rows, cols, false)};

    const BlasArguments call = blas_arguments(product);
    const auto at = [](const float* data, const BlasLayout& layout, int row, int col) {
      if (layout.transposed) std::swap(row, col);
      REQUIRE((row < layout.rows && col < layout.cols));
      return data[col * layout.leading + row];
    };
    REQUIRE((call.shape.c.rows == cols && call.shape.c.cols == rows && call.shape.c.leading == 9));
    CHECK(reinterpret_cast<std::uintptr_t>(call.a) % call.shape.a.alignment == 0);
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < cols; ++c) {
        double got = 0;
        double wanted = 0;
        for (int k = 0; k < depth; ++k) {
          got += at(call.a, call.shape.a, c, k) * at(call.b, call.shape.b, k, r);
          wanted += (product.transpose_a ? product.a(k, r) : product.a(r, k)) *
                    (product.transpose_b ? product.b(c, k) : product.b(k, c));
        }
        CHECK(got == wanted);
      }
    }
  }
}

}  // namespace troupe::test
