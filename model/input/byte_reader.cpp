#include "model/input/byte_reader.hpp"

#include <glob.h>
#include <isa-l/igzip_lib.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr double max_brace_choices = 10'000;
constexpr std::size_t max_pattern_bytes = 65'536;

/// No fewer than the patterns that its braces stand for.
double count_brace_choices(std::string_view pattern) {
  double choices = 1;
  double in_group = 1;
  int depth = 0;
  for (const char c : pattern) {
    if (c == '{' && ++depth > 1) choices *= 2;
    if (c == ',' && depth > 0) ++in_group;
    if (c != '}' || depth == 0) continue;
    --depth;
    choices *= in_group;
    in_group = 1;
  }
  return choices;
}

std::int64_t nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

std::vector<std::string> expand_patterns(const std::vector<std::string>& patterns) {
  std::vector<std::string> paths;
  double choices = 0;
  for (const auto& pattern : patterns) {
    std::error_code ignored;
    if (std::filesystem::exists(pattern, ignored)) {
      paths.push_back(pattern);
      continue;
    }
    choices += count_brace_choices(pattern) - 1;
    if (choices > max_brace_choices || pattern.size() > max_pattern_bytes) {
      throw InputError("the pattern {} is too long, or its braces give over {} choices; use `*`",
                       in_quotes(pattern), max_brace_choices);
    }
    glob_t found{};
    const int status = glob(pattern.c_str(), GLOB_BRACE, nullptr, &found);
    if (status == 0) paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    if (status != 0) {
      throw InputError("no data file matches {}; paths in a job file are relative to that file",
                       pattern);
    }
  }
  return paths;
}

FileStamp FileStamp::of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) {
    if (errno == ENOENT) throw InputError("there is no file {}", path);
    throw InputError("cannot read {}: {}", path, std::generic_category().message(errno));
  }
  if (S_ISDIR(status.st_mode)) {
    throw InputError("{0} is a folder; name its files with a glob such as {0}/*.csv", path);
  }
  if (!S_ISREG(status.st_mode)) {
    throw InputError("{} is a pipe or a device, which cannot be read twice; save it as a file",
                     path);
  }
  return {static_cast<std::uint64_t>(status.st_size), nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

std::unique_ptr<ReadFile> open_data_file(const std::string& path) {
  FileStamp::of(path);
  try {
    if (auto file = disk().open(path)) return file;
  } catch (const Failure& failure) {
    throw InputError("{}", failure.what());
  }
  throw InputError("there is no file {}", path);
}

ByteReader::ByteReader(std::string path) : path_(std::move(path)), stamp_(FileStamp::of(path_)) {
  std::array<char, 3> magic{};
  open_data_file(path_)->read_at(0, magic);
  is_compressed_ = std::string_view(magic.data(), magic.size()) == "\x1f\x8b\x08";
}

ByteReader::ByteReader(const ByteReader& other)
    : path_(other.path_),
      stamp_(other.stamp_),
      position_(other.position_),
      stored_position_(other.stored_position_),
      is_compressed_(other.is_compressed_),
      inflater_(other.inflater_ ? std::make_unique<inflate_state>(*other.inflater_) : nullptr) {}

ByteReader::~ByteReader() = default;

void ByteReader::require_unchanged() const {
  const FileStamp now = FileStamp::of(path_);
  if (now.bytes != stamp_.bytes || now.modified != stamp_.modified) {
    throw InputError(
        "{} was written or touched while it was being read. Use files that are finished; if its "
        "content is the same, run the job again",
        path_);
  }
}

std::size_t ByteReader::read(std::span<char> into) {
  const auto file = open_data_file(path_);
  std::size_t done = 0;
  if (is_compressed_) {
    while (done < into.size()) {
      const std::size_t count =
          inflate(*file, into.subspan(done, std::min(into.size() - done, 1UL << 30U)));
      if (count == 0) break;
      done += count;
    }
  } else {
    done = file->read_at(stored_position_, into);
    stored_position_ += done;
  }
  require_unchanged();
  position_ += done;
  return done;
}

std::size_t ByteReader::inflate(const ReadFile& file, std::span<char> into) {
  if (!inflater_) {
    inflater_ = std::make_unique<inflate_state>();
    isal_inflate_init(inflater_.get());
    inflater_->crc_flag = ISAL_GZIP;
  }
  std::array<char, std::size_t{32} * 1024> input;
  inflate_state& state = *inflater_;
  state.next_out = reinterpret_cast<std::uint8_t*>(into.data());
  state.avail_out = into.size();
  while (state.avail_out > 0) {
    if (state.avail_in == 0) {
      state.avail_in = file.read_at(stored_position_, input);
      state.next_in = reinterpret_cast<std::uint8_t*>(input.data());
      stored_position_ += state.avail_in;
    }
    const bool drained = state.avail_in == 0;
    if (state.block_state == ISAL_BLOCK_FINISH) {
      if (drained) break;
      isal_inflate_reset(&state);  // Gzip files may be joined end to end.
      state.crc_flag = ISAL_GZIP;
    }
    const std::uint32_t room = state.avail_out;
    if (isal_inflate(&state) != ISAL_DECOMP_OK ||
        (drained && state.avail_out == room && state.block_state != ISAL_BLOCK_FINISH)) {
      require_unchanged();
      throw InputError("{} is a gzip file that is cut short or damaged; fetch it again", path_);
    }
  }
  // Unused input is read again next time, so that the state points at no memory and can be copied.
  stored_position_ -= state.avail_in;
  state.avail_in = 0;
  state.next_in = nullptr;
  return into.size() - state.avail_out;
}

bool ByteReader::append_to(std::string& text, std::size_t count) {
  const std::size_t before = text.size();
  // One byte past a plain file's end is enough to find it.
  const std::size_t room = is_compressed_ ? count : std::min(count, stamp_.bytes - position_ + 1);
  text.resize(before + room);
  const std::size_t got = read(std::span(text).subspan(before));
  text.resize(before + got);
  return got == count;
}

void ByteReader::skip_to(std::uint64_t position) {
  if (!is_compressed_) {
    position_ = stored_position_ = std::min(position, stamp_.bytes);
    return;
  }
  constexpr std::uint64_t step_bytes = 1U << 20U;
  std::string unwanted(std::min(step_bytes, position - position_), '\0');
  while (position_ < position) {
    if (read(std::span(unwanted).first(std::min(step_bytes, position - position_))) == 0) return;
  }
}

}  // namespace troupe
