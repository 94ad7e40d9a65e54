// Every record becomes a row, or is counted as skipped, or is an error.
#include "tests/support/records.hpp"

#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

const std::string sales_job = R"(
data: {train: a.csv, label: price}
features:
  - {type: numeric, column: units, normalize: none}
  - {type: vocabulary, column: shop, values: [north, south, Total]}
model: {head: {type: regressor, normalize: none}}
)";

const std::string header = "shop,units,price";

std::string sale(int row) {
  return fmt::format("{},{},{}", row % 2 == 0 ? "north" : "south", row + 1, 10 * (row + 1));
}

/// The units sum to 820, and the prices to 8,200.
const std::string sales = table(header, 40, sale);

std::string sale_records(int rows) {
  std::string bytes;
  for (int row = 0; row < rows; ++row) {
    bytes += tfrecord({{"shop", "north"}, {"units", std::int64_t{row % 100}}, {"price", 1.0F}});
  }
  return bytes;
}

}  // namespace

TEST_CASE("a row of totals is never trained on, however it is titled") {
  const Reading clean(sales_job, sales);
  for (const char* totals : {"Total,820,8200", "GRAND TOTAL,820,8200", "Summe,820,8200",
                             ",820,8200", "Average,20.5,205", "Total,,8200"}) {
    INFO(totals);
    const Reading got(sales_job, sales + totals + "\n");
    CHECK(got.examples.numeric == clean.examples.numeric);
    CHECK_HAS(got.report, "40 rows read, skipped 1 of totals");
  }
  const Reading kept(sales_job, sales + "Total,820,8200\n", {"data.skip_totals=false"});
  CHECK(kept.examples.rows == 41);
}

TEST_CASE("totals may stand at the top, or between groups with no title") {
  const Reading clean(sales_job, sales);
  const std::string on_top = header + "\nTotal,820,8200" + sales.substr(header.size());
  CHECK(Reading(sales_job, on_top).examples.numeric == clean.examples.numeric);
  const std::string rollup = table(header, 40, [](int row) {
    return sale(row) + (row == 19 ? "\n,210,2100" : "") +
           (row == 39 ? "\n,610,6100\n,820,8200" : "");
  });
  CHECK(Reading(sales_job, rollup).examples.numeric == clean.examples.numeric);
}

TEST_CASE("a shop that is called Total is data") {
  CHECK(Reading(sales_job, sales + "Total,7,70\n").examples.rows == 41);
  CHECK(Reading(sales_job, sales + "Total,7,70\nnorth,1,10\n").examples.rows == 42);
  CHECK(Reading(sales_job, header + "\nTotal,7,70" + sales.substr(header.size())).examples.rows ==
        41);
  CHECK(Reading(sales_job, table(header, 3, sale) + "Total,400,9\n").examples.rows == 4);
}

TEST_CASE("files that were joined with their headers read as one, also with only text in them") {
  const Reading joined(sales_job, sales + "SHOP,Units,Price\n" + sale(40) + "\n" + sales);
  CHECK(joined.examples.rows == 81);
  CHECK_HAS(joined.report, "skipped 2 of headers");

  const std::string words = "colour,kind\nred,a\nblue,b\n";
  const Reading inferred("data: {train: a.csv, label: kind}\nmodel: {}", words + words);
  CHECK(inferred.encoding.labels[0].classes == Names{"a", "b"});
  CHECK(inferred.feature("colour").values == Names{"blue", "red"});
}

TEST_CASE("two stray quotes swallow no rows between them") {
  const std::string stray = table(header, 100, [](int row) {
    if (row == 10) return std::string("\"north,1,10");
    return row == 30 ? std::string("5\",1,10") : sale(row);
  });
  CHECK_HAS(error_of([&] { Reading(sales_job, stray); }), "a.csv:12");
  CHECK(Reading(sales_job, stray, {"data.skip_bad_rows=true"}).examples.rows == 99);
}

