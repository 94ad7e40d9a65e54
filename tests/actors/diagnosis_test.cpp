#include "actors/sim/diagnosis.hpp"

#include "actors/sim/simulation.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

/// A batch takes about 10 ms of compute, and little of anything else.
struct Starved {
  Starved() {
    folder.write("shop.csv", shop_table(300));
    options.costs.seconds_per[Effort::flops] = 1e-8;
  }

  Diagnosis diagnose(double slowness = 1) {
    Simulation simulation(workspace.job(), options);
    simulation.slow_down({"worker", 1}, slowness);
    status = simulation.run().status;
    return Diagnosis::of(status).value();
  }

  Folder folder;
  Workspace workspace{folder.job(dense_job, {"train.max_steps=1200"}), disk(), ignore};
  SimulationOptions options{{4, 1}};
  JobStatus status;
};

using Bottleneck = Diagnosis::Bottleneck;

}  // namespace

TEST_CASE_FIXTURE(Starved, "a run with enough of everything is bound by compute") {
  CHECK(diagnose().bottleneck == Bottleneck::compute);
}

TEST_CASE_FIXTURE(Starved, "a run starved of input is told so") {
  options.costs.seconds_per[Effort::input_rows] = 2e-3;
  CHECK(diagnose().bottleneck == Bottleneck::input);
}

TEST_CASE_FIXTURE(Starved, "a slow worker is named") {
  const Diagnosis diagnosis = diagnose(4);
  CHECK_HAS(diagnosis.finding, "one slow worker: worker 1");
  CHECK(forecast(workspace, diagnosis.remedied) / forecast(workspace, diagnosis.as_run) ==
        doctest::Approx(4 / 3.25).epsilon(0.03));
}

TEST_CASE_FIXTURE(Starved, "a run starved of ps is told so, and what more of them would give") {
  options.costs.seconds_per[Effort::updated_floats] = 2e-6;
  const Diagnosis diagnosis = diagnose();
  REQUIRE(diagnosis.bottleneck == Bottleneck::ps);
  CHECK_HAS(diagnosis.describe(workspace), "Use 2 ps");
  options.cluster.ps = 2;
  diagnose();
  CHECK(forecast(workspace, diagnosis.remedied) ==
        doctest::Approx(status.examples_per_sec).epsilon(0.1));
}

}  // namespace troupe::test
