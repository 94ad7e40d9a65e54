// What becomes of columns and labels when the job does not say.
#include <fmt/format.h>

#include <cmath>

#include "tests/support/records.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

const std::string linear_job = "data: {train: a.csv, label: y}\nmodel: {}";
const std::string deep_job = "data: {train: a.csv, label: y}\nmodel: {hidden_units: [4]}";

/// One column of this name, beside a label of two classes.
std::string with_label(const std::string& name, int rows,
                       const std::function<std::string(int)>& cell) {
  return table(name + ",y", rows,
               [&](int row) { return fmt::format("{},{}", cell(row), row % 2); });
}

Label label_of(const Names& cells, const Names& changes = {}) {
  const auto line = [&](int row) {
    return fmt::format("{}.5,{}", row % 9, cells[row % cells.size()]);
  };
  return Reading(linear_job, table("x,y", 60, line), changes).encoding.labels.at(0);
}

}  // namespace

TEST_CASE("a column is judged by all its rows") {
  const Reading late(linear_job, table("a,late,y", 30'000, [](int row) {
                       const std::string cell = row < 25'000 ? "" : fmt::format("{}.5", row % 100);
                       return fmt::format("{}.5,{},{}", row % 7, cell, row % 2);
                     }));
  CHECK(late.feature("late").mean.at(0) == doctest::Approx(50));

  const Reading codes(linear_job, with_label("c", 30'000, [](int row) {
                        return fmt::format("{}{}", row < 21'000 ? "" : "K", row % 30);
                      }));
  CHECK(codes.feature("c").values.size() == 60);
}

