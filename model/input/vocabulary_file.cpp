#include "model/input/vocabulary_file.hpp"

#include <sstream>

#include "model/error.hpp"
#include "model/input/byte_reader.hpp"
#include "model/input/cell.hpp"

namespace troupe {

std::vector<std::string> read_vocabulary_file(const std::string& path) {
  ByteReader reader(path);
  std::string text;
  while (reader.append_to(text, std::size_t{1} << 20U)) {
  }
  std::istringstream lines(
      text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0));
  std::vector<std::string> values;
  for (std::string line; std::getline(lines, line);) {
    if (!trimmed(line).empty()) values.emplace_back(trimmed(line));
  }
  if (values.empty())
    throw InputError("the vocabulary {} is empty; put a value on each line", path);
  return values;
}

}  // namespace troupe
