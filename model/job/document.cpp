#include "model/job/document.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <unordered_map>

#include "model/error.hpp"

namespace troupe {
namespace {

using Kind = Document::Node::Kind;

/// Each value may come with a key.
constexpr std::size_t max_nodes = 2 * max_job_values;
/// A %TAG directive copies its prefix into every tag that uses it.
constexpr std::size_t max_tag_bytes = 256;
constexpr std::size_t max_yaml_marks = 3'000'000;
/// A parser's message may quote a token of any length.
constexpr std::size_t max_message_bytes = 300;

/// Builds a document from a parser's events, and stops the parser as soon as a limit is passed.
class DocumentBuilder {
 public:
  explicit DocumentBuilder(const Origin& origin) : origin_(origin) {}

  /// Returns the node's position. A list or a map takes the nodes that follow, until `close`.
  std::size_t add(Kind kind, int line, std::string text = "") {
    const std::size_t position = document_.nodes.size();
    attach(position, line);
    document_.nodes.push_back({.kind = kind, .line = line, .text = std::move(text)});
    if (kind == Kind::list || kind == Kind::map) open_.push_back(position);
    if (open_.size() > max_job_depth) {
      throw InputError("{}: lists and maps are nested over {} levels deep; close some",
                       origin_.at(line), max_job_depth);
    }
    return position;
  }

  void add_alias(std::size_t position, int line) {
    if (std::ranges::find(open_, position) != open_.end()) {
      throw InputError("{}: this alias is inside the value that it names; move it out",
                       origin_.at(line));
    }
    attach(position, line);
  }

  void close() { open_.pop_back(); }

  Document finish() {
    if (document_.nodes.empty()) add(Kind::null, 1);
    return std::move(document_);
  }

 private:
  void attach(std::size_t position, int line) {
    ++attached_;
    if (attached_ > max_nodes) {
      throw InputError("{}: the job has over {} values; put a long vocabulary in a `file`",
                       origin_.at(line), max_job_values);
    }
    if (!open_.empty()) document_.nodes[open_.back()].children.push_back(position);
  }

  const Origin& origin_;
  Document document_;
  std::vector<std::size_t> open_;
  std::size_t attached_ = 0;
};

int line_of(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

class YamlReader final : public YAML::EventHandler {
 public:
  explicit YamlReader(const Origin& origin) : builder_(origin) {}

  /// Reads the first document of the text. Throws a YAML::Exception for bad syntax.
  Document read(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser(stream).HandleNextDocument(*this);
    return builder_.finish();
  }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(Kind::null, mark, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.add_alias(anchors_.at(anchor), line_of(mark));
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    require_short(tag, mark);
    // The tag "?" marks a scalar without quotes.
    const bool merges = value == "<<" && (tag == "?" || tag == "tag:yaml.org,2002:merge");
    add(merges ? Kind::merge_key : Kind::scalar, mark, anchor, value);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    require_short(tag, mark);
    add(Kind::list, mark, anchor);
  }
  void OnSequenceEnd() override { builder_.close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    require_short(tag, mark);
    add(Kind::map, mark, anchor);
  }
  void OnMapEnd() override { builder_.close(); }

 private:
  static void require_short(const std::string& tag, const YAML::Mark& mark) {
    if (tag.size() <= max_tag_bytes) return;
    throw YAML::ParserException(mark, "the tag is too long; a job needs none, so remove it");
  }

  void add(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor, const std::string& text = "") {
    const std::size_t position = builder_.add(kind, line_of(mark), text);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = position;
  }

  DocumentBuilder builder_;
  std::unordered_map<YAML::anchor_t, std::size_t> anchors_;
};

/// Gives each value the text that YAML would, so that a job's fingerprint is the same in both.
class JsonReader final : public nlohmann::json::json_sax_t {
 public:
  JsonReader(const std::string& text, const Origin& origin)
      : text_(text), stream_(text), origin_(origin), builder_(origin) {}

  /// Nothing if the text is not JSON; `error` then says why.
  std::optional<Document> read() {
    if (!nlohmann::json::sax_parse(stream_, this)) return std::nullopt;
    return builder_.finish();
  }
  const std::string& error() const { return error_; }

  bool null() override { return add(Kind::null); }
  bool boolean(bool value) override { return add(Kind::scalar, value ? "true" : "false"); }
  /// Only numbers with a minus sign come here.
  bool number_integer(std::int64_t value) override {
    return add(Kind::scalar, value == 0 ? "-0" : std::to_string(value));
  }
  bool number_unsigned(std::uint64_t value) override {
    return add(Kind::scalar, std::to_string(value));
  }
  bool number_float(double /*value*/, const std::string& spelling) override {
    return add(Kind::scalar, spelling);
  }
  bool string(std::string& value) override { return add(Kind::scalar, value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool key(std::string& name) override { return add(Kind::scalar, name); }
  bool start_object(std::size_t /*size*/) override { return add(Kind::map); }
  bool end_object() override { return close(); }
  bool start_array(std::size_t /*size*/) override { return add(Kind::list); }
  bool end_array() override { return close(); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& problem) override {
    // The library's message starts with its own error code and position.
    const std::string_view message = problem.what();
    const std::size_t colon = message.find(": ");
    const std::size_t start = colon == std::string_view::npos ? 0 : colon + 2;
    error_ = fmt::format("{}: this is not valid JSON: {}", origin_.at(current_line()),
                         message.substr(start, max_message_bytes));
    return false;
  }

 private:
  bool add(Kind kind, std::string text = "") {
    builder_.add(kind, current_line(), std::move(text));
    return true;
  }

  bool close() {
    builder_.close();
    return true;
  }

  int current_line() {
    const std::streamoff consumed = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    // The last byte is left out: after a number, it may be the newline that ended it.
    for (; counted_bytes_ + 1 < consumed; ++counted_bytes_) {
      if (text_[counted_bytes_] == '\n') ++line_;
    }
    return line_;
  }

  const std::string& text_;
  std::istringstream stream_;
  const Origin& origin_;
  DocumentBuilder builder_;
  std::streamoff counted_bytes_ = 0;
  int line_ = 1;
  std::string error_;
};

/// yaml-cpp may queue every token between two brackets before it reports the first, at a hundred
/// bytes each. The marks that start or separate tokens are therefore counted before it runs.
void require_few_marks(const std::string& text, const Origin& origin) {
  constexpr std::string_view marks = ",[]{}:?&*!#\"'";
  const std::size_t count = std::ranges::count_if(
      text, [&](char letter) { return marks.find(letter) != std::string_view::npos; });
  if (count <= max_yaml_marks) return;
  throw InputError(
      "{}: the job has over {} commas, quotes, brackets and other marks; put a long vocabulary in "
      "a `file`",
      origin.name, max_yaml_marks);
}

}  // namespace

std::string Origin::at(int line) const {
  return has_lines ? fmt::format("{}:{}", name, line) : name;
}

Document parse_document(const std::string& text, const Origin& origin) {
  // yaml-cpp reads most JSON, but not surrogate pairs, and not tabs in every place.
  JsonReader json(text, origin);
  if (std::optional<Document> document = json.read()) return std::move(*document);

  require_few_marks(text, origin);
  try {
    return YamlReader(origin).read(text);
  } catch (const YAML::Exception& error) {
    if (origin.has_lines && origin.name.ends_with(".json")) throw InputError("{}", json.error());
    throw InputError("{}: this is not valid YAML: {}", origin.at(line_of(error.mark)),
                     error.msg.substr(0, max_message_bytes));
  }
}

}  // namespace troupe
