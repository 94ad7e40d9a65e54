// A value has one meaning, however it is spelt.
#include <fmt/chrono.h>

#include <ctime>
#include <set>

#include "model/input/date.hpp"
#include "tests/support/records.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

using Ids = std::vector<std::uint64_t>;

const std::string hashed_job = R"(
data: {train: a.csv, label: y}
features: [{type: hashed, column: c, growing: true}]
model: {head: {type: regressor, normalize: none}}
)";

/// The ids of these cells, in a column of this type.
Ids hashes_of(const Names& cells, const std::string& type) {
  const auto line = [&](int row) { return fmt::format("\"{}\",1", cells[row]); };
  const std::string text = table("c,y", static_cast<int>(cells.size()), line);
  return Reading(hashed_job, text, {"data.types.c=" + type}).examples.ids;
}

std::size_t distinct(const Ids& ids) { return std::set(ids.begin(), ids.end()).size(); }

const std::string inferred_job = "data: {train: a.csv, label: y}\nmodel: {}";

Reading infer_from(const Names& cells) {
  return {inferred_job, table("c,y", 60, [&](int row) {
            return fmt::format("{},{}", cells[row % cells.size()], row % 7);
          })};
}

}  // namespace

TEST_CASE("each type joins the spellings of one value, and no others") {
  struct Case {
    std::string type;
    Names same;
    std::string other;
  };
  for (const Case& each : std::vector<Case>{
           {"integer", {"17", "17.0", "017", "+17", " 17"}, "170"},
           {"integer", {"9007199254740993", "9007199254740993.0"}, "9007199254740992"},
           {"number", {"2.5", "2.50", "25e-1"}, "2.51"},
           {"boolean", {"true", "TRUE", "True", "yes", "1"}, "false"},
           {"date", {"2024-03-25", "25 Mar 2024", "25.03.2024", "2024/03/25"}, "2024-03-26"},
           {"text", {"Café noir", "CAFÉ NOIR", "Cafe\u0301\u00a0noir"}, "Cafe noir"},
           {"code", {"Café noir", "Cafe\u0301\u00a0noir"}, "café noir"},
           {"trimmed", {"17", " 17 "}, "17.0"},
           {"exact", {"NA"}, "NA "}}) {
    INFO(each.type, ": ", each.same.front());
    Names cells = each.same;
    CHECK(distinct(hashes_of(cells, each.type)) == 1);
    cells.push_back(each.other);
    const Ids ids = hashes_of(cells, each.type);
    CHECK(ids.size() == cells.size());
    CHECK(distinct(ids) == 2);
  }
}

TEST_CASE("an id is the same from CSV and from TFRecord, in crosses too") {
  const std::string job = R"(
data: {train: a.csv, label: y}
features:
  - {type: hashed, column: user, buckets: 100000}
  - {type: vocabulary, column: item, values: [5, 17]}
  - {type: crossed, columns: [user, town], buckets: 100000}
model: {head: {type: regressor, normalize: none}}
)";
  const auto record = [](const ExampleValue& user, const ExampleValue& item) {
    return tfrecord({{"user", user}, {"item", item}, {"town", "Oslo"}, {"y", 1.0F}});
  };
  const Ids wanted = Reading(job, record(std::int64_t{42}, std::int64_t{17})).examples.ids;
  REQUIRE(wanted.size() == 3);
  for (const std::string& bytes :
       Names{"user,item,town,y\n42,17,Oslo,1\n", "user,item,town,y\n42.0,17.0,Oslo,1\n",
             record("42", "17"), record(42.0F, 17.0F)}) {
    CHECK(Reading(job, bytes).examples.ids == wanted);
  }
}

