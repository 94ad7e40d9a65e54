#include "model/input/cell.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <protozero/pbf_reader.hpp>

namespace troupe {
namespace {

// Lists of numbers may be stored packed or one by one.
template <class Visit>
void each_float(std::string_view list, Visit visit) {
  for (protozero::pbf_reader reader(list.data(), list.size()); reader.next(1);) {
    if (reader.wire_type() == protozero::pbf_wire_type::fixed32) {
      visit(reader.get_float());
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      for (const float value : reader.get_packed_float()) visit(value);
    } else {
      reader.skip();
    }
  }
}

template <class Visit>
void each_integer(std::string_view list, Visit visit) {
  for (protozero::pbf_reader reader(list.data(), list.size()); reader.next(1);) {
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      visit(reader.get_int64());
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      for (const std::int64_t value : reader.get_packed_int64()) visit(value);
    } else {
      reader.skip();
    }
  }
}

void split(std::string_view text, char separator, FunctionRef<void(std::string_view)> visit) {
  while (!text.empty()) {
    const std::size_t end =
        separator == 0 ? text.size() : std::min(text.find(separator), text.size());
    const std::string_view token = separator == 0 ? text : trimmed(text.substr(0, end));
    if (!token.empty()) visit(token);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

}  // namespace

void Cell::each_text(char separator, FunctionRef<void(std::string_view)> visit) const {
  switch (kind) {
    case Kind::text:
      return split(bytes, separator, visit);
    case Kind::bytes_list:
      for (protozero::pbf_reader reader(bytes.data(), bytes.size());
           reader.next(1, protozero::pbf_wire_type::length_delimited);) {
        const auto value = reader.get_view();
        split({value.data(), value.size()}, separator, visit);
      }
      return;
    case Kind::float_list:
      return each_float(bytes, [&](float value) {
        if (!std::isnan(value)) visit(fmt::format("{}", value));
      });
    case Kind::int_list:
      return each_integer(bytes, [&](std::int64_t value) { visit(std::to_string(value)); });
  }
}

void Cell::each_number(FunctionRef<void(double)> visit) const {
  if (kind == Kind::float_list) return each_float(bytes, visit);
  each_integer(bytes, [&](std::int64_t value) { visit(static_cast<double>(value)); });
}

}  // namespace troupe
