#include "model/variables/optimizer.hpp"
#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {

TEST_CASE("an unknown key is named with its line and the nearest known key") {
  const Folder folder;
  CHECK_HAS(error_of([&] {
              folder.job("data: {train: a.csv, label: y}\nmodel: {}\ntrain:\n  bach_size: 3");
            }),
            "job.yaml:4: unknown key `train.bach_size`; the nearest known key is `batch_size`");
}

TEST_CASE("a wrong job says what is wrong") {
  const Folder folder;
  folder.write("shop.csv", shop_table(50));
  for (const auto& [change, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"train.batch_size=0", "a whole number from 1"},
           {"train.batch_size=1.5", "a whole number"},
           {"train.mode=synch", "did you mean `sync`"},
           {"train.replicas=2", "needs `mode: sync`"},
           {"optimizer.learning_rate=nan", "above 0"},
           {"data.train=gs://bucket/shop.csv", "Mount the bucket"},
           {"model_dir=s3://bucket/run", "Mount the bucket"},
           {"data.train=/no/such/*.csv", "no data file matches"},
           {"data.label=why", "there is no column \"why\""},
           {"features.7.type=numeric", "not a position in a list of 2"},
           {"features.1={type: hashed, column: shop}", "`growing: true` is needed"},
           {"features.1={type: bucketized, column: x0, boundaries: [1, 1]}", "must rise"},
           {"model.layers.0.device=/job:ps/task:0", "runs no layers"},
           {"model.layers.0.device=/cpu:0/gpu:0", "names two devices"},
           {"model.layers.3.inputs=[first, secnd]", "the nearest is `second`"},
           {"model.layers.2.units=5", "needs `inputs` of one size"},
           {"model.layers.2.name=first", "has a name that is taken"},
           {"model.layers.2={type: max_pool, name: second}", "needs images"},
           {"model.head.inputs=first", "feeds nothing"},
           {"model.frozen=thrid", "matches no variable"},
           {"model.layers=[{type: dense, units: 1e5}, {type: dense, units: 1e5}]",
            "over 2^31 weights"},
           {"evaluation.exporters=[{type: latest, name: ../up}]", "only letters"}}) {
    const std::string error = error_of([&, &asked = change] {
      Workspace(folder.job(two_task_job, {asked}), disk(), ignore).model();
    });
    CHECK_HAS(error, complaint);
  }
}

TEST_CASE("a job that unfolds without end is refused") {
  std::string yaml = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    yaml += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  CHECK_HAS(error_of([&] { Folder().job(yaml); }), "over 1000000 values");
}

TEST_CASE("a job's fingerprint follows its content, not its spelling or its model_dir") {
  const Folder folder;
  const auto of = [&](const std::string& yaml, const std::vector<std::string>& changes = {}) {
    return folder.job(yaml, changes).fingerprint;
  };
  const std::string job = "data: {train: a.csv, label: y}\nmodel: {}";
  CHECK(of(job) == of("model: {}\ndata:\n  label: 'y'\n  train: a.csv", {"model_dir=other"}));
  CHECK(of(job) != of(job, {"seed=2"}));
}

TEST_CASE("schedules give their rates") {
  const auto rate = [](const std::string& schedule, std::uint64_t step) {
    const Job job =
        Folder().job(dense_job, {"optimizer={learning_rate: 2, schedule: " + schedule + "}"});
    return doctest::Approx(job.optimizers.layers->step(step).rate).epsilon(1e-6);
  };
  CHECK(rate("{warmup_steps: 4}", 0) == 0.5);
  CHECK(rate("{warmup_steps: 4}", 4) == 2);
  CHECK(rate("{type: step, boundaries: [10, 20]}", 9) == 2);
  CHECK(rate("{type: step, boundaries: [10, 20]}", 20) == 0.02);
  CHECK(rate("{type: exponential, steps: 10, factor: 0.25}", 5) == 1);
  CHECK(rate("{type: exponential, steps: 10, factor: 0.25, staircase: true}", 19) == 0.5);
  CHECK(rate("{type: cosine, steps: 30, warmup_steps: 5}", 15) == 1.5);
  CHECK(rate("{type: cosine, steps: 30, factor: 0.1}", 99) == 0.2);
}

}  // namespace troupe::test