TEST_CASE("a date reads as the C library counts it, in every spelling") {
  Random random(fuzz_seed());
  for (int round = 0; round < fuzz_rounds(300); ++round) {
    const std::time_t day = std::time_t{86400} * draw(random, -20'000, 40'000);
    const std::time_t moment = day + draw(random, 0, 86'399);
    const std::tm parts = fmt::gmtime(moment);
    const auto read = [&](const char* form, DateOrder order = DateOrder::unknown) {
      std::array<char, 64> text{};
      REQUIRE(std::strftime(text.data(), text.size(), form, &parts) > 0);
      return static_cast<std::time_t>(parse_date(text.data()).in_order(order).value_or(-1));
    };
    INFO(moment);
    for (const char* form : {"%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%Y"}) {
      CHECK(read(form) == day);
    }
    CHECK(read("%d/%m/%Y", DateOrder::day_first) == day);
    CHECK(read("%m/%d/%Y %I:%M:%S %p", DateOrder::month_first) == moment);
    CHECK(read("%Y-%m-%dT%H:%M:%SZ") == moment);
    CHECK(read("%Y-%m-%d %H:%M:%S+02:00") == moment - 7200);
    const DateParts got = parts_of_date(static_cast<double>(moment));
    CHECK(std::array{got.month, got.day, got.weekday, got.hour} ==
          std::array{parts.tm_mon + 1, parts.tm_mday, (parts.tm_wday + 6) % 7, parts.tm_hour});
  }
  CHECK(!parse_date("2023-02-29").is_date());
}

TEST_CASE("the order of day and month comes from the column, or is asked for") {
  const auto dated = [](const std::string& form, int days) {
    return table("c,y", 60, [&](int row) {
      return fmt::format(fmt::runtime(form + ",{2}"), row % days + 1, row % 11 + 1, row % 2);
    });
  };
  const auto numbers = [](const std::string& text, const Names& changes = {}) {
    return Reading(inferred_job, text, changes).examples.numeric;
  };
  const std::string iso = "2024-{1:02}-{0:02}";
  CHECK(numbers(dated("{0}/{1}/2024", 28)) == numbers(dated(iso, 28)));
  CHECK(numbers(dated("{1}/{0}/2024", 28)) == numbers(dated(iso, 28)));
  CHECK(numbers(dated("2024{1:02}{0:02}", 28)) == numbers(dated(iso, 28)));
  const std::string unclear = dated("{0}/{1}/2024", 12);
  CHECK_HAS(error_of([&] { numbers(unclear); }), "data.date_order");
  CHECK(numbers(unclear, {"data.date_order=day_first"}) == numbers(dated(iso, 12)));
}

TEST_CASE("inference joins spellings, unless the case is meant") {
  CHECK(infer_from({"Oslo", "OSLO", "oslo", "Voss"}).feature("c").values.size() == 2);
  CHECK(infer_from({"AA", "Aa", "aa"}).feature("c").values.size() == 3);
}

TEST_CASE("NA is a region among regions, and a listed value is never missing") {
  CHECK(infer_from({"EU", "NA", "APAC"}).feature("c").values == Names{"APAC", "EU", "NA"});
  CHECK(infer_from({"EU", "NA", "Other", "Rest of World"}).feature("c").values.size() == 4);
  CHECK(infer_from({"red", "NA", "blue"}).feature("c").values == Names{"blue", "red"});
  const Reading listed(hashed_job, "c,y\nnull,1\nN/A,1\n?,1\n",
                       {"features=[{type: vocabulary, column: c, values: ['?', 'null']}]"});
  CHECK(listed.examples.ids == Ids{1, 0});
}

TEST_CASE("numbers keep their digits until they are scaled") {
  // In float32 these are all one number.
  const Reading got = infer_from({"1000000000000.25", "1000000000000.75"});
  CHECK(distance(std::span(got.examples.numeric).first(2), std::vector<float>{-1, 1}) < 1e-3);
}

TEST_CASE("a model reads new data by the types that it was trained with") {
  const Folder folder;
  folder.write("a.csv", table("shop_id,open,town,y", 60, [](int row) {
                 return fmt::format("{},{},{},{}", 17 + row % 3, row % 2 == 0,
                                    row % 5 == 0 ? "Tromsø by" : "Voss", row % 30);
               }));
  const Job job = folder.job(inferred_job, {"train.epochs=5"});
  train(job);
  const auto predict = [&](const std::string& row) {
    return predicted_numbers(job, {{folder.write("b.csv", "shop_id;open;town\n" + row)}});
  };
  const auto wanted = predict("17;true;Tromsø by");
  CHECK(predict("17,0;TRUE;TROMSØ\u00a0BY") == wanted);
  for (const char* row : {"18;true;Tromsø by", "17;false;Tromsø by", "17;true;Voss"}) {
    CHECK(predict(row) != wanted);
  }
}

TEST_CASE("a year of two digits is the one nearest to the training data") {
  const Folder folder;
  folder.write("a.csv", table("born,y", 60,
                              [](int row) { return fmt::format("{}-06-25,{}", 1910 + row, row); }));
  const Job job = folder.job(inferred_job, {"train.epochs=5"});
  train(job);
  const std::string dates = "born\n1915-06-25\n6/25/15\n25-Jun-15\n25.06.15\n";
  const auto got = predicted_numbers(job, {{folder.write("b.csv", dates)}});
  CHECK(std::ranges::count(got, got.at(0)) == 4);
  CHECK(!parse_date("1.2.10").is_date());
}

}  // namespace troupe::test
