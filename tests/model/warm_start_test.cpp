#include "model/checkpoint/snapshot.hpp"
#include "model/export/export.hpp"
#include "model/names.hpp"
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
optimizer: {type: adagrad}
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

std::string log_of(const Job& job) {
  Workspace workspace(job, disk(), ignore);
  return joined(workspace.warm_start()->describe(), "\n") + "\n";
}

std::string unused_in(const std::string& log) {
  const std::size_t first = log.find("  unused");
  return first == std::string::npos ? "" : log.substr(first);
}

/// The shards of a model in training, on some number of ps.
struct Shards {
  Shards(const Model& model, std::size_t count) {
    for (std::size_t ps = 0; ps < count; ++ps)
      all.push_back(
          std::make_unique<Shard>(model, ps, count, Upkeep{.training = true}, pool, team));
  }

  /// All that a checkpoint would hold: weights and slots, by record and by row.
  Variables contents(std::uint64_t step) {
    Variables contents;
    for (const auto& shard : all) {
      Snapshot snapshot(*shard, step);
      for (auto records = snapshot.next(); !records.empty(); records = snapshot.next()) {
        for (const Record& record : records) add(record, contents);
      }
    }
    return contents;
  }

  static void add(const Record& record, Variables& contents) {
    const RecordHeader& header = record.header;
    const auto values = record.values.as<float>();
    const auto ids = record.ids.as<std::uint64_t>();
    if (header.kind == RecordHeader::Kind::dense) {
      contents[fmt::format("{} {} {}", header.owner, header.plane, header.first)].assign(
          values.begin(), values.end());
    }
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const auto row = values.subspan(i * values.size() / ids.size(), values.size() / ids.size());
      contents[fmt::format("table {} row {}", header.owner, ids[i])].assign(row.begin(), row.end());
    }
  }

  BufferPool pool;
  ThreadTeam team{1};
  std::vector<std::unique_ptr<Shard>> all;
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

TEST_CASE_FIXTURE(Source, "a warm start lists the source's unused weights, and nothing else") {
  CHECK(unused_in(log_of(warm({}))).empty());
  const std::string heads =
      "  unused in the source: final_layer/bias [1]\n"
      "  unused in the source: final_layer/kernel [5, 1]\n";
  CHECK(unused_in(log_of(warm({"warm_start.variables=^(?!final)"}))) == heads);

  const auto from = [&](const std::string& name, const std::string& variables) {
    return log_of(folder.job(
        R"(
data: {train: shop.csv, label: y}
features: [{type: numeric, column: x1, wide: true}]
model: {layers: [{type: dense, name: dnn/hiddenlayer_0, units: 6}]}
optimizer: {type: adagrad}
train: {max_steps: 1})",
        {"warm_start.from=" + fixture("tensorflow/" + name), "warm_start.variables=" + variables}));
  };
  const std::string unused = unused_in(from("combined_classifier", "linear|.*_0/bias"));
  CHECK_HAS(unused, "dnn/hiddenlayer_1/kernel [6, 4]");
  CHECK_HAS(unused, "linear/linear_model/shop/weights [4, 1]");
  CHECK(std::ranges::count(unused, '\n') == 14);
}

TEST_CASE("a warm start's lists are cut short") {
  const Folder folder;
  folder.write("shop.csv", shop_table(50));
  const auto job = [&](const std::string& prefix, const std::vector<std::string>& changes) {
    std::string yaml =
        "data: {train: shop.csv, label: y}\nmodel: {}\noptimizer: {type: sgd}\ntrain: {max_steps: "
        "1}\nfeatures:\n";
    for (int i = 0; i < 60; ++i)
      yaml += fmt::format("- {{type: numeric, column: x0, name: {}{}, wide: true, deep: false}}\n",
                          prefix, i);
    return folder.job(yaml, changes);
  };
  train(job("a", {"model_dir=" + (folder / "old")}));
  const std::string from = "warm_start.from=" + (folder / "old");
  CHECK_HAS(log_of(job("a", {from})), "and 11 more loaded");
  const std::string log = log_of(job("b", {from}));
  CHECK_HAS(log, "and 70 more new or removed features");
  CHECK_HAS(log, "and 10 more not loaded");
  CHECK_HAS(log, "and 10 more unused in the source");
}

