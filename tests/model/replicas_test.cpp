#include "actors/worker/feeder.hpp"
#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {

TEST_CASE("replicas: lanes that are fed together get the batches that each would alone") {
  const Folder folder;
  folder.write("shop.csv", shop_table(200));
  Workspace workspace(folder.job(dense_job, {"train.mode=sync", "train.epochs=3"}), disk(), ignore);
  const TrainingData& data = workspace.training_data();
  const Batching batching = workspace.batching();
  ThreadTeam team(1);
  Random random(fuzz_seed());
  for (int round = 0; round < fuzz_rounds(20); ++round) {
    // A worker may have any of the lanes, in any order.
    std::vector<Lane> lanes = make_lanes(draw(random, 1, 30), true);
    std::vector<LaneState> dealt;
    for (std::uint32_t i = 0; i < lanes.size(); ++i) {
      if (i == 0 || draw(random, 0, 3) > 0) dealt.push_back({.number = i, .position = lanes[i]});
    }
    if (round % 2 == 1) std::ranges::shuffle(dealt, random);
    Feeder feeder(workspace.model(), data, batching, team);
    feeder.assign(dealt, 1);
    for (std::size_t i = 0; i < 45 * dealt.size(); ++i) {
      Work& work = *feeder.current();
      Lane& alone = lanes[work.lane];
      Batch expected;
      LaneReader(data, batching, alone, 1).next(alone, expected);
      REQUIRE((work.after == alone));
      const auto& rows = work.input.batch().rows;
      REQUIRE(std::ranges::equal(rows, expected.rows,
                                 [](const auto& a, const auto& b) { return a.index == b.index; }));
      feeder.pop();
    }
  }
}

TEST_CASE("replicas: 65,536 of them train as one does with all the rows in its batch") {
  const Folder folder;
  folder.write("shop.csv", shop_table(200));
  const auto trained = [&](const std::string& model_dir, const std::string& train_section) {
    return train(folder.job("data: {train: shop.csv, label: y}\nmodel: {hidden_units: [4]}",
                            {"model_dir=" + folder / model_dir, "train=" + train_section}));
  };
  CHECK(distance(trained("many", "{mode: sync, replicas: 65536, batch_size: 8, max_steps: 2}"),
                 trained("one", "{mode: sync, batch_size: 200, max_steps: 2}")) < 1e-5);
}

}  // namespace troupe::test
