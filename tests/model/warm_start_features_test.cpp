// A warm start whose features differ from its source's. The source's predictions are the reference.

#include <set>

#include "model/export/export.hpp"
#include "model/names.hpp"
#include "model/results/trained_model.hpp"
#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

using Floats = std::vector<float>;
using Texts = std::vector<std::string>;

const std::string hidden_layer = "{hidden_units: [6]}";
const std::string first_kernel = "dnn/hiddenlayer_0/kernel";

std::string numbers(const std::string& columns, const std::string& more = "") {
  return fmt::format("{{type: numeric, column: [{}], {}}}", columns, more);
}

std::string shops(const std::string& values, const std::string& use) {
  return fmt::format("{{type: vocabulary, column: shop, values: [{}], {}}}", values, use);
}

std::string tags(const std::string& more) {
  return fmt::format("{{type: hashed, column: tags, separator: '|', {}}}", more);
}

/// Trains a source, and makes jobs that warm-start from it.
struct Retraining {
  Retraining() { folder.write("shop.csv", shop_table(200)); }

  Job job(const Texts& features, const std::string& model, const Texts& changes) const {
    return folder.job(fmt::format(R"(
data: {{train: shop.csv, label: y}}
features: [{}]
model: {}
optimizer: {{type: adagrad, learning_rate: 0.1}}
wide_optimizer: {{type: ftrl}}
train: {{batch_size: 16, max_steps: 12}})",
                                  joined(features, ", "), model),
                      changes);
  }

  void train_source(const Texts& features, const std::string& model = hidden_layer,
                    Texts changes = {}) {
    source = folder / fmt::format("source-{}", ++sources);
    changes.push_back("model_dir=" + source);
    source_job = job(features, model, changes);
    old = train(*source_job);
  }

  void export_source() {
    Workspace workspace(*source_job, disk(), ignore);
    source += ".safetensors";
    export_model(*TrainedModel::load(workspace, 1, ignore), ExportFormat::safetensors, disk(),
                 source, ignore);
  }

  Job warm(const Texts& features, const std::string& model = hidden_layer,
           Texts changes = {}) const {
    changes.push_back("warm_start.from=" + source);
    return job(features, model, changes);
  }

  /// On the table, or on a copy of it that has nothing in the `blank` columns.
  Floats predict(const Job& of, const std::set<std::size_t>& blank = {}) const {
    std::string text;
    std::size_t column = 0;
    bool in_header = true;
    for (const char letter : shop_table(200)) {
      const bool ends_cell = letter == ',' || letter == '\n';
      if (in_header || ends_cell || !blank.contains(column)) text += letter;
      if (letter == ',') ++column;
      if (letter != '\n') continue;
      column = 0;
      in_header = false;
    }
    DataSet data = of.data.train;
    data.patterns = {folder.write("asked.csv", text)};
    return predicted_numbers(of, data);
  }

  /// A missing value adds nothing, so a source that misses the `removed` columns is the reference.
  double change_in_predictions(const Job& warm_job, const std::set<std::size_t>& removed = {}) {
    return distance(predict(warm_job), predict(*source_job, removed));
  }

  Folder folder;
  int sources = 0;
  std::string source;
  std::optional<Job> source_job;
  Variables old;
};

std::string log_of(const Job& job) {
  Workspace workspace(job, disk(), ignore);
  return joined(workspace.warm_start()->describe(), "\n") + "\n";
}

std::string refusal_of(const Job& job) {
  return error_of([&] { log_of(job); });
}

Floats row_of(const Floats& matrix, std::size_t row, std::size_t width) {
  const auto values = std::span(matrix).subspan(row * width, width);
  return {values.begin(), values.end()};
}

}  // namespace

