#include "model/input/record_format.hpp"

#include <algorithm>
#include <array>

#include "model/error.hpp"
#include "model/files/record_frame.hpp"
#include "model/input/block_reader.hpp"

namespace troupe {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t head_bytes = std::size_t{64} * 1024;
constexpr std::ptrdiff_t min_head_lines = 40;

struct Signature {
  std::string_view start;
  std::string_view format;
};

constexpr std::array signatures{
    Signature{"PAR1\x15", "Parquet"},
    Signature{"ORC\x0a", "ORC"},
    Signature{"Obj\x01", "Avro"},
    Signature{"ARROW1\0"sv, "Arrow (Feather)"},
    Signature{"PK\x03\x04", "a ZIP archive or an Excel workbook"},
    Signature{"\xD0\xCF\x11\xE0", "an Excel workbook"},
    Signature{"SQLite format 3", "an SQLite database"},
    Signature{"\x89HDF", "HDF5"},
    Signature{"\x93NUMPY", "a NumPy array, which a job gives as {images: FILE, labels: FILE}"},
    Signature{"\x80\x04\x95", "a Python pickle"},
    Signature{"\x80\x05\x95", "a Python pickle"},
    Signature{"\x28\xB5\x2F\xFD", "packed with zstd"},
    Signature{"BZh91AY", "packed with bzip2"},
    Signature{"\xFD\x37zXZ", "packed with xz"},
    Signature{"\x04\x22\x4D\x18", "packed with LZ4"},
    Signature{"\x1F\x8B\x08", "packed with gzip twice"},
    Signature{"\x78\x01", "packed with ZLIB"},
    Signature{"\x78\x9C", "packed with ZLIB"},
    Signature{"\x78\xDA", "packed with ZLIB"},
    Signature{"\xFF\xFE", "UTF-16 text, not UTF-8"},
    Signature{"\xFE\xFF", "UTF-16 text, not UTF-8"},
    Signature{"{\"", "JSON"},
    Signature{"[{", "JSON"},
    Signature{"{\n", "JSON"},
    Signature{"[\n", "JSON"},
    Signature{"<?xml", "XML"},
    Signature{"version https://git-lfs", "a Git LFS pointer, and not the data itself"},
};

/// Whether the line is a number and then pairs such as 3:0.5, or triples such as 1:3:0.5.
bool is_libsvm(std::string_view line) {
  const std::size_t space = line.find_first_of(" \t");
  return space != std::string_view::npos && line.find(':', space) != std::string_view::npos &&
         parse_number<double>(line.substr(0, space), Decimal::point) &&
         line.find_first_not_of("0123456789:.+-eEqid \t\r") == std::string_view::npos;
}

/// The name of a format that Troupe knows and does not read; empty for any other file.
std::string_view foreign_format(std::string_view head, const RecordOptions& options) {
  for (const Signature& signature : signatures) {
    if (head.starts_with(signature.start)) return signature.format;
  }
  if (head.size() > 262 && head.substr(257, 5) == "ustar") return "a tar archive";
  const std::string_view line = head.substr(0, head.find('\n'));
  if (options.columns.size() != 2 && options.separator == 0 && is_libsvm(line)) {
    return "libsvm or libffm";
  }
  const bool has_usual_separator = line.find_first_of(",;\t") != std::string_view::npos;
  if (line.find("::") != std::string_view::npos && !has_usual_separator) {
    return "separated by `::`, which is more than one character";
  }
  return "";
}

/// Text may have a stray NUL, but hardly in its first line.
bool is_binary(std::string_view head) {
  return head.substr(0, head.find('\n')).find('\0') != std::string_view::npos ||
         16 * std::ranges::count(head, '\0') > std::ssize(head);
}

/// Wide rows need a longer look.
bool needs_more(std::string_view head) {
  if (const auto length = record_frame::payload_bytes(head)) return *length >= head.size() / 2;
  return std::ranges::count_if(head, [](char c) { return c == '\n' || c == '\r'; }) <
         min_head_lines;
}

}  // namespace

void RecordFormat::each_block(const std::string& path,
                              FunctionRef<bool(const Block&)> visit) const {
  BlockReader reader(ByteReader(path), *this);
  Block block;
  while (reader.next(block) && visit(block)) {
  }
}

std::unique_ptr<RecordFormat> open_records(const std::string& path, const RecordOptions& options,
                                           const ColumnRequest& request) {
  ByteReader reader(path);
  std::string head;
  bool is_whole = !reader.append_to(head, head_bytes);
  while (!is_whole && head.size() < max_record_bytes / 4 && needs_more(head)) {
    is_whole = !reader.append_to(head, head.size());
  }
  if (record_frame::payload_bytes(head)) return open_tfrecord(path, head, request);
  std::string_view foreign = foreign_format(head, options);
  if (foreign.empty() && is_binary(head)) {
    if (has_tfrecords(head)) return open_tfrecord(path, head, request);
    foreign = "binary, or text that is not UTF-8";
  }
  if (!foreign.empty()) {
    throw InputError(
        "{} is {}. Troupe reads CSV in UTF-8 and TFRecord, plain or gzip; save it as one of those",
        path, foreign);
  }
  return open_csv(path, head, is_whole, options, request);
}

}  // namespace troupe
