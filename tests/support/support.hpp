#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "model/error.hpp"
#include "model/files/files.hpp"
#include "model/job/job.hpp"
#include "model/job/registry.hpp"

namespace troupe::test {

using Random = std::mt19937_64;

inline int draw(Random& random, int least, int most) {
  return least + static_cast<int>(random() % (most - least + 1));
}
std::vector<float> random_floats(Random& random, std::size_t count);

/// The largest difference between two runs of numbers; infinite if their sizes differ or any is
/// NaN.
double distance(std::span<const float> a, std::span<const float> b);
double distance(const std::map<std::string, std::vector<float>>& a,
                const std::map<std::string, std::vector<float>>& b);

/// A new folder, which is removed with all in it.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;
  std::string read(const std::string& name) const;

  /// Writes job.yaml, and reads it with these overrides. Its model_dir is `model` here.
  Job job(const std::string& yaml, const std::vector<std::string>& overrides = {},
          const Registry& registry = Registry::built_in()) const;

 private:
  std::string path_;
};

inline void ignore(std::string_view /*line*/) {}

/// The message of what an action throws; empty if it throws nothing.
template <class Error = InputError, class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

/// CSV with the columns x0 to x3, `shop` (one of 40), `tags` (up to three, joined by |), the class
/// `y` and the number `z`. Both labels depend on the rest.
std::string shop_table(std::size_t rows, std::uint64_t seed = 1);

/// Fuzz tests are quick and repeat. TROUPE_FUZZ=N makes them N times as long, from the seed N.
int fuzz_seed();
inline int fuzz_rounds(int usual) { return usual * fuzz_seed(); }

/// A few bytes changed, added, repeated or cut. New ones are often among the `likely`.
std::string mutate(std::string bytes, Random& random, std::string_view likely = "");

std::string gzip(std::string_view bytes);
std::string fixture(const std::string& name);

}  // namespace troupe::test

/// What a text lacks; empty if it has the part.
inline std::string lack_of(const std::string& text, const std::string& part) {
  return text.find(part) == std::string::npos ? fmt::format("no `{}` in: {}", part, text) : "";
}
#define CHECK_HAS(...) CHECK(lack_of(__VA_ARGS__) == "")
