#include "model/files/files.hpp"

namespace troupe {

std::optional<std::string> Files::read_all(const std::string& path) {
  const auto file = open(path);
  if (!file) return std::nullopt;
  std::string text(file->size(), '\0');
  text.resize(file->read_at(0, text));
  return text;
}

void Files::replace(const std::string& path, bool durable, FunctionRef<void(WriteFile&)> write) {
  const std::string temporary = path + ".tmp-" + unique_word();
  try {
    const auto file = create(temporary, Access::usual);
    write(*file);
    if (durable) file->sync();
    rename(temporary, path);
  } catch (...) {
    remove(temporary);
    throw;
  }
}

}  // namespace troupe