TEST_CASE("a source's growing table is shown with the rows that it holds") {
  const Folder folder;
  folder.write("items.csv", "item,y\na,1\nb,0\nc,1\na,0\n");
  const std::string yaml = R"(
data: {train: items.csv, label: y}
features: [{type: hashed, growing: true, column: item, wide: true}]
model: {}
optimizer: {type: adagrad}
train: {max_steps: 3})";
  const Job job = folder.job(yaml, {"model_dir=" + (folder / "old")});
  train(job, {.trainers = 1, .ps = 2});
  Workspace workspace(job, disk(), ignore);
  export_model(*TrainedModel::load(workspace, 1, ignore), ExportFormat::safetensors, disk(),
               folder / "weights", ignore);
  const std::string name = "linear/linear_model/item/weights";
  for (const std::string& path : {folder / "old", folder / "weights"}) {
    CHECK(open_variables(disk(), path)->stored_shape(name) == Shape{3, 1});
    const std::string log = log_of(folder.job(yaml, {"warm_start.from=" + path}));
    CHECK_HAS(log, "loaded " + name + " [3, 1]");
    CHECK(unused_in(log).empty());
  }
}

TEST_CASE("a warm start with the optimizer's state gives what a restore gives") {
  for (const std::string optimizer : {"adagrad", "ftrl", "sgd", "adam"}) {
    INFO(optimizer);
    const Folder folder;
    folder.write("shop.csv", shop_table(200));
    const Job job = folder.job(embedding_job, {"train.max_steps=9", "optimizer.type=" + optimizer,
                                               "model.hidden_units=[1001]"});
    train(job, {.trainers = 1, .ps = 2});
    Workspace workspace(job, disk(), ignore);
    const Checkpoint checkpoint(disk(), workspace.checkpoints().folder(9));
    const auto source = open_variables(disk(), checkpoint.folder());
    const WarmStart warm_start(workspace.model(), *source, {.optimizer_state = true});
    CHECK(warm_start.step() == 9);
    for (const std::size_t ps_count : {1, 3}) {
      Shards restored(workspace.model(), ps_count);
      Shards warm(workspace.model(), ps_count);
      for (const auto& shard : restored.all) restore(checkpoint, *shard);
      for (const auto& shard : warm.all) warm_start.load(*shard);
      if (optimizer != "adam") {
        CHECK(warm.contents(9) == restored.contents(9));
        continue;
      }
      // Adam's idle rows are stored in another form, so compare where they drift to.
      Variables expected = restored.contents(30);
      Variables got = warm.contents(30);
      for (Variables* contents : {&expected, &got}) {
        for (auto& [key, values] : *contents) {
          if (key.starts_with("table")) values.resize(1);
        }
      }
      CHECK(distance(got, expected) < 1e-5);
    }
  }
}

TEST_CASE_FIXTURE(Source, "slots follow their rows, and rows that stay put take no memory") {
  const Job job = folder.job(two_head_job, {"model_dir=" + (folder / "old")});
  const auto source = open_variables(disk(), job.model_dir);
  const auto load = [&](const Encoding& encoding) {
    const Model model(job, encoding);
    Shards shards(model, 1);
    WarmStart(model, *source, {.optimizer_state = true}).load(*shards.all.front());
    return shards.contents(10);
  };
  Encoding encoding = source->encoding().encoding.value();
  const Variables before = load(encoding);
  std::vector<std::string>& shops = encoding.features.back().values;
  for (int i = 0; i < 1000; ++i) shops.push_back(fmt::format("new{}", i));
  CHECK(load(encoding) == before);

  std::swap(shops[0], shops[500]);
  encoding.features.erase(encoding.features.begin());
  const Variables after = load(encoding);
  CHECK(after.size() == before.size());
  CHECK(after.at("table 0 row 500") == before.at("table 0 row 0"));
  // The kernel's accumulator loses the third of its four rows, which was that of x0.
  std::vector<float> accumulator = before.at("1 1 0");
  accumulator.erase(accumulator.begin() + 10, accumulator.begin() + 15);
  CHECK(after.at("1 1 0") == accumulator);
}

TEST_CASE("a warm start moves an indicator's rows in a TensorFlow checkpoint's kernel") {
  const Folder folder;
  folder.write("shop.csv", shop_table(50));
  const auto predict = [&](const std::vector<std::string>& changes) {
    const Job job = folder.job(fmt::format(R"(
data: {{train: shop.csv, label: y}}
features: [{{type: vocabulary, column: shop, values: [s1, s2], oov_buckets: 16, indicator: true}}]
model: {{hidden_units: [6, 4]}}
optimizer: {{type: adagrad}}
train: {{max_steps: 1}}
warm_start: {{from: {}}})",
                                           fixture("tensorflow/combined_classifier")),
                               changes);
    return predicted_numbers(job, job.data.train);
  };
  CHECK(distance(predict({}),
                 predict({"features.0.values=[s2, new, s1]",
                          "warm_start.vocabularies=[{feature: shop, old_values: [s1, s2]}]"})) <
        1e-6);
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
