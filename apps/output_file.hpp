#pragma once

#include <string>

#include "model/files/files.hpp"

namespace troupe {

/// A path that the user named for a command's result. Symbolic links are followed. A pipe, a device
/// or an open descriptor such as /dev/stdout is written into. A regular file appears whole or not
/// at all, with the owner and permissions of the one that it replaces.
class OutputFile {
 public:
  /// Changes nothing yet. Throws an InputError, which names `flag`, if the path cannot be written.
  OutputFile(const std::string& flag, const std::string& path);

  void write(FunctionRef<void(WriteFile&)> fill) const;

 private:
  void require_writable_descriptor() const;
  void require_writable_path() const;
  void stream(FunctionRef<void(WriteFile&)> fill) const;
  void replace(FunctionRef<void(WriteFile&)> fill) const;

  std::string name_;               // As in "--output model.onnx", for messages.
  std::string target_;             // The path behind any symbolic links.
  std::optional<int> descriptor_;  // If the path names one of this process.
};

}  // namespace troupe