TEST_CASE_FIXTURE(Retraining, "warm start: features come and go behind each kind of layer") {
  const std::string shop = shops("s1, s2, s3, s4", "embedding: 2");
  const std::string dense = "{type: dense, name: body, units: 4, activation: tanh";
  for (const std::string& layers :
       Texts{"", dense + "}", dense + ", inputs: [embeddings, numeric]}",
             "{type: dropout, rate: 0.1}, {type: tanh}, {type: gelu}, {type: flatten}, " + dense +
                 "}",
             "{type: cross, name: c}, {type: cross, inputs: [features, c]}, " + dense + "}",
             "{type: relu, name: r}, {type: add, inputs: [features, r]}",
             dense + ", inputs: numeric}, {type: concat, inputs: [shop, body, features]}",
             dense + ", inputs: [x3, shop]}, {type: dense, units: 3, inputs: [numeric, body]}"}) {
    INFO(layers);
    const std::string model = layers.empty() ? "{}" : "{layers: [" + layers + "]}";
    train_source({numbers("x1, x3"), shop}, model);
    for (const bool is_exported : {false, true}) {
      if (is_exported) export_source();
      const Job added = warm(
          {tags("buckets: 9, embedding: 3, wide: true"), shop, numbers("x3, x2, x1, x0")}, model);
      CHECK(change_in_predictions(added) < 1e-5);
      CHECK(change_in_predictions(warm({numbers("x3"), shop}, model), {1}) < 1e-5);
      CHECK(change_in_predictions(warm({numbers("x2, x3"), shop}, model), {1}) < 1e-5);
    }
  }
}

TEST_CASE_FIXTURE(Retraining, "warm start: a normalization keeps the values of each column") {
  train_source({numbers("x1, x3")}, "{layers: [{type: batch_norm}]}");
  CHECK(change_in_predictions(warm({numbers("x0, x1, x2, x3")}, "{layers: [{type: batch_norm}]}")) <
        1e-5);

  train_source({numbers("x1, x3")}, "{layers: [{type: layer_norm}]}");
  const Variables got =
      variables_of(warm({numbers("x0, x1, x2")}, "{layers: [{type: layer_norm}]}"));
  CHECK(got.at("layer_norm/gamma") == Floats{1, old.at("layer_norm/gamma")[0], 1});
  CHECK(got.at("logits/kernel") == Floats{0, old.at("logits/kernel")[0], 0});
}

TEST_CASE_FIXTURE(Retraining, "warm start: a dot interaction keeps the weight of each pair") {
  const std::string model = "{layers: [{type: dot_interaction, dimension: 1}]}";
  train_source({numbers("x0, x2, x3")}, model);
  CHECK(change_in_predictions(warm({numbers("x0, x1, x2, x3")}, model)) < 1e-5);
  CHECK(change_in_predictions(warm({numbers("x1, x2, x3")}, model), {0}) < 1e-5);
}

TEST_CASE_FIXTURE(Retraining, "warm start: a layer may name other features than in a checkpoint") {
  const auto model = [](const std::string& inputs) {
    return "{layers: [{type: tanh, name: t, inputs: x3}, {type: dense, units: 3, inputs: [" +
           inputs + "]}]}";
  };
  const Texts features{numbers("x1, x2, x3"), "{type: numeric, column: x0, name: this and that}"};
  train_source(features, model("this and that, t, x1"));
  CHECK(change_in_predictions(warm(features, model("x1, this and that, t"))) < 1e-5);
  CHECK(change_in_predictions(warm(features, model("t, numeric"))) < 1e-5);
  CHECK(change_in_predictions(warm(features, model("x2, t, x1")), {0}) < 1e-5);
  CHECK(change_in_predictions(warm(features, model("t")), {0, 1}) < 1e-5);

  export_source();
  CHECK_HAS(refusal_of(warm(features, model("t, x1"))), "needs the shape [2, 3], but has [3, 3]");
}

TEST_CASE_FIXTURE(Retraining, "warm start: letter case does not make a feature new") {
  train_source({numbers("x0, x1, x2", "wide: true"), shops("s1, s2", "embedding: 2, wide: true")});
  const Job job =
      warm({numbers("x0, x1, X2", "wide: true"),
            "{type: vocabulary, column: SHOP, values: [s1, s2], embedding: 2, wide: true}"});
  CHECK(change_in_predictions(job) < 1e-5);
  CHECK(log_of(job).find("new") == std::string::npos);
  CHECK(log_of(job).find("unused") == std::string::npos);
}

TEST_CASE_FIXTURE(Retraining, "warm start: values and oov buckets keep their rows") {
  for (const std::string use : {"indicator: true", "embedding: 3", "wide: true, embedding: 1"}) {
    INFO(use);
    const std::string more = use + ", oov_buckets: 50";
    // Two steps leave some rows untrained, and a checkpoint does not store those.
    train_source({numbers("x0"), shops("s1, s2, s3", more)}, hidden_layer, {"train.max_steps=2"});
    for (const std::string values : {"s1, s2, s3, new", "s3, new, s1, newer, s2"})
      CHECK(change_in_predictions(warm({numbers("x0"), shops(values, more)})) < 1e-5);
  }
  train_source({shops("s1, s2", "indicator: true, oov_buckets: 2")});
  const Floats kernel =
      variables_of(warm({shops("s2", "indicator: true, oov_buckets: 1")})).at(first_kernel);
  CHECK(row_of(kernel, 0, 6) == row_of(old.at(first_kernel), 1, 6));
  CHECK(row_of(kernel, 1, 6) == Floats(6, 0));
}

