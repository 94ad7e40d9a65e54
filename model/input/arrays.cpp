#include "model/input/arrays.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <map>

#include "model/error.hpp"
#include "model/input/byte_reader.hpp"
#include "model/job/registry.hpp"
#include "model/job/section.hpp"
#include "model/names.hpp"
#include "model/number_type.hpp"

namespace troupe {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

struct Header {
  NumberType type;
  std::vector<std::int64_t> shape;
  bool column_major = false;
};

const std::map<char, NumberType>& idx_types() {
  using Kind = NumberType::Kind;
  static const std::map<char, NumberType> types{
      {0x08, {Kind::natural, 1, true}}, {0x09, {Kind::integer, 1, true}},
      {0x0B, {Kind::integer, 2, true}}, {0x0C, {Kind::integer, 4, true}},
      {0x0D, {Kind::real, 4, true}},    {0x0E, {Kind::real, 8, true}}};
  return types;
}

bool is_idx(std::string_view start) {
  return start.size() >= 4 && start[0] == 0 && start[1] == 0 && idx_types().contains(start[2]) &&
         start[3] >= 1 && start[3] <= 5;
}

class ArrayFile {
 public:
  explicit ArrayFile(const std::string& path) : path_(path), reader_(path) {
    const std::string start = take(4);
    if (!is_idx(start) && !npy_magic.starts_with(start)) fail("is neither an IDX nor a .npy file");
    header_ = is_idx(start) ? read_idx_header(start) : read_npy_header();
    double count = 1;
    for (const std::int64_t size : header_.shape) count *= static_cast<double>(size);
    if (header_.shape.empty() || count < 1) fail("holds no examples");
    const double bytes = count * (is_bytes() ? 1 : 4);
    if (bytes > static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))) {
      fail(
          fmt::format("would take {} of memory, and arrays are read whole; use CSV or TFRecord "
                      "for larger data",
                      bytes_text(bytes)));
    }
    count_ = static_cast<std::size_t>(count);
  }

  const std::vector<std::int64_t>& shape() const { return header_.shape; }
  bool is_bytes() const {
    return header_.type.kind == NumberType::Kind::natural && header_.type.bytes == 1;
  }

  Buffer read_bytes() {
    Buffer bytes = Buffer::zeroed(count_);
    if (reader_.read(bytes.as<char>()) < count_) fail("is cut short");
    finish(bytes.as<char>());
    return bytes;
  }

  std::vector<float> read_floats() {
    std::vector<float> values;
    while (values.size() < count_) {
      const std::size_t count = std::min(count_ - values.size(), std::size_t{1} << 20U);
      values.resize(values.size() + count);
      header_.type.to_floats(take(count * header_.type.bytes), &values[values.size() - count]);
    }
    finish(std::span(values));
    const auto bad =
        std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
    if (bad != values.end()) {
      fail(
          fmt::format("has {} in example {}, counting from 0; fill it in", *bad,
                      static_cast<std::size_t>(bad - values.begin()) / (count_ / shape().front())));
    }
    return values;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    throw InputError("{} {}", path_, problem);
  }

  std::string take(std::size_t count) {
    std::string bytes;
    if (!reader_.append_to(bytes, count)) fail("is cut short");
    return bytes;
  }

  /// Reads on to the end, where gzip keeps its checksum, and puts the values in C order.
  template <class T>
  void finish(std::span<T> values) {
    std::string rest;
    if (reader_.append_to(rest, 1)) fail("has more data than its header announces");
    if (!header_.column_major) return;
    const std::vector<T> stored(values.begin(), values.end());
    for (std::size_t from = 0; from < count_; ++from) {
      std::size_t to = 0;
      std::size_t remaining = from;
      for (const std::int64_t size : shape()) {
        to = to * size + remaining % size;
        remaining /= size;
      }
      values[to] = stored[from];
    }
  }

  Header read_idx_header(std::string_view start) {
    Header header{idx_types().at(start[2]), {}};
    for (int axis = 0; axis < start[3]; ++axis) {
      std::int64_t& size = header.shape.emplace_back(0);
      for (const unsigned char byte : take(4)) size = size * 256 + byte;
    }
    return header;
  }

  Header read_npy_header() {
    const bool first_version = take(4)[2] == 1;
    std::uint32_t length = 0;
    const std::string stored = take(first_version ? 2 : 4);
    std::memcpy(&length, stored.data(), stored.size());
    if (length > 65536) fail("has a damaged header");
    // The header is a Python dictionary, which is YAML once its tuple is a list.
    std::string text = take(length);
    std::ranges::replace(text, '(', '[');
    std::ranges::replace(text, ')', ']');
    const Setting fields = parse_settings(text, path_);
    const Setting* type = fields.find("descr");
    const Setting* order = fields.find("fortran_order");
    const Setting* shape = fields.find("shape");
    if (type == nullptr || order == nullptr || shape == nullptr) fail("has a damaged header");
    const auto number_type = NumberType::from_numpy(type->text);
    if (!number_type) fail("does not hold plain numbers; save it with astype('float32')");
    Header header{*number_type, {}, order->text == "True"};
    for (const Setting& size : shape->items) {
      header.shape.push_back(std::max(0LL, std::strtoll(size.text.c_str(), nullptr, 10)));
    }
    return header;
  }

  std::string path_;
  ByteReader reader_;
  Header header_{};
  std::size_t count_ = 0;
};

class ArrayFiles final : public ArraySource {
 public:
  ArrayFiles(std::string examples, std::string labels)
      : examples_(std::move(examples)), labels_(std::move(labels)) {}

  explicit ArrayFiles(Section& section) {
    section.check(section.read_path("images", examples_,
                                    "An IDX or .npy file of examples. Bytes are scaled to 0..1."),
                  "images", "is missing");
    section.check(
        section.read_path("labels", labels_, "An IDX or .npy file with one label for each."),
        "labels", "is missing");
  }

  Arrays load() const override {
    ArrayFile examples(examples_);
    Arrays arrays;
    arrays.shape.assign(examples.shape().begin() + 1, examples.shape().end());
    if (arrays.shape.empty()) arrays.shape = {1};
    if (!labels_.empty()) {
      arrays.labels = ArrayFile(labels_).read_floats();
      if (std::ssize(arrays.labels) != examples.shape().front()) {
        throw InputError("{} has {} examples, but {} has {} numbers; give one label for each",
                         examples_, examples.shape().front(), labels_, arrays.labels.size());
      }
    }
    if (examples.is_bytes()) {
      arrays.pixels = examples.read_bytes();
    } else {
      arrays.values = examples.read_floats();
    }
    return arrays;
  }

  std::string identity() const override {
    return fmt::format("{} ({} bytes)", std::filesystem::path(examples_).filename().string(),
                       open_data_file(examples_)->size());
  }

  std::vector<std::string> files() const override {
    if (labels_.empty()) return {examples_};
    return {examples_, labels_};
  }

 private:
  std::string examples_;
  std::string labels_;
};

}  // namespace

std::shared_ptr<const ArraySource> array_files(std::string examples, std::string labels) {
  return std::make_shared<ArrayFiles>(std::move(examples), std::move(labels));
}

bool is_array_file(const std::string& path) {
  std::string start;
  ByteReader(path).append_to(start, npy_magic.size());
  return start == npy_magic || is_idx(start);
}

void add_array_files(Registry& registry) { registry.sources.add<ArrayFiles>("files"); }

}  // namespace troupe
