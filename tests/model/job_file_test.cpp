#include "model/job/setting.hpp"
#include "tests/support/training.hpp"

namespace troupe::test {
namespace {

std::string canonical(const std::string& text) { return parse_settings(text, "job").canonical(); }

std::string error_in(const std::string& text) {
  return error_of([&] { parse_settings(text, "job"); });
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

}  // namespace

TEST_CASE("job file: the canonical text is the one that released checkpoints were made with") {
  const std::string released = "(a=(=4:1.50,=2:-0,=4:true,=3:1e3),b=(c=3:x y))";
  CHECK(canonical("b: {c: x y, d: ~}\na: [1.50, -0, true, 1e3]") == released);
  CHECK(canonical(R"({"b": {"c": "x y", "d": null}, "a": [1.50, -0, true, 1e3]})") == released);
}

TEST_CASE("job file: merge keys give what the job would be if written out") {
  const std::string anchors = "a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2, z: 2}\n";
  const std::string plain = "a: {x: 1, y: 1}\nb: {x: 1, y: 2, z: 2}\n";
  for (const auto& [merged, written_out] : std::vector<std::pair<std::string, std::string>>{
           {"{<<: *a}", "{x: 1, y: 1}"},
           {"{x: 3, <<: *a}", "{x: 3, y: 1}"},
           {"{<<: *a, x: 3}", "{x: 3, y: 1}"},
           {"{<<: *a, x: null}", "{y: 1}"},
           {"{<<: [*a, *b]}", "{x: 1, y: 1, z: 2}"},
           {"{<<: [*b, *a]}", "{x: 1, y: 2, z: 2}"},
           {"{<<: {w: {p: 1}}, w: {q: 2}}", "{w: {q: 2}}"}}) {
    CHECK(canonical(fmt::format("{}c: {}", anchors, merged)) ==
          canonical(fmt::format("{}c: {}", plain, written_out)));
  }
  CHECK(parse_settings("'<<': {x: 1}", "job").find("<<") != nullptr);
  CHECK_HAS(error_in("a: 1\n<<: 2"), "job:2: `<<` merges a map");
}

TEST_CASE("job file: JSON keeps its escapes, its tabs and its lines") {
  const Setting read = parse_settings(
      "{\n\t\"a\":\t1\n,\n\t\"b\"\n:\"\\ud83d\\ude00 \\u00e9 \\/ \\b\\f\\n\\r\\t \\\" \\\\\"}",
      "job");
  CHECK(read.find("b")->text == "😀 é / \b\f\n\r\t \" \\");
  CHECK(read.find("a")->where == "job:2");
  CHECK(read.find("b")->where == "job:4");
  CHECK_HAS(error_in("{\"a\": 1,\n\"a\": 2}"), "job:2: the key \"a\" is given twice");
  CHECK_HAS(error_of([] { parse_settings("{\"a\": 1,\n\"b\": [}", "job.json"); }),
            "job.json:2: this is not valid JSON");
}

TEST_CASE("job file: hostile sizes are refused") {
  CHECK_HAS(error_in("a: &a " + repeated("x", 100'000) + "\nb: [" + repeated("*a,", 1000) + "]"),
            "the aliases unfold");
  CHECK_HAS(error_in("[a" + repeated(",a", 3'100'000) + "]"), "commas, quotes, brackets");
  CHECK_HAS(error_in("[1" + repeated(",1", 2'100'000) + "]"), "over 1000000 values");
  CHECK_HAS(error_in(repeated("[", 100'000)), "levels deep");
  CHECK_HAS(error_in(repeated("- ", 100'000)), "levels deep");
  CHECK_HAS(error_in("&a {<<: *a}"), "inside the value that it names");
  CHECK_HAS(error_in("%TAG !e! " + repeated("x", 1000) + "\n---\n!e!a 1"), "the tag is too long");

  std::string chain = "a0: &a0 {x: 1}\n";
  for (int i = 1; i < 100; ++i) chain += fmt::format("a{0}: &a{0} {{<<: *a{1}}}\n", i, i - 1);
  CHECK_HAS(error_in(chain), "levels deep");
}

TEST_CASE("job file: a hostile override is refused in a short message") {
  for (const std::string& assignment :
       {repeated("a.", 50'000) + "a=1",
        "a=[&a [" + repeated("1,", 500) + "], " + repeated("*a,", 500) + "]"}) {
    Setting settings = Setting::map();
    const std::string error = error_of([&] { apply_override(settings, assignment); });
    CHECK_HAS(error, "over");
    CHECK(error.size() < 300);
  }
}

TEST_CASE("job file: a large vocabulary and many columns are read") {
  std::string yaml = "model: {}\nfeatures:\n- type: vocabulary\n  column: c0\n  values:\n";
  for (int i = 0; i < 400'000; ++i) yaml += fmt::format("  - v{}\n", i);
  yaml += "data:\n  train: a.csv\n  label: c1\n  columns:\n";
  for (int i = 0; i < 100'000; ++i) yaml += fmt::format("  - c{}\n", i);
  const Job job = Folder().job(yaml);
  CHECK(job.features->front().values.size() == 400'000);
  CHECK(job.data.records.columns.back() == "c99999");
}

}  // namespace troupe::test
