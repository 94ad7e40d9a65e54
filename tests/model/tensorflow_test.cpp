// Against what TensorFlow 2.15 computed; see tests/fixtures/make_fixtures.py.
#include <nlohmann/json.hpp>
#include <numeric>

#include "model/features/encoder.hpp"
#include "model/names.hpp"
#include "model/variables/shard.hpp"
#include "model/warm_start/variable_source.hpp"
#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

using Floats = std::vector<float>;

nlohmann::json expected(const std::string& name) {
  return nlohmann::json::parse(disk().read_all(fixture("tensorflow/expected.json")).value())
      .at(name);
}

const std::string deep_features = R"(
  - {type: numeric, column: [x0, x1]}
  - {type: vocabulary, column: shop, values: [north, south, east, west], embedding: 3}
  - {type: hashed, column: item, buckets: 20, embedding: 2}
  - {type: bucketized, column: x0, boundaries: [-1, 0, 1], indicator: true}
  - {type: identity, column: floor, buckets: 5, indicator: true}
  - {type: vocabulary, column: tags, separator: "|", values: [a, b, c], oov_buckets: 2,
     embedding: 2, combiner: sqrtn}
)";
const std::string wide_features = R"(
  - {type: numeric, column: x1, wide: true, deep: false}
  - {type: vocabulary, column: shop, values: [north, south, east, west], wide: true}
  - {type: hashed, column: item, buckets: 20, wide: true}
  - {type: vocabulary, column: tags, separator: "|", values: [a, b, c], oov_buckets: 2, wide: true}
  - {type: bucketized, column: x0, boundaries: [-1, 0, 1], wide: true}
  - {type: crossed, columns: [shop, item], buckets: 50, wide: true}
  - {type: crossed, columns: [x0_bucketized, item], buckets: 30, wide: true}
)";

void check_canned(const std::string& name, const std::string& features,
                  const std::vector<std::string>& changes) {
  const auto wanted = expected(name);
  for (const char* file : {"table.csv", "table.tfrecord.gz"}) {
    INFO(name, " on ", std::string(file));
    const Folder folder;
    const Job job = folder.job(
        fmt::format(R"(
data: {{train: {0}, eval: {0}, label: sold, shuffle: false}}
model: {{hidden_units: [6, 4]}}
wide_optimizer: {{type: ftrl, learning_rate: 0.1, l1: 0.01}}
warm_start: {{from: {1}, variables: [".*"]}}
train: {{batch_size: 16, max_steps: 130}}
features: {2})",
                    fixture("tensorflow/") + file, fixture("tensorflow/" + name), features),
        changes);
    CHECK(distance(predicted_numbers(job, job.data.train), Floats(wanted["loaded"])) < 1e-5);
    const MetricValues metrics = metrics_of(job);
    CHECK(metrics.size() == wanted["metrics"].size());
    for (const auto& entry : wanted["metrics"].items()) {
      INFO(entry.key());
      // TensorFlow's areas come from 200 thresholds.
      const double tolerance = entry.key().starts_with("auc") ? 0.01 : 1e-5;
      CHECK(std::abs(metrics.at(entry.key()) - entry.value().get<double>()) < tolerance);
    }
    train(job, {1, 2});
    CHECK(distance(predicted_numbers(job, job.data.train), Floats(wanted["trained"])) < 1e-4);
  }
}

}  // namespace

TEST_CASE("canned estimators load, predict the same, and go on training the same") {
  check_canned("dnn_classifier", deep_features, {"data.label=kind", "model.batch_norm=true"});
  check_canned("dnn_regressor", deep_features, {"data.label=price", "data.weight=weight"});
  check_canned("linear_classifier", wide_features, {"model={head: {classes: 2}}"});
  check_canned("combined_classifier", deep_features + wide_features, {});
}

