#pragma once

// Cap'n Proto 0.9 counts on reversed comparisons that Clang 16 no longer makes.
namespace kj {
class StringPtr;
bool operator==(const char* a, const StringPtr& b);
bool operator!=(const char* a, const StringPtr& b);
}  // namespace kj
