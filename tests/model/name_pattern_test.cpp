#include "model/name_pattern.hpp"

#include <regex>

#include "tests/support/support.hpp"

namespace troupe::test {
namespace {

using Names = std::vector<std::string>;

const Names names{"body/kernel", "body/bias", "final_layer/kernel", "Aux_logits/bias", "é/bias"};

/// A digit for each of the names.
std::string selection(const std::string& pattern) {
  std::string digits;
  for (const bool is_selected : select_names({&pattern, 1}, names, "key")) {
    digits += is_selected ? '1' : '0';
  }
  return digits;
}

}  // namespace

TEST_CASE("patterns select what std::regex does, where it reads them") {
  for (const std::string pattern :
       {".*", "body", "^(?!.*final_layer*|.*aux_logits*)", "(?=.*bias)b", ".*/bias:0", R"(\w+/b)",
        "[a-f]{2,3}n|A", "(body|final_layer)/kernel", ".*?_l"}) {
    std::string expected;
    for (const std::string& name : names) {
      const std::string tensor = name + ":0";
      const bool found =
          std::regex_search(tensor, std::regex(pattern), std::regex_constants::match_continuous);
      expected += found ? '1' : '0';
    }
    CHECK(selection(pattern) == expected);
  }
}

TEST_CASE("patterns have Python's syntax") {
  CHECK(selection("(?i)aux") == "00010");
  CHECK(selection("(?P<first>b)ody/(?P=first)") == "01000");
  CHECK(selection(R"(.*kernel:0\Z)") == "10100");
  CHECK(selection(R"(.*kernel\Z)") == "10100");
  CHECK(selection(".*kernel$") == "10100");
  CHECK(selection("[a-z]{,4}/") == "11000");
  CHECK(selection(".*(?<!bias):0") == "10100");
  CHECK(selection("(?x) body / kernel  # a comment") == "10000");
  CHECK(selection("./bias") == "00001");
  CHECK(selection("\\u00e9") == "00001");
  CHECK(selection("\\U000000e9") == "00001");
}

TEST_CASE("patterns that would take too long are refused") {
  const auto error = [](const Names& patterns, const Names& among) {
    return error_of([&] { select_names(patterns, among, "key"); });
  };
  CHECK_HAS(error({R"((.*)*(.*)*\d\d)"}, {std::string(60, 'a')}), "takes too long");
  CHECK_HAS(error({std::string(30'000, '(') + std::string(30'000, ')')}, names), "nested");
  // No single match is slow here, but all together are.
  CHECK_HAS(error(Names(1000, ".*.*b"), Names(1000, "b" + std::string(200, 'a'))),
            "takes too long");
}

}  // namespace troupe::test
