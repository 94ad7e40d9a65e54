#pragma once

#include "model/features/encoding.hpp"
#include "model/files/files.hpp"
#include "model/input/file_list.hpp"
#include "model/job/job.hpp"

namespace troupe {

/// What a pass over the data found, kept in model_dir until a checkpoint has it.
class EncodingCache {
 public:
  EncodingCache(Files& files, const Job& job, const FileList& data);

  /// Nothing if there is none for this job and data, or if it is damaged.
  std::optional<Encoding> read() const;
  void write(const Encoding& encoding) const;

 private:
  std::string first_line(std::string_view body) const;

  Files& files_;
  std::string path_;
  std::uint64_t key_;
};

}  // namespace troupe