TEST_CASE_FIXTURE(Retraining, "warm start: a feature with another meaning is new") {
  const std::string cross =
      "{type: crossed, columns: [tags], features: [shop], buckets: 20, wide: true";
  const auto buckets = [](const std::string& boundary) {
    return "{type: bucketized, column: x1, indicator: true, boundaries: [" + boundary + "]}";
  };
  const Texts features{numbers("x0"), tags("buckets: 9, embedding: 2"),
                       buckets("0"),  shops("s1, s2", "wide: true"),
                       cross + "}",   numbers("x2")};
  train_source(features);
  const auto changed = [&](std::size_t index, const std::string& feature) {
    Texts all = features;
    all[index] = feature;
    return warm(all);
  };
  CHECK(change_in_predictions(changed(0, numbers("x0", "normalize: none")), {0}) < 1e-5);
  CHECK(change_in_predictions(changed(0, "{type: numeric, column: x3, name: x0}"), {0}) < 1e-5);
  CHECK(change_in_predictions(changed(2, buckets("0.5")), {1}) < 1e-5);
  CHECK_HAS(log_of(changed(1, tags("buckets: 10, embedding: 2"))),
            "new feature: tags, as it differs");
  CHECK_HAS(log_of(changed(1, tags("buckets: 9, embedding: 3"))),
            "embedding_weights, which is new");
  CHECK_HAS(log_of(changed(1, tags("buckets: 9, indicator: true"))), "new input: tags_indicator");
  CHECK_HAS(log_of(changed(4, cross + ", hash_key: 7}")), "new feature: shop_X_tags");
  CHECK_HAS(log_of(changed(3, shops("s2, s1", "wide: true"))), "new feature: shop_X_tags");
  CHECK_HAS(log_of(changed(3, shops("s1, s2, s3", "wide: true"))),
            "  loaded linear/linear_model/shop_X_tags");

  const std::string log =
      log_of(changed(3, "{type: bucketized, column: x3, name: shop, boundaries: [0]}"));
  CHECK_HAS(log, "unused in the source: linear/linear_model/shop/weights [2, 1]\n");
  CHECK_HAS(log_of(changed(5, numbers("x3"))), "  new feature: x3\n  removed feature: x2\n");
}

TEST_CASE_FIXTURE(Retraining, "warm start: a mapped embedding takes its kernel rows along") {
  train_source({numbers("x0"), shops("s1, s2", "embedding: 2")});
  const std::string names =
      fmt::format("warm_start.names={{{0}/zone_{1}: {0}/shop_{1}}}",
                  "dnn/input_from_feature_columns/input_layer", "embedding/embedding_weights");
  const Job job =
      warm({numbers("x0"), shops("s2, s1", "embedding: 2, name: zone")}, hidden_layer, {names});
  CHECK(change_in_predictions(job) < 1e-5);
}

TEST_CASE_FIXTURE(Retraining, "warm start: new features learn, alike on one ps and on three") {
  const std::string model = "{hidden_units: [3001]}";  // Its kernel is split within rows.
  train_source({numbers("x1, x3")}, model);
  const Texts features{numbers("x0, x1, x3", "wide: true"), shops("s1, s2, s3", "embedding: 2")};
  const auto job_in = [&](const std::string& model_dir) {
    return warm(features, model,
                {"model_dir=" + (folder / model_dir), "warm_start.variables=[.*]",
                 "train.max_steps=20", "train.mode=sync"});
  };
  const Variables before = variables_of(job_in("one"));
  const Variables after = train(job_in("one"));
  for (const auto& [name, values] : before) CHECK_MESSAGE(values != after.at(name), name);
  for (const std::size_t row : {0, 1, 2}) {
    CHECK(row_of(before.at(first_kernel), row, 3001) == Floats(3001, 0));
    CHECK(row_of(after.at(first_kernel), row, 3001) != Floats(3001, 0));
  }
  CHECK(distance(train(job_in("three"), {.trainers = 1, .ps = 3}), after) < 1e-5);

  source = folder / "three";
  CHECK(variables_of(warm(features, model)) == variables_of(job_in("three")));
}

