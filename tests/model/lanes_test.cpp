#include "model/workspace.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {
namespace {

const std::string numbered_job = R"(
data: {train: "part*", label: n}
features: [{type: numeric, column: n, normalize: none}]
model: {head: {type: regressor, normalize: none}}
train: {epochs: 2}
)";

/// The notes look like rows, to mislead whoever starts reading in the middle of the file.
std::string numbered_rows(int first, int end, std::size_t note_bytes) {
  const std::string note = "\"" + std::string(note_bytes, 'x') + "\n7,\"\"quoted\"\"\n\"";
  std::string text = "n,note\n";
  for (int n = first; n < end; ++n) text += fmt::format("{},{}\n", n, n % 3 == 0 ? note : "plain");
  return text;
}

/// Reads all lanes to their ends. Now and then it resumes one with a new reader, or splits them.
void check_coverage(Workspace& workspace, int rows, Random& random, int resumptions) {
  const TrainingData& data = workspace.training_data();
  Batching batching = workspace.batching();
  batching.batch_size = draw(random, 1, rows / 4);
  const int batches = 2 * rows / static_cast<int>(batching.batch_size);
  auto lanes = make_lanes(draw(random, 1, 4), data.is_resident());
  std::vector<int> uses(rows);
  Batch batch;
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    std::optional<LaneReader> reader(std::in_place, data, batching, lanes[i], draw(random, 1, 3));
    while (reader->next(lanes[i], batch)) {
      for (const RowRef& row : batch.rows)
        ++uses.at(static_cast<int>(row.examples->numeric[row.index]));
      if (draw(random, 0, batches) >= resumptions) continue;
      std::vector rest{lanes[i]};
      split_lanes(rest, lanes.size() < 6 ? 2 : 1);
      lanes[i] = rest.front();
      lanes.insert(lanes.end(), rest.begin() + 1, rest.end());
      reader.emplace(data, batching, lanes[i], draw(random, 1, 3));
    }
  }
  CHECK(std::ranges::count(uses, 2) == rows);
}

}  // namespace

TEST_CASE("lanes cover each resident row once per epoch, however they are resumed and split") {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    const Folder folder;
    const int rows = draw(random, 4, 500);
    folder.write("part", numbered_rows(0, rows, 1));
    Workspace workspace(folder.job(numbered_job), disk(), ignore);
    check_coverage(workspace, rows, random, 10);
  }
}

TEST_CASE("so do the lanes of streamed files, plain, gzip and empty") {
  const Folder folder;
  folder.write("part1", numbered_rows(0, 20'000, 3000));
  folder.write("part2.gz", gzip(numbered_rows(20'000, 24'000, 1000)));
  folder.write("part3", "");
  folder.write("part4", numbered_rows(24'000, 38'000, 3000));
  Workspace workspace(folder.job(numbered_job), disk(), ignore);
  REQUIRE(!workspace.training_data().is_resident());
  Random random(2);
  for (int round = 0; round < 4; ++round) check_coverage(workspace, 38'000, random, 2);
}

TEST_CASE("rows come in file order, or shuffled anew in each epoch") {
  const Folder folder;
  folder.write("part", numbered_rows(0, 100, 1));
  for (const bool shuffled : {false, true}) {
    Workspace workspace(folder.job(numbered_job, {fmt::format("data.shuffle={}", shuffled)}),
                        disk(), ignore);
    Lane lane;
    LaneReader reader(workspace.training_data(), workspace.batching(), lane, 1);
    std::vector<std::vector<std::size_t>> epochs;
    for (Batch batch; reader.next(lane, batch);)
      std::ranges::transform(batch.rows, std::back_inserter(epochs.emplace_back()), &RowRef::index);
    REQUIRE(epochs.size() == 2);
    CHECK(std::ranges::is_sorted(epochs[0]) != shuffled);
    CHECK((epochs[0] == epochs[1]) != shuffled);
  }
}

}  // namespace troupe::test
