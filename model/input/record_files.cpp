#include "model/input/record_files.hpp"

#include <algorithm>
#include <set>

#include "model/files/record_frame.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// Each takes about 90 kB.
constexpr std::uint64_t max_seek_points = 256;
constexpr std::uint64_t min_seek_spacing = 1U << 20U;

}  // namespace

RecordFiles::RecordFiles(std::vector<std::string> paths, RecordOptions options,
                         ColumnRequest request, Log log, const FileList* list)
    : paths_(std::move(paths)),
      options_(std::move(options)),
      request_(std::move(request)),
      log_(std::move(log)),
      list_(list),
      seek_spacing_(min_seek_spacing +
                    (list != nullptr ? list->unpacked_bytes() / max_seek_points : 0)),
      files_(paths_.size()) {}

RecordFiles::File& RecordFiles::opened(std::size_t index) const {
  File& file = files_[index];
  const std::lock_guard lock(file.opening);
  if (file.format) return file;
  file.start.emplace(paths_[index]);
  if (list_ != nullptr) list_->require_same(index, paths_[index]);
  file.points.emplace(*file.start, seek_spacing_);
  file.format = open_records(paths_[index], options_, request_);
  return file;
}

std::vector<std::string> RecordFiles::columns() const {
  for (std::size_t file = 0; file < files_.size(); ++file) {
    auto names = opened(file).format->columns();
    if (!names.empty()) return names;
  }
  throw InputError("{} has no rows", name_list(paths_));
}

std::vector<std::string> RecordFiles::all_columns() const {
  std::vector<std::string> names = columns();
  std::set<std::string> known;
  for (const std::string& name : names) known.insert(folded(name));
  for (std::size_t file = 0; file < files_.size(); ++file) {
    for (std::string& name : opened(file).format->sparse_columns()) {
      if (known.insert(folded(name)).second) names.push_back(std::move(name));
    }
  }
  return names;
}

bool RecordFiles::is_plain_text(std::size_t file) const {
  ByteReader reader(paths_[file]);
  if (reader.is_compressed()) return false;
  std::string header;
  reader.append_to(header, record_frame::header_bytes);
  return !record_frame::payload_bytes(header);
}

BlockReader RecordFiles::block_reader(std::size_t file) const {
  const File& open = opened(file);
  return {*open.start, *open.format};
}

RangeReader RecordFiles::range_reader(std::size_t file) const {
  File& open = opened(file);
  return {*open.points, *open.format};
}

void RecordFiles::each_row(const Block& block, Tally& tally,
                           FunctionRef<void(const Row&)> visit) const {
  opened(block.file).format->parse(block, visit, [&](Skip kind, const BadRow& bad, std::size_t at) {
    report_skip(kind, bad, block, at);
    ++tally.skipped[static_cast<std::size_t>(kind)];
  });
}

void RecordFiles::report_skip(Skip kind, const BadRow& bad, const Block& block,
                              std::size_t at) const {
  const auto place = [&] {
    return files_[block.file].format->locate(block.offset + at, bad.column);
  };
  if (kind == Skip::bad && !options_.skip_bad_rows) {
    const char* aside = request_.wants_empty_rows ? " (a prediction can skip no record)" : "";
    throw InputError("{}: {}{}", place(), bad.problem, aside);
  }
  if (!log_ || reported_[static_cast<std::size_t>(kind)].exchange(true)) return;
  if (kind == Skip::bad)
    log_(fmt::format("skipping bad rows, such as {}: {}", place(), bad.problem));
  if (kind == Skip::header || kind == Skip::totals) {
    log_(fmt::format("warning: {} is {}, and is left out; `data.skip_totals: false` keeps it",
                     place(), kind == Skip::header ? "the header again" : "a row of totals"));
  }
}

bool AllBlocks::next(Block& block) {
  for (; file_ < files_.paths().size(); ++file_) {
    if (!reader_) reader_.emplace(files_.block_reader(file_));
    block.file = file_;
    if (reader_->next(block)) return true;
    reader_.reset();
  }
  return false;
}

}  // namespace troupe