TEST_CASE("skipping has a ceiling") {
  const auto with_bad_rows = [](int bad) {
    return table(header, 200, [&](int row) { return row < bad ? "north,many,1" : sale(row); });
  };
  const Names skipping{"data.skip_bad_rows=true"};
  CHECK_HAS(Reading(sales_job, with_bad_rows(9), skipping).report, "191 rows read, skipped 9 bad");
  CHECK_HAS(error_of([&] { Reading(sales_job, with_bad_rows(12), skipping); }),
            "data.max_skipped_share");
  const Reading raised(sales_job, with_bad_rows(12), {skipping[0], "data.max_skipped_share=0.1"});
  CHECK(raised.examples.rows == 188);
}

TEST_CASE("damage to any byte of a TFRecord names that record, and skipping loses only it") {
  const std::string sound = sale_records(50);
  const std::size_t record_bytes = sound.size() / 50;
  for (std::size_t byte = 0; byte < record_bytes; ++byte) {
    INFO("byte ", byte);
    std::string damaged = sound;
    damaged[20 * record_bytes + byte] ^= 0x10;
    CHECK_HAS(error_of([&] { Reading(sales_job, damaged); }), "record 21");
    const Examples rest = Reading(sales_job, damaged, {"data.skip_bad_rows=true"}).examples;
    REQUIRE(rest.rows == 49);
    CHECK((rest.numeric[19] == 19 && rest.numeric[20] == 21));
  }
}

TEST_CASE("the report gives each column's share of missing and unseen values") {
  const std::string gaps = table(header, 40, [](int row) {
    return fmt::format("{},{},1", row < 4 ? "east" : "north", row % 4 == 0 ? "" : "2");
  });
  const std::string report = Reading(sales_job, gaps).report;
  CHECK_HAS(report, "column shop: 10% unseen");
  CHECK_HAS(report, "column units: 25% missing (10 of the rows)");
}

TEST_CASE("predict gives one row for each record, and carries keys through as text") {
  const Folder folder;
  folder.write("a.csv", sales);
  const Job job = folder.job(sales_job, {"train.epochs=1"});
  train(job);
  const DataSet data{
      {folder.write("b.csv", "order,shop,units\n007,north,1\n,,\n\n\"a,b\",new,\n=1+1,south,2\n")}};
  CHECK(predicted_numbers(job, data).size() == 4);
  const std::string text = predictions_of(job, data, {"order"});
  CHECK(text.starts_with("order,prediction\n007,"));
  for (const char* key : {"\n,", "\n\"a,b\",", "\n'=1+1,"}) CHECK_HAS(text, key);
  CHECK_HAS(error_of([&] { predictions_of(job, data, {"orders"}); }), "orders");

  // Skipping would put every later prediction beside the wrong record.
  const Job skipping = folder.job(sales_job, {"train.epochs=1", "data.skip_bad_rows=true"});
  const DataSet bad{{folder.write("c.csv", "shop,units\nnorth,1\nnorth,many\n")}};
  CHECK_HAS(error_of([&] { predictions_of(skipping, bad); }), "c.csv:3");
}

TEST_CASE("a format that Troupe does not read is named") {
  using namespace std::string_literals;
  for (const auto& [bytes, name] : std::vector<std::pair<std::string, std::string>>{
           {"PAR1\x15\x04\x15\x10\0\0\0\0PAR1"s, "Parquet"},
           {"1 3:0.5 10:1\n0 2:1.5 7:1\n1 1:2 3:1\n", "libsvm"},
           {"shop::units::price\nnorth::1::10\nsouth::2::20\n", "::"}}) {
    const std::string& file = bytes;
    CHECK_HAS(error_of([&] { Reading(sales_job, file); }), name);
  }
}

TEST_CASE("a TFRecord's keys count wherever they first occur, and in any letter case") {
  const std::string late = tfrecord({{"UNITS", 7.0F}, {"promo", 1.5F}, {"price", 2.5F}});
  const std::string bytes = sale_records(2000) + late;
  CHECK(Reading(sales_job, bytes).examples.numeric.back() == 7);
  CHECK(Reading("data: {train: a.csv, label: price}\nmodel: {}", bytes).has_feature("promo"));
}

TEST_CASE("text in another encoding is an error, and no unseen value") {
  CHECK_HAS(error_of([] { Reading(sales_job, sales + "K\xF6ln,1,10\n"); }), "not UTF-8");
}

}  // namespace troupe::test