TEST_CASE("ids and postal codes become categories, and amounts do not") {
  const auto kind_of = [](const std::string& name) {
    const auto cell = [](int row) { return std::to_string(10'001 + 37 * (row % 45)); };
    return Reading(linear_job, with_label(name, 900, cell)).feature(name).kind;
  };
  for (const char* name : {"user_id", "movieId", "zip", "PostalCode", "store_key"}) {
    CHECK_MESSAGE(kind_of(name) == FeatureKind::vocabulary, name);
  }
  for (const char* name : {"income", "amount_paid", "uric_acid"}) {
    CHECK_MESSAGE(kind_of(name) == FeatureKind::numeric, name);
  }
}

TEST_CASE("whole numbers whose single values predict the label are a category too") {
  Random random(1);
  const std::vector<float> effects = random_floats(random, 100);
  const auto has_category = [&](const std::function<double(int)>& effect) {
    const std::string text = table("a,y", 3000, [&](int) {
      const int value = draw(random, 0, 99);
      return fmt::format("{},{}", value, effect(value) + 0.1 * random_floats(random, 1)[0]);
    });
    return Reading(deep_job, text).has_feature("a_value");
  };
  CHECK(has_category([&](int value) { return effects[value]; }));
  CHECK(!has_category([](int value) { return value / 50.0; }));
}

TEST_CASE("a date gives the parts that its data spans") {
  const Reading year(linear_job, with_label("sold", 336, [](int row) {
                       return fmt::format("2023-{:02}-{:02}", row / 28 + 1, row % 28 + 1);
                     }));
  CHECK(year.column("sold").type == ColumnType::date);
  for (const char* name : {"sold", "sold_month", "sold_weekday"}) CHECK(year.has_feature(name));
  CHECK(!year.has_feature("sold_hour"));
}

TEST_CASE("a spreadsheet's day numbers are dates in a column that is named so") {
  const auto serial = [](int row) { return std::to_string(44'927 + row % 28); };
  const auto spelt = [](int row) { return fmt::format("2023-01-{:02}", row % 28 + 1); };
  const Reading wanted(deep_job, with_label("order_date", 90, spelt));
  const Reading got(deep_job, with_label("order_date", 90, serial));
  CHECK(got.encoding.to_json() == wanted.encoding.to_json());
  const Reading duration(deep_job, with_label("update_time", 90, serial));
  CHECK(duration.column("update_time").type == ColumnType::integer);
}

TEST_CASE("one huge value does not flatten the rest of its column") {
  for (const int sign : {1, -1}) {
    const Reading got(linear_job, with_label("x", 1000, [&](int row) {
                        return std::to_string(row == 999 ? sign * 1e12 : row % 100 - 10.5);
                      }));
    const std::vector<float>& scaled = got.examples.numeric;
    CHECK(std::is_sorted(scaled.begin(), scaled.begin() + 100));
    CHECK(scaled[99] - scaled[0] > 1);
  }
}

TEST_CASE("log1p takes negative counts") {
  const Reading got(linear_job, "x,y\n-3,0\n3,1\n-1,0\n",
                    {"features=[{type: numeric, column: x, normalize: log1p}]"});
  const std::vector wanted{-std::log(4.0F), std::log(4.0F), -std::log(2.0F)};
  CHECK(distance(got.examples.numeric, wanted) < 1e-6);
}

TEST_CASE("null markers leave a column of numbers one of numbers") {
  const auto with_marker = [](const std::string& marker) {
    const auto cell = [&](int row) { return row % 3 == 0 ? fmt::format("{}.5", row) : marker; };
    return Reading(linear_job, with_label("x", 90, cell)).examples.numeric;
  };
  for (const char* marker : {"\\N", "NULL", "None", "nan", "<NA>", "#N/A"}) {
    CHECK_MESSAGE(with_marker(marker) == with_marker(""), marker);
  }
}

TEST_CASE("an unknown marker among numbers is named, however frequent") {
  const auto cell = [](int row) { return row % 2 == 0 ? fmt::format("{}.5", row) : "#DIV/0!"; };
  CHECK_HAS(error_of([&] { Reading(linear_job, with_label("x", 200, cell)); }),
            "a.csv:3: column 1 (x): \"#DIV/0!\"");
}

TEST_CASE("an excluded column and the label are no features") {
  const std::string text = shop_table(50);
  const Reading got(linear_job, text, {"data.exclude=[Z, tags]"});
  CHECK((got.has_feature("x0") && !got.has_feature("z") && !got.has_feature("tags")));
  CHECK_HAS(error_of([&] { Reading(linear_job, text, {"data.exclude=[shops]"}); }), "shops");
  CHECK_HAS(error_of([&] {
              Reading(linear_job, text, {"features=[{type: hashed, column: Y, buckets: 9}]"});
            }),
            "label");
}

TEST_CASE("a model that needs a certain width gets one number for each column") {
  Random random(1);
  const std::string pixels = table("a,b,c,d,y", 200, [&](int row) {
    return fmt::format("{},{}", fmt::join(random_floats(random, 4), ","), row % 2);
  });
  CHECK(Reading(deep_job, pixels).examples.numeric_width > 4);
  const Names reshaping{"model={layers: [{type: reshape, shape: [2, 2, 1]}, {type: flatten}]}"};
  CHECK(Reading(linear_job, pixels, reshaping).examples.numeric_width == 4);
}

TEST_CASE("the positive class is the event, whichever is rarer or sorts later") {
  for (const auto& [event, other] :
       std::vector<std::pair<std::string, std::string>>{{"Yes", "no"},
                                                        {"fraud", "legit"},
                                                        {"click", "no_click"},
                                                        {"1", "-1"},
                                                        {"TRUE", "false"},
                                                        {">50K", "<=50K"},
                                                        {"spam", "ham"},
                                                        {"paid", "unpaid"}}) {
    CHECK(label_of({event, event, other}).classes.back() == event);
    CHECK(label_of({event, other, other}).classes.back() == event);
  }
  CHECK_HAS(label_of({"cat", "dog", "dog"}).describe(), "the positive class is cat");
  CHECK(label_of({"Yes", "No"}, {"model.head.positive=no"}).classes == Names{"Yes", "No"});
  CHECK_HAS(error_of([] { label_of({"a", "b"}, {"model.head.positive=c"}); }), "`positive`");
}

TEST_CASE("labels that differ as text stay apart") {
  CHECK(label_of({"250.1", "250.10", "V45"}).classes.size() == 3);
  CHECK(label_of({"250.1", "250.10", "401.9"}, {"model.head.type=classifier"}).classes.size() == 3);
  CHECK(label_of({"250.1", "250.10", "401.9"}).classes.size() == 3);
  CHECK(label_of({"2.5", "2.50", "3.5", "3.50"}).classes.empty());
  CHECK(label_of({"01", "02", "10"}).classes == Names{"01", "02", "10"});
  CHECK(label_of({"1", "1.0", "0"}).classes.size() == 2);
}

TEST_CASE("soft labels are learnt as probabilities") {
  const Folder folder;
  folder.write("a.csv", table("c,y", 64, [](int row) { return row % 2 == 0 ? "a,0.2" : "b,0.7"; }));
  const Job job = folder.job(linear_job, {"model.head.type=classifier", "train.epochs=300"});
  train(job);
  const auto got = predicted_numbers(job, {{folder.write("b.csv", "c\na\nb\n")}});
  CHECK(distance(got, std::vector{0.8F, 0.2F, 0.3F, 0.7F}) < 0.005);
}

TEST_CASE("a row that lacks one head's label trains only the others") {
  const Folder folder;
  folder.write("a.csv",
               table("c,y,z", 64, [](int row) { return row % 2 == 0 ? "a,1,5" : "a,3,"; }));
  const Job job = folder.job(R"(
data: {train: a.csv, label: y}
features: [{type: vocabulary, column: c, indicator: true}]
model:
  hidden_units: [8]
  head:
    - {type: regressor, name: y, label: y, normalize: none}
    - {type: regressor, name: z, label: z, normalize: none}
optimizer: {type: sgd, learning_rate: 0.02}
train: {epochs: 400}
)");
  train(job);
  const auto got = predicted_numbers(job, {{folder.write("b.csv", "c\na\n")}});
  CHECK(distance(got, std::vector<float>{2, 5}) < 0.01);
}

}  // namespace troupe::test
