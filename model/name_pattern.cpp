#include "model/name_pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <memory>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::size_t max_pattern_bytes = 65'536;
constexpr std::uint32_t max_backtracking_kib = 64 * 1024;
/// The work of all patterns on all names. A unit is about the time to look at one character.
constexpr std::uint64_t max_work = 2'000'000'000;
/// What it costs to try one item of a pattern, beside the characters that it may look at.
constexpr std::uint64_t work_per_item = 16;
constexpr std::uint64_t work_per_group = 2;
constexpr std::uint64_t work_per_compiled_byte = 256;

template <class T>
using Owner = std::unique_ptr<T, void (*)(T*)>;

PCRE2_SPTR units_of(const std::string& text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string error_text(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

/// Respells the little of Python's syntax that PCRE2 reads differently.
std::string to_pcre2_syntax(std::string_view python) {
  std::string pattern;
  bool in_class = false;
  while (!python.empty()) {
    const std::string_view token = python.substr(0, python.front() == '\\' ? 2 : 1);
    python.remove_prefix(token.size());
    const std::size_t after_digits = python.find_first_not_of("0123456789", 1);
    const bool lacks_minimum = token == "{" && !in_class && python.starts_with(',') &&
                               after_digits != std::string_view::npos &&
                               python[after_digits] == '}';
    if (token == "\\Z") {
      pattern += "\\z";
    } else if (lacks_minimum) {
      pattern += "{0";
    } else if (token == "\\U" && python.size() >= 8) {
      pattern += fmt::format("\\u{{{}}}", python.substr(0, 8));
      python.remove_prefix(8);
    } else {
      pattern += token;
    }
    if (token == "[") in_class = true;
    if (token == "]") in_class = false;
  }
  // PCRE2 has no flags `a` and `u`. Its classes are ASCII, and it reads UTF-8, either way.
  if (pattern.starts_with("(?a)") || pattern.starts_with("(?u)")) pattern.erase(0, 4);
  return pattern;
}

/// Matches one pattern. PCRE2's own match limit starts anew with each name, and leaves out the
/// characters that a repeat runs over, so the work is counted here, before each item is tried.
class Matcher {
 public:
  /// `work` is shared by all the patterns of one selection, and must outlive this.
  Matcher(const std::string& pattern, const std::string& key, std::uint64_t& work)
      : subject_(fmt::format("`{}`: {}", key, in_quotes(pattern))), work_(work) {
    compile(pattern);
    if (!context_ || !match_) throw std::bad_alloc();
    pcre2_pattern_info(code_.get(), PCRE2_INFO_CAPTURECOUNT, &groups_);
    pcre2_set_heap_limit(context_.get(), max_backtracking_kib);
    pcre2_set_callout(context_.get(), &Matcher::count_work, this);
  }
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;

  bool matches(const std::string& name) {
    work_ += work_per_item + name.size();
    if (work_ > max_work) fail_as_too_slow();
    const int result =
        pcre2_match(code_.get(), units_of(name), name.size(), 0, 0, match_.get(), context_.get());
    if (result == PCRE2_ERROR_NOMATCH) return false;
    if (result < 0) fail_as_too_slow();
    return true;
  }

 private:
  void compile(const std::string& python) {
    if (python.size() > max_pattern_bytes) {
      throw InputError("{} has over {} characters; split it into a list of patterns", subject_,
                       max_pattern_bytes);
    }
    const std::string pattern = to_pcre2_syntax(python);
    const Owner<pcre2_compile_context> context(pcre2_compile_context_create(nullptr),
                                               pcre2_compile_context_free);
    if (!context) throw std::bad_alloc();
    pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_ALT_BSUX);  // Reads \u00e9.
    constexpr std::uint32_t options =
        PCRE2_ANCHORED | PCRE2_AUTO_CALLOUT | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF;
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(
        pcre2_compile(units_of(pattern), pattern.size(), options, &error, &offset, context.get()));
    if (error == PCRE2_ERROR_PATTERN_TOO_LARGE) {
      throw InputError("{} is too long; split it into a list of patterns", subject_);
    }
    if (!code_) {
      throw InputError("{} is not a regular expression that Troupe reads: {}", subject_,
                       error_text(error));
    }
    std::size_t compiled_bytes = 0;
    pcre2_pattern_info(code_.get(), PCRE2_INFO_SIZE, &compiled_bytes);
    work_ += work_per_compiled_byte * compiled_bytes;
  }

  static int count_work(pcre2_callout_block* item, void* self) {
    const Matcher& matcher = *static_cast<const Matcher*>(self);
    const std::size_t characters_left = item->subject_length - item->current_position;
    matcher.work_ += work_per_item + work_per_group * matcher.groups_ + characters_left;
    return matcher.work_ > max_work ? PCRE2_ERROR_MATCHLIMIT : 0;
  }

  [[noreturn]] void fail_as_too_slow() const {
    throw InputError(
        "{} takes too long to match; use fewer patterns, and no repeat inside a repeat, as in "
        "(.*)*",
        subject_);
  }

  std::string subject_;  // Of its error messages.
  std::uint64_t& work_;
  std::uint32_t groups_ = 0;
  Owner<pcre2_code> code_{nullptr, pcre2_code_free};
  Owner<pcre2_match_context> context_{pcre2_match_context_create(nullptr),
                                      pcre2_match_context_free};
  Owner<pcre2_match_data> match_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

/// Whether a pattern such as "bias$" may match a name without its ":0". One that excludes names
/// may not: "(?!.*bias:0$).*$" would then select them all.
bool may_match_bare_name(const std::string& pattern) {
  const bool is_anchored_at_end = pattern.ends_with('$') || pattern.ends_with("\\Z");
  return is_anchored_at_end && pattern.find("(?!") == std::string::npos &&
         pattern.find("(?<!") == std::string::npos;
}

}  // namespace

std::vector<bool> select_names(std::span<const std::string> patterns,
                               std::span<const std::string> names, const std::string& key) {
  std::vector<bool> selected(names.size());
  std::uint64_t work = 0;
  for (const auto& pattern : patterns) {
    Matcher matcher(pattern, key, work);
    const bool tries_bare_name = may_match_bare_name(pattern);
    bool selects_any = false;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const bool is_wanted =
          matcher.matches(names[i] + ":0") || (tries_bare_name && matcher.matches(names[i]));
      if (!is_wanted) continue;
      selected[i] = true;
      selects_any = true;
    }
    if (!selects_any) {
      throw InputError("`{}`: the pattern {} matches no variable from its start. They are {}", key,
                       in_quotes(pattern), name_list(names));
    }
  }
  return selected;
}

}  // namespace troupe
