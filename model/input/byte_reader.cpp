#include "model/input/byte_reader.hpp"

#include <glob.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <filesystem>

#include "model/error.hpp"

namespace troupe {

std::vector<std::string> expand_patterns(const std::vector<std::string>& patterns) {
  std::vector<std::string> paths;
  for (const auto& pattern : patterns) {
    if (std::filesystem::exists(pattern)) {
      paths.push_back(pattern);
      continue;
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

std::unique_ptr<ReadFile> open_data_file(const std::string& path) {
  if (!std::filesystem::exists(path)) throw InputError("there is no file {}", path);
  if (std::filesystem::is_directory(path)) {
    throw InputError("{0} is a folder; name its files with a glob such as {0}/*.csv", path);
  }
  if (!std::filesystem::is_regular_file(path)) {
    throw InputError("{} is a pipe or a device, which cannot be read twice; save it as a file",
                     path);
  }
  try {
    return disk().open(path);
  } catch (const Failure& failure) {
    throw InputError("{}", failure.what());
  }
}

struct ByteReader::Inflater {
  inflate_state state;
  std::array<char, std::size_t{128} * 1024> input;
};

ByteReader::ByteReader(std::string path) : path_(std::move(path)), file_(open_data_file(path_)) {
  std::array<char, 3> magic{};
  file_->read_at(0, magic);
  if (std::string_view(magic.data(), magic.size()) != "\x1f\x8b\x08") return;
  inflater_ = std::make_unique<Inflater>();
  isal_inflate_init(&inflater_->state);
  inflater_->state.crc_flag = ISAL_GZIP;
}

ByteReader::~ByteReader() = default;

std::size_t ByteReader::read(std::span<char> into) {
  if (!inflater_) {
    const std::size_t count = file_->read_at(offset_, into);
    offset_ += count;
    return count;
  }
  std::size_t done = 0;
  while (done < into.size()) {
    const std::size_t count = inflate(into.subspan(done, std::min(into.size() - done, 1UL << 30U)));
    if (count == 0) break;
    done += count;
  }
  return done;
}

std::size_t ByteReader::inflate(std::span<char> into) {
  inflate_state& state = inflater_->state;
  state.next_out = reinterpret_cast<std::uint8_t*>(into.data());
  state.avail_out = into.size();
  while (state.avail_out > 0) {
    if (state.avail_in == 0) {
      state.avail_in = file_->read_at(offset_, inflater_->input);
      state.next_in = reinterpret_cast<std::uint8_t*>(inflater_->input.data());
      offset_ += state.avail_in;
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
      throw InputError("{} is a gzip file that is cut short or damaged; fetch it again", path_);
    }
  }
  return into.size() - state.avail_out;
}

bool ByteReader::append_to(std::string& text, std::size_t count) {
  const std::size_t before = text.size();
  // One byte past a plain file's end is enough to find it.
  const std::size_t room = inflater_ ? count : std::min(count, stored_bytes() - offset_ + 1);
  text.resize(before + room);
  const std::size_t got = read(std::span(text).subspan(before));
  text.resize(before + got);
  return got == count;
}

}  // namespace troupe