TEST_CASE("an image model predicts and trains as in Keras") {
  const Folder folder;
  const Job job = folder.job(fmt::format(R"(
data: {{train: {{images: {0}images.npy, labels: {0}labels.npy}}, shuffle: false}}
warm_start: {{from: {0}image_model.safetensors}}
)",
                                         fixture("tensorflow/")) +
                             R"(
model:
  layers:
    - {type: conv2d, name: first, filters: 4, padding: same, activation: relu}
    - {type: max_pool}
    - {type: batch_norm, momentum: 0.5}
    - {type: conv2d, name: second, filters: 5, kernel_size: [2, 3], strides: 2, padding: same}
    - {type: gelu}
    - {type: average_pool, strides: 1, padding: same}
    - {type: flatten}
    - {type: layer_norm}
optimizer: {type: sgd, learning_rate: 0.05}
train: {batch_size: 4, epochs: 3, clip_norm: 1}
)");
  const auto wanted = expected("image_model");
  CHECK(distance(predicted_numbers(job, job.data.train), Floats(wanted["loaded"])) < 1e-5);
  train(job);
  CHECK(distance(predicted_numbers(job, job.data.train), Floats(wanted["trained"])) < 1e-5);
}

TEST_CASE("each optimizer moves dense weights and table rows as TensorFlow's does") {
  const auto wanted = expected("optimizers");
  const Floats start = wanted["start"];
  for (const auto& result : wanted["results"].items()) {
    INFO(result.key());
    const Folder folder;
    folder.write("a.csv", "id,y\n0,0\n");
    Workspace workspace(folder.job(R"(
data: {train: a.csv, label: y}
features: [{type: identity, column: id, buckets: 6, embedding: 3}]
model: {layers: [{type: dense, units: 6}], head: {classes: 2}}
optimizer: )" + result.key()),
                        disk(), ignore);
    BufferPool pool;
    ThreadTeam team(1);
    Shard shard(workspace.model(), 0, 1, {true}, pool, team);
    Shard::Dense& dense = shard.dense().at(0);
    Table& table = shard.tables().at(0);
    std::ranges::copy(start, dense.weights.floats());
    const std::vector<std::uint64_t> all{0, 1, 2, 3, 4, 5};
    for (const std::uint64_t id : all) std::copy_n(&start[3 * id], 3, table.edit(id, 0, 0));

    std::uint64_t step = 0;
    for (const Floats gradient : wanted["gradients"]) {
      const ScaledGradient whole{gradient.data(), 1};
      const std::vector<std::uint64_t> ids = wanted["touched"][step];
      Floats rows;
      for (const std::uint64_t id : ids)
        std::copy_n(&gradient[3 * id], 3, std::back_inserter(rows));
      REQUIRE(shard.update(dense, {&whole, 1}, step));
      REQUIRE(table.update(ids, rows.data(), step++));
    }
    Floats rows(start.size());
    table.read(all, step, rows.data());
    CHECK(distance(dense.weights.as<float>(), Floats(result.value()["dense"])) < 2e-6);
    CHECK(distance(rows, Floats(result.value()["table"])) < 2e-6);
  }
}

TEST_CASE("hashes and crosses have TensorFlow's bits") {
  CHECK(fingerprint("a") == 0xb3454265b6df75e3);
  CHECK(fingerprint("hello") == 0xb48be5a931380ce8);
  CHECK(fingerprint("42") % 1000 == 736);
  CHECK(fold_fingerprint(fold_fingerprint(0xDECAFCAFFE, fingerprint("a")), fingerprint("b")) %
            1000 ==
        986);
}

TEST_CASE("partitioned variables are read whole") {
  const auto source = open_variables(disk(), fixture("tensorflow/partitioned"));
  Floats counting(35);
  std::iota(counting.begin(), counting.end(), 0.0F);
  for (const char* name : {"by_rows", "by_columns"}) {
    REQUIRE(source->shapes().at(name) == Shape{7, 5});
    Floats got(35, NAN);
    source->read(name, nullptr, 0, [&](const SourceRows& rows) {
      for (std::size_t i = 0; i < rows.ids.size(); ++i)
        std::copy_n(rows.values + i * rows.stride, 5, &got.at(rows.ids[i] * 5));
    });
    CHECK(got == counting);
  }
}

}  // namespace troupe::test
