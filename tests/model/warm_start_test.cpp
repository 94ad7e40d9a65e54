#include "model/export/export.hpp"
#include "model/results/trained_model.hpp"
#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

const std::string two_head_job = R"(
data: {train: shop.csv, label: y}
features:
  - {type: numeric, column: [x0, x1]}
  - {type: vocabulary, column: shop, values: [s1, s2, s3], embedding: 2}
model:
  layers: [{type: dense, name: body, units: 5}, {type: batch_norm}]
  head: [{name: final_layer}, {name: aux_logits, label: z, inputs: body, weight: 0.4}]
train: {max_steps: 10}
)";
const std::string embedding =
    "dnn/input_from_feature_columns/input_layer/shop_embedding/embedding_weights";

struct Source {
  Source() {
    folder.write("shop.csv", shop_table(200));
    old = train(folder.job(two_head_job, {"model_dir=" + (folder / "old")}));
  }

  Job warm(std::vector<std::string> changes) const {
    changes.insert(changes.begin(), {"seed=2", "warm_start.from=" + (folder / "old")});
    return folder.job(two_head_job, changes);
  }

  Folder folder;
  Variables old;
};

}  // namespace

TEST_CASE_FIXTURE(Source, "a pattern with look-ahead loads all but the heads, statistics too") {
  const Job job =
      warm({"warm_start.variables=^(?!.*final_layer*|.*aux_logits*)", "model.frozen=body"});
  for (const auto& [name, values] : variables_of(job))
    CHECK((values != old.at(name)) == (name.starts_with("final") || name.starts_with("aux")));

  const Run first = run(job, {2, 2});
  CHECK_HAS(first.log, "loaded batch_norm/moving_mean");
  CHECK_HAS(first.log, "not loaded: final_layer/kernel");
  CHECK(variables_of(job).at("body/kernel") == old.at("body/kernel"));
  CHECK(variables_of(job).at(embedding) != old.at(embedding));
  CHECK_HAS(run(warm({"train.max_steps=11"})).log, "`warm_start` is not used");
}

TEST_CASE_FIXTURE(Source, "a safetensors export is as good a source as its checkpoint") {
  Workspace workspace(warm({}), disk(), ignore);
  export_model(*TrainedModel::load(workspace, 1, ignore), ExportFormat::safetensors, disk(),
               folder / "weights", ignore);
  CHECK(variables_of(warm({"warm_start.from=" + (folder / "weights")})) == old);
}

TEST_CASE_FIXTURE(Source, "names are mapped, and rows follow their vocabulary") {
  const Variables got = variables_of(
      warm({"model.layers.1.name=norm", "warm_start.variables=norm/gamma|dnn",
            "warm_start.names={norm/gamma: batch_norm/gamma}", "features.1.values=[s3, s9, s1]"}));
  CHECK(got.at("norm/gamma") == old.at("batch_norm/gamma"));
  const auto row = [](const Variables& from, std::size_t id) {
    return std::span(from.at(embedding)).subspan(2 * id, 2);
  };
  CHECK(distance(row(got, 0), row(old, 2)) == 0);
  CHECK(distance(row(got, 2), row(old, 0)) == 0);
  CHECK(distance(row(got, 1), row(old, 1)) > 0);
}

TEST_CASE_FIXTURE(Source, "a warm start that does not fit says why") {
  for (const auto& [change, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"warm_start.variables=kernel", "matches no variable"},
           {"warm_start.variables=(", "not a regular expression"},
           {"warm_start.names={body/kernl: x}", "the nearest is `body/kernel`"},
           {"model.layers.0.units=6", "needs the shape [4, 6], but has [4, 5]"},
           {"model.layers.1.name=norm", "has no `norm/gamma`"},
           {"warm_start.from=" + (folder / "shop.csv"), "there is no checkpoint at"}}) {
    const Run result = run(warm({change}));
    CHECK(result.exit_code == 2);
    CHECK_HAS(result.log, complaint);
  }
}

TEST_CASE("fuzz: a damaged source is read or refused") {
  Random random(fuzz_seed());
  const Folder folder;
  const std::array<std::string, 3> names{"partitioned.index", "partitioned.data-00000-of-00001",
                                         "image_model.safetensors"};
  int refused = 0;
  for (int round = 0; round < fuzz_rounds(600); ++round) {
    for (const std::string& name : names) {
      const std::string bytes = disk().read_all(fixture("tensorflow/" + name)).value();
      folder.write(name, name == names.at(round % 3) ? mutate(bytes, random, "0123456789") : bytes);
    }
    const std::string error = error_of([&] {
      const auto source = open_variables(disk(), folder / names.at(round % 3 / 2 * 2));
      for (const auto& entry : source->shapes())
        source->read(entry.first, nullptr, 0, [](const SourceRows&) {});
    });
    refused += error.empty() ? 0 : 1;
  }
  CHECK(refused > 0);
}

}  // namespace troupe::test
