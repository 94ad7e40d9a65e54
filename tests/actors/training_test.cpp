// Undisturbed jobs, on real threads.
#include "tests/support/training.hpp"

#include "actors/chief/job_status.hpp"
#include "model/checkpoint/checkpoint.hpp"
#include "tests/support/counting.hpp"

namespace troupe::test {
namespace {

struct Shop {
  Shop() { folder.write("shop.csv", shop_table(300)); }

  /// Each has a model_dir of its own.
  Job job(const std::string& yaml, std::vector<std::string> changes) {
    changes.insert(changes.begin(),
                   {"train.max_steps=25", "model_dir=" + folder / std::to_string(++jobs)});
    return folder.job(yaml, changes);
  }

  Folder folder;
  int jobs = 0;
};

JobStatus status_of(const Job& job) { return JobStatus::read(disk(), job.model_dir).value(); }

}  // namespace

TEST_CASE("10,007 rows, 3 trainers and 2 epochs use each row exactly twice") {
  for (const auto& [mode, steps] : {std::pair("async", 2 * 626), {"sync", 2 * 209}}) {
    const Folder folder;
    const Job job = folder.job(counting_job(folder, 10'007), {std::string("train.mode=") + mode});
    CHECK(counts_are(train(job, {3, 2}), 2, steps));
    CHECK(status_of(job).examples == 2 * 10'007);
  }
}

TEST_CASE("async training ends at exactly max_steps, with every update saved") {
  const Folder folder;
  const Job job =
      folder.job(counting_job(folder, 3000), {"train.max_steps=101", "checkpoint.every_steps=30"});
  CHECK(train(job, {4, 2}).at("logits/bias") == std::vector{101.0F});
  CHECK(CheckpointStore(disk(), job.model_dir).steps() ==
        std::vector<std::uint64_t>{30, 60, 90, 101});
}

TEST_CASE_FIXTURE(Shop, "sync weights do not depend on the numbers of workers, ps or threads") {
  for (const std::string& yaml : {dense_job, embedding_job, two_task_job}) {
    const std::vector<std::string> sync{"train.mode=sync", "train.replicas=3", "train.clip_norm=1"};
    const Variables wanted = train(job(yaml, sync), {2, 0});
    for (const std::size_t workers : {1, 2, 5}) {
      for (const std::size_t ps : {1, 3}) {
        INFO(yaml, workers, " workers, ", ps, " ps");
        CHECK(train(job(yaml, sync), {workers, ps}, {.threads = static_cast<int>(ps)}) == wanted);
      }
    }
  }
}

TEST_CASE_FIXTURE(Shop, "a sync step is one trainer's step on a batch so many times as large") {
  const Variables apart = train(
      job(embedding_job, {"train.mode=sync", "optimizer={type: sgd, scale_with_replicas: true}"}),
      {3, 2});
  const Variables together = train(
      job(embedding_job, {"train.batch_size=48", "optimizer={type: sgd, learning_rate: 0.03}"}));
  CHECK(distance(apart, together) < 1e-5);
}

TEST_CASE_FIXTURE(Shop, "placed and unplaced runs agree, with and without micro-batches") {
  const auto placed = [&](const std::array<std::string, 3>& devices, int micro_batches,
                          std::size_t workers) {
    return train(
        job(two_task_job, {"model.layers.2.device=" + devices[0],
                           "model.layers.3.device=" + devices[1], "model.head.device=" + devices[2],
                           fmt::format("train.micro_batches={}", micro_batches)}),
        {workers, 2});
  };
  const Variables unplaced = placed({"", "", ""}, 1, 1);
  for (const int micro_batches : {1, 3, 16}) {
    CHECK(distance(placed({"/cpu:1", "/cpu:2", "/cpu:0"}, micro_batches, 1), unplaced) < 1e-5);
    CHECK(distance(placed({"/gpu:1", "/gpu:1", "/gpu:2"}, micro_batches, 1), unplaced) < 1e-5);
    CHECK(distance(placed({"/task:1", "/task:2", "/task:1"}, micro_batches, 3), unplaced) < 1e-5);
  }
}

TEST_CASE_FIXTURE(Shop, "a checkpoint goes on under any other placement") {
  const Job placed = job(two_task_job, {"train.max_steps=10"});
  train(placed, {2, 1});
  const Job unplaced = job(two_task_job, {"model.layers.2.device=", "model.layers.3.device=",
                                          "model.head.device=", "model_dir=" + placed.model_dir});
  CHECK(distance(train(unplaced), train(job(two_task_job, {}), {2, 1})) < 1e-5);
}

TEST_CASE_FIXTURE(Shop, "weight decay shrinks each weight by its share of the rate") {
  const auto kernel = [&](const std::string& optimizer) {
    return train(job(dense_job, {"optimizer=" + optimizer})).at("dnn/logits/kernel");
  };
  auto wanted = kernel("{type: sgd, clip_value: 1e-20}");
  for (float& weight : wanted) weight *= std::pow(0.98F, 25.0F);
  CHECK(distance(kernel("{type: sgd, clip_value: 1e-20, weight_decay: 2}"), wanted) < 1e-6);
}

TEST_CASE_FIXTURE(Shop, "bf16 on the wire halves the traffic, and changes the weights little") {
  const Job exact = job(dense_job, {"optimizer.type=adagrad"});
  const Job halved = job(dense_job, {"optimizer.type=adagrad", "train.bf16_on_wire=true"});
  CHECK(distance(train(exact), train(halved)) < 0.01);
  CHECK(status_of(halved).ps[0].bytes_moved < 0.6 * status_of(exact).ps[0].bytes_moved);
}

TEST_CASE_FIXTURE(Shop, "no gradient is staler than max_staleness") {
  const Job bounded = job(dense_job, {"train.max_staleness=0", "train.max_steps=200"});
  train(bounded, {4, 1});
  CHECK(status_of(bounded).ps[0].staleness == 0);
  CHECK(status_of(bounded).step == 200);
}

TEST_CASE_FIXTURE(Shop, "a step's traffic does not depend on a table's size") {
  const auto traffic = [&](int rows) {
    const Job sized = job(
        dense_job,
        {fmt::format("features=[{{type: hashed, column: shop, buckets: {}, embedding: 16}}]", rows),
         "model.hidden_units=2"});
    REQUIRE(run(sized).exit_code == 0);
    return static_cast<double>(status_of(sized).ps[0].bytes_moved);
  };
  CHECK(traffic(10'000) == doctest::Approx(traffic(10'000'000)).epsilon(0.01));
}

TEST_CASE_FIXTURE(Shop, "a loss that is not finite stops the job, and reaches no checkpoint") {
  const Job wild = job(dense_job, {"data.label=z", "optimizer={type: sgd, learning_rate: 30}",
                                   "checkpoint.every_steps=1"});
  const Run result = run(wild, {2, 2});
  CHECK(result.exit_code == 1);
  CHECK_HAS(result.log, "is not finite at step");
  for (const auto& [name, values] : variables_of(wild))
    CHECK(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }));
}

TEST_CASE("four ps each hold and move within a tenth of the mean, though few ids are hot") {
  const Folder folder;
  Random random(1);
  std::string text = "user,item,y\n";
  // Ids follow Zipf's law, and are all multiples of the number of ps.
  const auto id = [&] { return 4 * static_cast<int>(std::pow(1e5, draw(random, 0, 9999) / 1e4)); };
  for (int row = 0; row < 20'000; ++row) text += fmt::format("{},{},{}\n", id(), id(), row % 2);
  folder.write("clicks.csv", text);
  const Job job = folder.job(R"(
data: {train: clicks.csv, label: y}
features: [{type: identity, column: [user, item], buckets: 400000, embedding: 32, wide: true}]
model: {hidden_units: [256, 64]}
train: {batch_size: 512, epochs: 1}
)");
  REQUIRE(run(job, {2, 4}).exit_code == 0);
  const auto servers = status_of(job).ps;
  for (const auto bytes : {&PsStatus::bytes_held, &PsStatus::bytes_moved}) {
    double mean = 0;
    for (const PsStatus& server : servers) mean += static_cast<double>(server.*bytes) / 4;
    for (const PsStatus& server : servers) CHECK(std::abs(server.*bytes - mean) < mean / 10);
  }
}

}  // namespace troupe::test
