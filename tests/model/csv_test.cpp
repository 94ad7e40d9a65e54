#include <regex>

#include "model/input/dataset.hpp"
#include "model/workspace.hpp"
#include "tests/support/support.hpp"

namespace troupe::test {
namespace {

const std::string people_job = R"(
data: {train: people.csv, label: paid}
features:
  - {type: numeric, column: [height, age], normalize: none}
  - {type: vocabulary, column: town, values: [Oslo, "Bergen, west", "Two\nlines"], wide: true}
model: {head: {classes: [no, yes]}}
)";

const std::string clean =
    "height,age,town,paid\n1.75,30,Oslo,yes\n1.5,,\"Bergen, west\",no\n"
    "2.25,41,\"Two\nlines\",yes\n-0.5,7,,no\n";

Examples read(const std::string& bytes, const std::vector<std::string>& changes = {}) {
  const Folder folder;
  folder.write("people.csv", bytes);
  return *Workspace(folder.job(people_job, changes), disk(), ignore).training_data().resident();
}

std::string with(const std::string& pattern, const std::string& replacement,
                 const std::string& text = clean) {
  return std::regex_replace(text, std::regex(pattern), replacement);
}

}  // namespace

TEST_CASE("files as people save them read as the clean one does") {
  const std::string semicolons = with(",(?! west)", ";");
  for (const std::string& bytes :
       {clean,
        gzip(clean),
        gzip(clean.substr(0, 30)) + gzip(clean.substr(30)),
        "\xEF\xBB\xBF" + clean,
        with("\n", "\r\n"),
        with("\n$", ""),
        semicolons,
        with(R"(\.)", ",", semicolons),
        with(",(?! west)", "\t"),
        with(",(?! west)", ", "),
        with("(yes|no)\n", "$1\n\n,,,\n"),
        "Who paid, by town\n\n" + clean,
        "# exported in May\n" + clean,
        with("height,age", "Height,AGE"),
        with(",,\"", ",NA,\""),
        with(",,no", ",?,no"),
        with("1.75", "\"1.75\""),
        with("1.75", "+175e-2"),
        with("(paid|yes|no)\n", "$1,,\n"),
        std::string("paid,town,note,age,height\nyes,Oslo,5\" tall,30,1.75\nno,\"Bergen, west\",,,"
                    "1.5\nyes,\"Two\nlines\",\"say \"\"hi\"\"\",41,2.25\nno,,,7,-.5\n")}) {
    INFO(bytes);
    const Examples got = read(bytes);
    CHECK(got.numeric == std::vector<float>{1.75, 30, 1.5, 0, 2.25, 41, -0.5, 7});
    CHECK(got.ids == std::vector<std::uint64_t>{0, 1, 2});
    CHECK(got.labels == std::vector<float>{1, 1, 0, 1, 1, 1, 0, 1});
  }
}

TEST_CASE("a file with no header takes its names from the job") {
  const std::vector<std::string> named{"data.columns=[height, age, town, paid]"};
  CHECK(read(with("^.*\n", ""), named).numeric == read(clean).numeric);
  CHECK(read(with("^.*\n", "h,a,t,p\n"), named).numeric == read(clean).numeric);
}

TEST_CASE("a bad cell or row is named by file, line and column, or skipped on request") {
  for (const auto& [bytes, complaint] : std::vector<std::pair<std::string, std::string>>{
           {with("41", "forty"), "people.csv:4: column 2 (age): \"forty\" is not a number"},
           {with(",7,", ",7 years,"), "people.csv:6: column 2 (age)"},
           {with("30", "\"1,030\""), "Remove units and thousands marks"},
           {with("1.75", "1e39"), "people.csv:2: column 1"},
           {with("1.75", "inf"), "is not a number"},
           {with("Oslo,", ""), "people.csv:2: the row has 3 cells, not 4"},
           {with("Oslo,yes", "Oslo,"), "the label is missing"},
           {with("Oslo,yes", "Oslo,yes."), R"(label_map: {"yes.": "yes"})"},
           {with(",,no", ",\"open,no"), "people.csv:6: a quote opens here"}}) {
    const std::string& file = bytes;
    CHECK_HAS(error_of([&] { read(file); }), complaint);
    const Examples rest = read(file, {"data.skip_bad_rows=true"});
    CHECK(rest.rows == 3);
    CHECK(rest.tally.skipped_as(Skip::bad) == 1);
  }
}

TEST_CASE("what is ambiguous or no CSV at all is refused, with the cause") {
  const std::string unclear = "height;age;town;paid\n1,750;30;Oslo;yes\n";
  CHECK_HAS(error_of([&] { read(unclear); }), "set `data.decimal`");
  CHECK(read(unclear, {"data.decimal=','"}).numeric.front() == 1.75F);
  CHECK_HAS(error_of([] { read({"\xFF\xFEh\0e\0", 6}); }), "not UTF-8");
  CHECK_HAS(error_of([] { read(gzip(clean).substr(0, 40)); }), "cut short");
  CHECK_HAS(error_of([] { read("age,height,age,town,paid\n1,2,3,Oslo,no\n"); }), "both named");
}

TEST_CASE("fuzz: any bytes give rows or an InputError") {
  Random random(fuzz_seed());
  const std::string records = disk().read_all(fixture("tensorflow/table.tfrecord.gz")).value();
  for (int round = 0; round < fuzz_rounds(1500); ++round) {
    const std::string bytes = mutate(round % 8 == 0 ? records : clean, random, ",;\"\n\r\t .#");
    INFO("round ", round);
    error_of([&] {
      const Examples got = read(bytes, {round % 2 == 0 ? "data.skip_bad_rows=true" : "seed=1"});
      CHECK(got.numeric.size() == 2 * got.rows);
      CHECK(std::ranges::all_of(got.numeric, [](float value) { return std::isfinite(value); }));
    });
  }
}

}  // namespace troupe::test
