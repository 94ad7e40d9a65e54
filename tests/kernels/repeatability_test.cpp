// A sync job's weights must not depend on the numbers of threads and ps.
#include "kernels/cpu/cpu_device.hpp"
#include "kernels/cpu/cpu_kernels.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {

TEST_CASE("an update gives the same bits wherever its variable is cut") {
  constexpr int count = 157;
  Random random(1);
  const auto gradient = random_floats(random, count);
  const auto start = random_floats(random, count);
  const std::array parts{ScaledGradient{gradient.data(), 0.3F}, ScaledGradient{start.data(), 0.7F}};
  for (const CpuKernels* kernels : supported_cpu_kernels()) {
    for (int kind = 0; kind <= static_cast<int>(UpdateKind::moving_average); ++kind) {
      const UpdateRule rule{static_cast<UpdateKind>(kind), 0.1F, 0.9F, 0.99F, 1e-7F};
      const auto cut_at = [&](int cut) {
        std::vector<float> state(std::size_t{4} * count, 0.1F);
        const DenseUpdate update{parts, start.data(), state.data(), &state[count], count};
        REQUIRE(kernels->update_dense(rule, update, 0, cut));
        REQUIRE(kernels->update_dense(rule, update, cut, count));
        return state;
      };
      CHECK(cut_at(draw(random, 1, count - 1)) == cut_at(count));
    }
  }
}

TEST_CASE("an update reports a gradient that is not finite, at any position") {
  for (const CpuKernels* kernels : supported_cpu_kernels()) {
    for (int position = 0; position < 37; ++position) {
      std::vector<float> gradient(37);
      std::vector<float> weights(37);
      gradient[position] = position % 2 == 0 ? NAN : INFINITY;
      const ScaledGradient part{gradient.data(), 1};
      CHECK(!kernels->update_dense({.rate = 0.1F, .clip = 1},
                                   {{&part, 1}, weights.data(), weights.data(), nullptr, 0}, 0,
                                   37));
    }
  }
}

TEST_CASE("a product gives the same bits on any number of threads") {
  Random random(2);
  for (int round = 0; round < 20; ++round) {
    const int size = draw(random, 1, 300);
    const int depth = draw(random, 1, 700);
    auto a = random_floats(random, std::size_t{1} * size * depth);
    auto b = random_floats(random, a.size());
    const bool transposed = round % 2 == 0;
    const auto on = [&](int threads) {
      ThreadTeam team(threads);
      std::vector<float> out(std::size_t{1} * size * size);
      make_cpu_device(team)->multiply(
          {Matrix::packed(a.data(), transposed ? depth : size, transposed ? size : depth),
           Matrix::packed(b.data(), depth, size),
           {Matrix::packed(out.data(), size, size)},
           transposed});
      return out;
    };
    CHECK(on(draw(random, 2, 5)) == on(1));
  }
}

TEST_CASE("random values have their distribution, and the same bits from any start and processor") {
  constexpr std::size_t count = 100'000;
  for (const bool normal : {false, true}) {
    std::vector<float> all(count);
    supported_cpu_kernels().front()->fill_random(7, 0, normal, 2, all);
    double squares = 0;
    for (const float value : all) squares += double{value} * value;
    // A normal that is cut at two sigmas keeps 0.774 of its variance.
    CHECK(squares / count == doctest::Approx(4 * (normal ? 0.774 : 1.0 / 3)).epsilon(0.01));
    CHECK(std::ranges::max(all) <= (normal ? 4 : 2));
    std::vector<float> some(101);
    best_cpu_kernels().fill_random(7, 33, normal, 2, some);
    CHECK(distance(some, std::span(all).subspan(33, 101)) == 0);
  }
}

}  // namespace troupe::test
