#include "model/input/vocabulary_file.hpp"

#include <sstream>

#include "model/error.hpp"
#include "model/input/byte_reader.hpp"
#include "model/input/spelling.hpp"

namespace troupe {

std::vector<std::string> read_vocabulary_file(const std::string& path) {
  constexpr std::size_t max_vocabulary_bytes = std::size_t{500} << 20U;
  const auto too_large = [&] {
    return InputError("the vocabulary {} has over {} values or 500 MiB; use a `hashed` feature",
                      path, max_listed_values);
  };
  ByteReader reader(path);
  std::string text;
  while (reader.append_to(text, std::size_t{1} << 20U)) {
    if (text.size() > max_vocabulary_bytes) throw too_large();
  }
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  std::istringstream lines(std::move(text));
  std::vector<std::string> values;
  for (std::string line; std::getline(lines, line);) {
    if (!trimmed(line).empty()) values.emplace_back(trimmed(line));
    if (values.size() > max_listed_values) throw too_large();
  }
  if (values.empty())
    throw InputError("the vocabulary {} is empty; put a value on each line", path);
  return values;
}

}  // namespace troupe
