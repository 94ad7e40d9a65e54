#pragma once

// Comparing names, and showing them in messages.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace troupe {

std::string lower_case(std::string_view text);
bool same_name(std::string_view a, std::string_view b);

/// The candidate that the fewest edits turn `name` into; empty if there are no candidates.
std::string nearest_name(std::string_view name, std::span<const std::string> candidates);

std::string joined(std::span<const std::string> names, std::string_view separator);

/// "a, b, c", cut short after a dozen.
std::string name_list(std::span<const std::string> names);

/// A user's text in quotes, cut short and with control characters escaped.
std::string in_quotes(std::string_view text);

/// Any text as a JSON string, which YAML, Graphviz and Prometheus read too.
std::string json_string(const std::string& text);

/// "[784, 256]".
std::string shape_text(std::span<const std::int64_t> shape);

/// "1.5 MB".
std::string bytes_text(double bytes);

/// A 64-bit fingerprint that is the same on every machine and in every release: FarmHash's.
std::uint64_t fingerprint(std::string_view bytes);

}  // namespace troupe
