// Checkpoints that earlier releases stored load, and train on as they did then.
#include <filesystem>

#include "tests/support/records.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

/// Over 32 MiB, with spellings that format 1 kept apart and later formats join.
std::string streamed_table() {
  const std::array flags{"TRUE", "true", "false", "None", "NA"};
  const std::string note(1000, 'x');
  return table("x,user_id,flag,town,day,note,y", 34'000, [&](int row) {
    const int x = row * 37 % 101;
    return fmt::format("{}.5,{}{},{},t{},2023-{:02}-{:02},{},{}", x, row * 7 % 13,
                       row % 4 == 0 ? ".0" : "", flags[row % 5], row % 70, row % 12 + 1,
                       row % 28 + 1, note, x > 50 - row % 5 * 5 ? "yes" : "fraud");
  });
}

struct Stored {
  explicit Stored(const std::string& name) {
    std::filesystem::copy(fixture(name), folder / "", std::filesystem::copy_options::recursive);
  }

  Job until(int step) const {
    return folder.job(folder.read("stored.yaml"), {fmt::format("train.max_steps={}", step)});
  }

  /// What the release that stored it exported at this step.
  Variables exported(int step) const {
    const std::string path = folder / fmt::format("step-{}.safetensors", step);
    return variables_of(folder.job(folder.read("stored.yaml"),
                                   {"model_dir=" + (folder / "none"), "warm_start.from=" + path}));
  }

  Folder folder;
};

}  // namespace

TEST_CASE("format 1 with listed features loads and trains on as it did") {
  const Stored stored("format-1");
  CHECK(distance(variables_of(stored.until(10)), stored.exported(10)) == 0);
  CHECK(distance(train(stored.until(20)), stored.exported(20)) < 1e-5);
}

TEST_CASE("each format keeps its defaults, its reading of values and its order of rows") {
  const std::string text = streamed_table();
  for (const char* name : {"format-1-streamed", "format-2"}) {
    INFO(name);
    const Stored stored(name);
    stored.folder.write("table.csv", text);
    CHECK(distance(variables_of(stored.until(100)), stored.exported(100)) == 0);
    train(stored.until(250));  // From here on, a checkpoint of today's format holds the job.
    CHECK(distance(train(stored.until(400)), stored.exported(400)) < 1e-3);
  }
}

TEST_CASE("an ended job of format 1 refuses other settings that leave nothing to train") {
  const Stored stored("format-1");
  const std::string yaml = stored.folder.read("stored.yaml");
  CHECK(run(stored.folder.job(yaml, {"optimizer.learning_rate=0.5"})).exit_code == 2);
  CHECK_HAS(run(stored.folder.job(yaml)).log, "this job ended at step 10");
}

}  // namespace troupe::test
