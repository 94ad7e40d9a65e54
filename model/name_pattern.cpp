#include "model/name_pattern.hpp"

#include <regex>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {

std::vector<bool> select_names(std::span<const std::string> patterns,
                               std::span<const std::string> names, const std::string& key) {
  std::vector<bool> selected(names.size());
  for (const auto& pattern : patterns) {
    bool any = false;
    try {
      const std::regex expression(pattern);
      const auto matches = [&](const std::string& name) {
        return std::regex_search(name, expression, std::regex_constants::match_continuous);
      };
      for (std::size_t i = 0; i < names.size(); ++i) {
        const bool wanted = matches(names[i] + ":0") ||
                            (pattern.ends_with('$') && pattern.find("(?!") == std::string::npos &&
                             matches(names[i]));
        if (wanted) selected[i] = any = true;
      }
    } catch (const std::regex_error& error) {
      throw InputError("`{}`: {} is not a regular expression that Troupe reads: {}", key,
                       in_quotes(pattern), error.what());
    }
    if (!any) {
      throw InputError("`{}`: the pattern {} matches no variable from its start. They are {}", key,
                       in_quotes(pattern), name_list(names));
    }
  }
  return selected;
}

}  // namespace troupe
