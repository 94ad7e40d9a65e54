#include "tests/support/support.hpp"

#include <zlib.h>

#include <cmath>
#include <filesystem>

namespace troupe::test {

std::vector<float> random_floats(Random& random, std::size_t count) {
  std::vector<float> values(count);
  for (float& value : values)
    value = static_cast<float>(draw(random, -1'000'000, 1'000'000)) / 1e6F;
  return values;
}

double distance(std::span<const float> a, std::span<const float> b) {
  double most = a.size() == b.size() ? 0 : INFINITY;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    const double difference = std::abs(double{a[i]} - b[i]);
    most = std::isnan(difference) ? INFINITY : std::max(most, difference);
  }
  return most;
}

double distance(const std::map<std::string, std::vector<float>>& a,
                const std::map<std::string, std::vector<float>>& b) {
  double most = a.size() == b.size() && !a.empty() ? 0 : INFINITY;
  for (const auto& [name, values] : a)
    most = std::max<double>(most, b.contains(name) ? distance(values, b.at(name)) : INFINITY);
  return most;
}

Folder::Folder()
    : path_(std::filesystem::temp_directory_path() / ("troupe-test-" + disk().unique_word())) {
  std::filesystem::create_directory(path_);
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Folder::write(const std::string& name, std::string_view bytes) const {
  disk().replace(*this / name, bytes, false);
  return *this / name;
}

std::string Folder::read(const std::string& name) const {
  return disk().read_all(*this / name).value();
}

Job Folder::job(const std::string& yaml, const std::vector<std::string>& overrides,
                const Registry& registry) const {
  Setting settings = load_settings(write("job.yaml", yaml + "\nmodel_dir: model\n"));
  for (const std::string& change : overrides) apply_override(settings, change);
  return read_job(settings, std::make_shared<Registry>(registry));
}

std::string shop_table(std::size_t rows, std::uint64_t seed) {
  Random random(seed);
  std::string text = "x0,x1,x2,x3,shop,tags,y,z\n";
  for (std::size_t row = 0; row < rows; ++row) {
    const auto x = random_floats(random, 5);
    const int shop = draw(random, 0, 39);
    std::string tags;
    for (int count = draw(random, 0, 3); count > 0; --count)
      tags += fmt::format("t{}{}", draw(random, 0, 9), count > 1 ? "|" : "");
    const float z = 2 * x[0] - x[1] * x[2] + (shop % 2 == 0 ? 1.0F : -1.0F) + x[4] / 4;
    text += fmt::format("{:.4f},{:.4f},{:.4f},{:.4f},s{},{},{},{:.4f}\n", x[0], x[1], x[2], x[3],
                        shop, tags, z > 0 ? "yes" : "no", z);
  }
  return text;
}

int fuzz_seed() {
  const char* given = std::getenv("TROUPE_FUZZ");
  return given == nullptr ? 1 : std::stoi(given);
}

std::string mutate(std::string bytes, Random& random, std::string_view likely) {
  for (int count = draw(random, 1, 4); count > 0 && !bytes.empty(); --count) {
    const std::size_t at = random() % bytes.size();
    const bool is_likely = !likely.empty() && random() % 4 != 0;
    const char byte = is_likely ? likely[random() % likely.size()] : static_cast<char>(random());
    const int kind = draw(random, 0, 9);
    if (kind < 5) bytes[at] = byte;
    if (kind == 5 || kind == 6) bytes.insert(at, 1, byte);
    if (kind == 7) bytes.insert(at, bytes.substr(random() % bytes.size(), 20));
    if (kind > 7) bytes.erase(at, kind == 8 ? 1 : random() % bytes.size());
  }
  return bytes;
}

std::string gzip(std::string_view bytes) {
  const Folder folder;
  gzFile file = gzopen((folder / "packed").c_str(), "wb1");
  REQUIRE(gzfwrite(bytes.data(), 1, bytes.size(), file) == bytes.size());
  gzclose(file);
  return folder.read("packed");
}

std::string fixture(const std::string& name) { return TROUPE_SOURCE_DIR "/tests/fixtures/" + name; }

}  // namespace troupe::test
