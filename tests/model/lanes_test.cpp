#include "model/workspace.hpp"
#include "tests/support/records.hpp"

namespace troupe::test {
namespace {

const std::string numbered_job = R"(
data: {train: "part*", label: y}
features: [{type: numeric, column: n, normalize: none}]
model: {head: {type: regressor, normalize: none}}
train: {epochs: 2}
)";

constexpr const char* streamed = "data.in_memory=false";

/// The notes look like rows, to mislead whoever starts reading in the middle of the file.
std::string numbered_rows(int first, int end, std::size_t note_bytes) {
  const std::string note = "\"" + std::string(note_bytes, 'x') + "\n7,\"\"quoted\"\",1\n\"";
  std::string text = "n,note,y\n";
  for (int n = first; n < end; ++n)
    text += fmt::format("{},{},1\n", n, n % 3 == 0 ? note : "plain");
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
  Random random(2);
  for (const char* order : {"data.order=spread", "data.order=blocks"}) {
    Workspace workspace(folder.job(numbered_job, {streamed, order}), disk(), ignore);
    for (int round = 0; round < 3; ++round) check_coverage(workspace, 38'000, random, 2);
  }
}

TEST_CASE("streamed rows that are sorted come mixed, from files of any kind") {
  constexpr int rows = 40'000;
  const auto as_records = [](int first, int end) {
    std::string bytes;
    for (std::int64_t n = first; n < end; ++n) {
      bytes += tfrecord({{"n", n}, {"y", 1.0F}, {"note", std::string(700, 'x')}});
    }
    return bytes;
  };
  const auto as_text = [](int first, int end) { return numbered_rows(first, end, 2000); };
  const auto as_gzip = [&](int first, int end) { return gzip(as_text(first, end)); };
  using Writer = std::function<std::string(int, int)>;
  for (const Writer& write : std::vector<Writer>{as_text, as_gzip, as_records}) {
    for (const int files : {1, 8}) {
      const Folder folder;
      for (int i = 0; i < files; ++i) {
        folder.write(fmt::format("part{}", i), write(i * rows / files, (i + 1) * rows / files));
      }
      Workspace workspace(folder.job(numbered_job, {streamed, "train.batch_size=1000"}), disk(),
                          ignore);
      Lane lane;
      LaneReader reader(workspace.training_data(), workspace.batching(), lane, 1);
      const auto is_early = [](const RowRef& row) {
        return row.examples->numeric[row.index] < rows / 2.0;
      };
      std::ptrdiff_t worst = 0;
      for (Batch batch; reader.next(lane, batch) && batch.rows.size() == 1000;) {
        worst = std::max(worst, std::abs(std::ranges::count_if(batch.rows, is_early) - 500));
      }
      CHECK(lane.examples >= rows);
      CHECK(worst < 100);
    }
  }
}

TEST_CASE("the held-out rows are the share that was asked for, and are never trained on") {
  const Folder folder;
  folder.write("part", numbered_rows(0, 5000, 1));
  for (const char* place : {"data.in_memory=true", streamed}) {
    Workspace workspace(folder.job(numbered_job, {place, "data.validation_share=0.2"}), disk(),
                        ignore);
    const TrainingData& data = workspace.training_data();
    std::vector<int> uses(5000);
    int held_out = 0;
    data.each_held_out_part([&](const Examples& part) {
      for (const float n : part.numeric) uses.at(static_cast<int>(n)) += 2;
      held_out += static_cast<int>(part.rows);
      return true;
    });
    Lane lane;
    LaneReader reader(data, workspace.batching(), lane, 1);
    for (Batch batch; reader.next(lane, batch);) {
      for (const RowRef& row : batch.rows)
        ++uses.at(static_cast<int>(row.examples->numeric[row.index]));
    }
    CHECK(std::ranges::count(uses, 2) == 5000);
    CHECK(std::abs(held_out - 1000) < 100);
  }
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