TEST_CASE_FIXTURE(Retraining, "warm start: logits follow their classes, or are refused") {
  const auto classes = [](const std::string& list) {
    return Texts{"model.head.classes=[" + list + "]"};
  };
  const std::string model = "{layers: [{type: tanh}]}";
  train_source({numbers("x1", "wide: true")}, model, classes("no, yes, maybe"));
  const Variables got = variables_of(
      warm({numbers("x0, x1", "wide: true")}, model, classes("yes, never, maybe, no")));
  const Floats& kernel = old.at("logits/kernel");
  CHECK(got.at("logits/kernel") == Floats{0, 0, 0, 0, kernel[1], 0, kernel[2], kernel[0]});
  const Floats& linear = old.at("linear/linear_model/x1/weights");
  CHECK(got.at("linear/linear_model/x1/weights") == Floats{linear[1], 0, linear[2], linear[0]});
  CHECK_HAS(refusal_of(warm({numbers("x1")}, model, classes("no, yes"))), "needs other logits");

  train_source({numbers("x1")}, hidden_layer, classes("no, yes"));
  Texts changes = classes("no, yes, maybe");
  CHECK_HAS(refusal_of(warm({numbers("x1")}, hidden_layer, changes)), "needs other logits");
  CHECK_HAS(refusal_of(warm({numbers("x1")}, hidden_layer, classes("yes, no"))), "the other sign");
  changes.emplace_back("warm_start.variables=^(?!.*logits)");
  CHECK(refusal_of(warm({numbers("x1")}, hidden_layer, changes)).empty());
}

TEST_CASE_FIXTURE(Retraining, "warm start: columns that cannot be followed are refused") {
  const std::string model =
      "{layers: [{type: dense, units: 2, name: d}, {type: add, name: sum, inputs: [features, d]}]}";
  train_source({numbers("x0, x1")}, model);
  CHECK_HAS(refusal_of(warm({numbers("x1, x2")}, model)),
            "through the layer `sum` to `logits/kernel`");
}

TEST_CASE_FIXTURE(Retraining, "warm start: random changes of features keep what stays") {
  Random random(fuzz_seed());
  // Each column in one of its forms. The ones that stay also get new values, in a new order.
  const auto draw_feature = [&](std::size_t column, int form, bool is_warm) {
    const std::string use =
        Texts{"indicator: true", "embedding: 2", "embedding: 3, wide: true"}[form];
    if (column == 5) return tags("buckets: 7, " + use);
    if (column < 4 && form == 0)
      return fmt::format("{{type: bucketized, column: x{}, boundaries: [-0.5, 0], {}}}", column,
                         use);
    if (column < 4) return numbers(fmt::format("x{}", column), form == 1 ? "" : "wide: true");
    Texts values{"s1", "s2", "s3", "s4"};
    for (int i = is_warm ? draw(random, 0, 2) : 0; i > 0; --i)
      values.push_back(fmt::format("new{}", i));
    std::ranges::shuffle(values, random);
    return shops(joined(values, ", "), use + ", oov_buckets: 3");
  };
  for (int round = 0; round < fuzz_rounds(12); ++round) {
    // The linear part's bias would go with its last feature, so one always stays.
    Texts before{numbers("z", "wide: true, deep: false")};
    Texts after = before;
    std::set<std::size_t> removed;
    const std::size_t kept = draw(random, 0, 5);
    for (std::size_t column = 0; column < 6; ++column) {
      const int form = draw(random, 0, 2);
      const bool is_before = column == kept || draw(random, 0, 2) > 0;
      const bool is_after = column == kept || draw(random, 0, 2) > 0;
      if (is_before) before.push_back(draw_feature(column, form, false));
      if (is_after) after.push_back(draw_feature(column, form, true));
      if (!is_after) removed.insert(column);
    }
    std::ranges::shuffle(after, random);
    INFO(joined(before, " "), " to ", joined(after, " "));
    const std::string model = round % 2 == 0 ? hidden_layer : "{layers: [{type: cross}]}";
    train_source(before, model, {"train.max_steps=3"});
    if (round % 3 == 0) export_source();
    const std::string seed = fmt::format("seed={}", draw(random, 1, 2));
    CHECK(change_in_predictions(warm(after, model, {seed}), removed) < 1e-5);
  }
}

}  // namespace troupe::test
