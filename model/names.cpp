#include "model/names.hpp"

#include <farmhash.h>
#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <vector>

namespace troupe {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> costs(b.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = costs[j];
      costs[j] = std::min({replaced, costs[j] + 1, costs[j - 1] + 1});
    }
  }
  return costs.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

bool same_name(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a.empty() || strncasecmp(a.data(), b.data(), a.size()) == 0);
}

std::string nearest_name(std::string_view name, std::span<const std::string> candidates) {
  const std::string wanted = lower_case(name.substr(0, 200));
  const auto distance = [&](std::string_view candidate) {
    const std::string other = lower_case(candidate.substr(0, 200));
    // "steps" is nearer to "max_steps" than to any short key.
    const bool within = wanted.size() > 2 && other.find(wanted) != std::string::npos;
    return std::min(edit_distance(wanted, other), within ? 2 : std::string::npos);
  };
  const auto best = std::ranges::min_element(candidates, {}, distance);
  return best == candidates.end() ? "" : *best;
}

std::string joined(std::span<const std::string> names, std::string_view separator) {
  return fmt::to_string(fmt::join(names, separator));
}

std::string name_list(std::span<const std::string> names) {
  constexpr std::size_t shown = 12;
  if (names.size() <= shown + 4) return joined(names, ", ");
  return fmt::format("{} and {} more", joined(names.first(shown), ", "), names.size() - shown);
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t shown = 80;
  return fmt::format("{:?}{}", text.substr(0, shown), text.size() > shown ? "..." : "");
}

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string shape_text(std::span<const std::int64_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::string bytes_text(double bytes) {
  if (bytes < 1000) return fmt::format("{:.0f} B", bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    bytes /= 1000;
    if (bytes < 1000) return fmt::format("{:.1f} {}", bytes, unit);
  }
  return fmt::format("{:.1f} TB", bytes / 1000);
}

std::uint64_t fingerprint(std::string_view bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}

}  // namespace troupe
