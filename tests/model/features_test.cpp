#include "model/workspace.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {

TEST_CASE("types, scales and classes are inferred, and a column of ids is left out") {
  const Folder folder;
  std::string text = "Id,size,colour,zip,customer,label\n";
  for (int i = 0; i < 200; ++i) {
    text += fmt::format("{},{},{},0{},c{},{}\n", i + 1, i % 2 == 0 ? 10 : 14,
                        i % 3 == 0   ? "red"
                        : i % 3 == 1 ? "blue"
                                     : "NA",
                        1000 + i % 4, i * 7919, i % 2);
  }
  folder.write("a.csv", text);
  Workspace workspace(folder.job("data: {train: a.csv, label: label}\nmodel: {hidden_units: 3}"),
                      disk(), ignore);
  const Encoding& encoding = workspace.model().encoding;
  REQUIRE(encoding.features.size() == 3);
  CHECK(encoding.features[0].values == std::vector<std::string>{"blue", "red"});
  CHECK(encoding.features[1].mean == std::vector{12.0});
  CHECK(encoding.features[1].stddev == std::vector{2.0});
  CHECK(encoding.features[2].values.front() == "01000");
  CHECK(encoding.labels[0].classes == std::vector<std::string>{"0", "1"});
  CHECK(encoding.notes.size() == 2);
}

TEST_CASE("numbers with units are refused, and two spellings of a value are pointed out") {
  const auto infer = [](const std::function<std::string(int)>& cell) {
    const Folder folder;
    std::string text = "x,y\n";
    for (int i = 0; i < 100; ++i) text += fmt::format("{},{}\n", cell(i), i % 2);
    folder.write("a.csv", text);
    return Workspace(folder.job("data: {train: a.csv, label: y}\nmodel: {}"), disk(), ignore)
        .model()
        .encoding;
  };
  CHECK_HAS(error_of([&] { infer([](int i) { return fmt::format("{} kg", 50 + i / 2); }); }),
            "a.csv:2: column 1 (x): \"50 kg\"");
  CHECK_HAS(error_of([&] {
              infer([](int i) { return fmt::format("{}.5{}", i, i % 2 == 0 ? "" : "-"); });
            }),
            "a.csv:3");
  CHECK(infer([](int i) { return i < 30 ? "36 months" : "60 months"; })
            .features.at(0)
            .values.size() == 2);
  CHECK_HAS(infer([](int i) { return i < 30 ? "Oslo" : "oslo."; }).notes.at(0),
            R"("Oslo" and "oslo.")");
}

TEST_CASE("three keys make a regression that predicts in the label's units, by column name") {
  const Folder folder;
  Random random(1);
  std::string text = "area,town,price\n";
  for (int i = 0; i < 500; ++i) {
    const int area = draw(random, 50, 150);
    text += fmt::format("{},{},{}\n", area, i % 2 == 0 ? "Oslo" : "Voss",
                        area * 2000 + (i % 2 == 0 ? 100'000 : 0));
  }
  folder.write("a.csv", text);
  const Job job = folder.job("data: {train: a.csv, label: price}\nmodel: {hidden_units: 16}");
  train(job);
  folder.write("a.csv", "The training data is not needed any more.");
  const auto got =
      predicted_numbers(job, {{folder.write("b.csv", "TOWN,area\nOslo,100\nVoss,70\nnew,\n")}});
  CHECK(distance(std::span(got).first(2), std::vector<float>{300'000, 140'000}) < 3000);
  CHECK(std::abs(got.at(2) - 250'000) < 60'000);
}

TEST_CASE("a step of SGD on each kind of table is the gradient by finite differences") {
  const std::string job = R"(
data: {train: shop.csv, eval: shop.csv, label: z}
features:
  - {type: numeric, column: x0, wide: true}
  - {type: hashed, column: tags, separator: "|", buckets: 7, embedding: 3, shared: both}
  - {type: hashed, column: shop, buckets: 7, embedding: 3, shared: both, wide: true}
  - {type: hashed, column: tags, name: summed, separator: "|", growing: true, embedding: 3, combiner: sum}
model:
  layers:
    - {type: fm, name: pairs, inputs: embeddings, dimension: 3}
    - {type: dense, units: 4, activation: tanh, inputs: [numeric, embeddings]}
  head: {type: regressor, normalize: none, add: pairs}
train: {batch_size: 64, max_steps: 1}
optimizer: {type: sgd}
)";
  // Along the gradient g, the loss falls by the rate times |g|^2.
  const auto after_step = [&](double rate) {
    const Folder folder;
    folder.write("shop.csv", shop_table(64));
    const Job stepped = folder.job(job, {fmt::format("optimizer.learning_rate={}", rate)});
    Variables variables = train(stepped, {1, 3});
    return std::pair(variables, metrics_of(stepped).at("loss"));
  };
  const auto [near, near_loss] = after_step(1e-4);
  const auto [far, far_loss] = after_step(5e-4);
  double squares = 0;
  for (const auto& [name, values] : near) {
    CHECK(values != far.at(name));
    for (std::size_t i = 0; i < values.size(); ++i)
      squares += std::pow((values[i] - far.at(name)[i]) / 4e-4, 2);
  }
  CHECK((near_loss - far_loss) / 4e-4 == doctest::Approx(squares).epsilon(0.01));
}

TEST_CASE("a growing table has a row for each id seen, and no two share one") {
  const Folder folder;
  folder.write("a.csv", "id,y\n9223372036854775807,1\n0,0\n4294967296,1\n0,0\n");
  const Job job = folder.job(R"(
data: {train: a.csv, label: y}
features: [{type: identity, column: id, growing: true}]
model: {}
train: {epochs: 1}
)");
  const auto weights = train(job, {1, 2}).at("linear/linear_model/id/weights");
  REQUIRE(weights.size() == 3);
  CHECK((weights[0] < 0 && weights[1] > 0 && weights[1] == weights[2]));
}

TEST_CASE("classes stay text in a spreadsheet") {
  const Folder folder;
  folder.write("a.csv", "x,y\n1,=2+2\n-1,\"@a,b\"\n");
  const Job job = folder.job("data: {train: a.csv, label: y}\nmodel: {}\ntrain: {epochs: 50}");
  train(job);
  const std::string text = predictions_of(job, job.data.train);
  CHECK_HAS(text, "class,probability_=2+2,\"probability_@a,b\"\n'=2+2,0.");
  CHECK_HAS(text, "\n\"'@a,b\",0.");
}

TEST_CASE("the AUC is the weighted share of pairs in the right order, at any scale") {
  Random random(1);
  for (int round = 0; round < 20; ++round) {
    std::vector<std::array<float, 3>> rows(draw(random, 2, 80));  // Logit, label, weight.
    const auto metric = make_binary_metrics();
    for (int label = 0; auto& row : rows) {
      row = {static_cast<float>(draw(random, -40, -25)), static_cast<float>(label++ % 2),
             static_cast<float>(draw(random, 1, 3))};
      metric->add({{row.data(), 1}, {}, row[1], row[2]});
    }
    double right = 0;
    double pairs = 0;
    for (const auto& high : rows) {
      for (const auto& low : rows) {
        const double weight = high[1] > low[1] ? high[2] * low[2] : 0;
        pairs += weight;
        right += weight * (high[0] > low[0] ? 1 : high[0] == low[0] ? 0.5 : 0);
      }
    }
    MetricValues values;
    metric->report(values);
    CHECK(values["auc"] == doctest::Approx(right / pairs).epsilon(1e-12));
  }
}

}  // namespace troupe::test
