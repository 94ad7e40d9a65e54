// A mistake costs no training.
#include <regex>

#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {

TEST_CASE("what would fail at the end fails before the first step") {
  for (const auto& [change, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"evaluation.exporters=[{type: final, format: onnx}]", "growing"},
           {"evaluation.exporters=[{type: best, metric: aucc}]", "aucc"},
           {"evaluation.early_stopping={metric: aucc, patience_steps: 9}", "aucc"},
           {"data.eval=/no/such.csv", "such.csv"},
           {"features.1={type: vocabulary, column: shop, values: [a, b], embedding: 2}", "shop"}}) {
    INFO(change);
    const Folder folder;
    const std::string data = folder.write("shop.csv", shop_table(100));
    const Job job = folder.job(embedding_job, {"train.max_steps=5", "data.eval=" + data, change});
    const Run result = run(job, {1, 1, true});
    CHECK(result.exit_code == 2);
    CHECK_HAS(result.log, complaint);
    CHECK(result.log.find("training in") == std::string::npos);
  }
}

TEST_CASE("a damaged cache of the encoding is made anew") {
  const Folder folder;
  folder.write("shop.csv", shop_table(100));
  const Job job = folder.job(embedding_job);
  const auto encoding = [&] { return Workspace(job, disk(), ignore).model().encoding.to_json(); };
  const std::string wanted = encoding();
  const std::string sound = folder.read("model/encoding.cache");
  Random random(fuzz_seed());
  for (int round = 0; round < fuzz_rounds(30); ++round) {
    folder.write("model/encoding.cache", mutate(sound, random));
    CHECK(encoding() == wanted);
  }
}

TEST_CASE("an undefined metric is null, and neither stops a job nor wins an export") {
  const Folder folder;
  const std::string text = shop_table(200);
  folder.write("shop.csv", text);
  const std::string sold = std::regex_replace(text, std::regex(".*,no,.*\n"), "");
  const Run result = run(
      folder.job(embedding_job,
                 {"data.eval=" + folder.write("sold.csv", sold), "train.max_steps=40",
                  "evaluation={every_steps: 5, early_stopping: {metric: auc, patience_steps: 5}, "
                  "exporters: [{type: best, metric: auc}]}"}));
  CHECK(result.exit_code == 0);
  CHECK_HAS(result.log, "auc null");
  CHECK_HAS(result.log, "training ended at step 40");
  CHECK(result.log.find("exported") == std::string::npos);
}

}  // namespace troupe::test
