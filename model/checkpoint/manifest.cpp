#include "model/checkpoint/manifest.hpp"

#include <charconv>

#include "model/files/checksum.hpp"
#include "model/graph/model.hpp"
#include "model/input/training_input_json.hpp"
#include "model/names.hpp"

namespace troupe {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Initializer, kind, scale)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredVariable, name, shape, slots, initializer, key)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredTable, variables, widths, rows, drifts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredShard, bytes, checksum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WindowStart, epoch, chunk, block)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Lane, stream, streams, stride, next_batch, window, row, batch,
                                   examples, skipped_rows, checksum, checked_until)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Validation, first_step, judged_step, best_step, best_loss,
                                   gain_step, gain_loss)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, step, ending, job_fingerprint, encoding,
                                   model_signature, batching_signature, lanes, earlier_examples,
                                   variables, tables, shards, result_step, validation,
                                   training_settings, default_optimizers, input)

namespace {

constexpr std::string_view magic = "troupe-checkpoint ";

/// The checksum starts from the version, so that a damaged digit cannot pass for a newer format.
std::string first_line(int version, std::string_view body) {
  return fmt::format("{}{} {:08x}\n", magic, version, crc32c(body, version));
}

/// Spells out the defaults of format 1. Its encoding and its input are migrated as they are used.
void migrate_from_format_1(nlohmann::json& manifest) {
  for (const char* key : {"result_step", "validation", "training_settings", "input"}) {
    manifest[key] = nullptr;
  }
  manifest["default_optimizers"] = plain_adagrad_optimizers;
  manifest["batching_signature"]["data.order"] = "blocks";
  manifest["batching_signature"]["data.validation_share"] = "0";
  for (auto& lane : manifest.at("lanes")) {
    lane["checksum"] = 0;
    lane["checked_until"] = WindowStart();
  }
}

/// The checksum catches accidents. This keeps even a forged manifest from leading a reader astray.
bool is_consistent(const Manifest& manifest) {
  std::vector<bool> in_table(manifest.variables.size());
  for (const StoredTable& table : manifest.tables) {
    if (table.variables.empty() || table.variables.size() != table.widths.size()) return false;
    for (std::size_t i = 0; i < table.variables.size(); ++i) {
      if (table.variables[i] >= in_table.size() || in_table[table.variables[i]]) return false;
      in_table[table.variables[i]] = true;
      const Shape& shape = manifest.variables[table.variables[i]].shape;
      const bool by_row = shape.size() == 2 && std::cmp_equal(shape[0], table.rows) &&
                          std::cmp_equal(shape[1], table.widths[i]);
      const bool whole = table.rows == 1 && element_count(shape) == table.widths[i];
      if ((!by_row && !whole) || table.widths[i] >> 31U != 0) return false;
    }
  }
  for (std::size_t v = 0; v < in_table.size(); ++v) {
    const Shape& shape = manifest.variables[v].shape;
    if (shape.empty() || shape.back() <= 0 || std::ranges::min(shape) < 0 ||
        (!in_table[v] && (element_count(shape) == 0 || element_count(shape) >> 31U != 0))) {
      return false;
    }
  }
  if (manifest.input && (manifest.input->strands == 0 || manifest.input->strands > 65536))
    return false;
  return !manifest.shards.empty() && manifest.batching_signature.contains("data.train") &&
         std::ranges::all_of(manifest.lanes, &Lane::is_valid);
}

}  // namespace

Manifest Manifest::of(const Model& model) {
  Manifest manifest;
  manifest.job_fingerprint = model.job.fingerprint;
  manifest.training_settings = model.job.training_settings;
  manifest.default_optimizers = model.default_optimizers;
  manifest.encoding = model.encoding.to_json();
  manifest.model_signature = model.signature();
  for (std::size_t v = 0; v < model.variables.size(); ++v) {
    const Variable& variable = model.variables[v];
    auto& stored =
        manifest.variables.emplace_back(StoredVariable{variable.name,
                                                       variable.shape,
                                                       {},
                                                       variable.initializer,
                                                       variable.random_key(model.job.seed)});
    for (const Slot& slot : model.optimizer_of(v, 1).formula->slots())
      stored.slots.push_back(slot.name);
  }
  for (const TableSpec& table : model.input.tables) {
    StoredTable& stored = manifest.tables.emplace_back();
    stored.rows = table.rows;
    for (const auto& part : table.parts) {
      stored.variables.push_back(part.variable);
      stored.widths.push_back(part.width);
      stored.drifts |= model.optimizer_of(part.variable, 1).formula->drifts();
    }
  }
  return manifest;
}

std::string Manifest::serialize() const {
  const std::string body =
      nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return first_line(format_version, body) + body;
}

Manifest Manifest::parse(std::string_view text, const std::string& path) {
  int version = 0;
  if (text.starts_with(magic)) std::from_chars(text.begin() + magic.size(), text.end(), version);
  const std::string_view body = text.substr(text.find('\n') + 1);
  if (version < 1 || !text.starts_with(first_line(version, body))) {
    throw CorruptCheckpoint("{} is cut short or damaged", path);
  }
  if (version > format_version) {
    throw Failure("{} has format version {}, and this release of Troupe reads up to {}; upgrade it",
                  path, version, format_version);
  }
  try {
    auto stored = nlohmann::json::parse(body);
    if (version == 1) migrate_from_format_1(stored);
    auto manifest = stored.get<Manifest>();
    if (is_consistent(manifest)) return manifest;
  } catch (const nlohmann::json::exception& error) {
    throw CorruptCheckpoint("{} is not a manifest: {}", path, error.what());
  }
  throw CorruptCheckpoint("{} contradicts itself", path);
}

std::uint64_t Manifest::examples() const {
  std::uint64_t total = earlier_examples;
  for (const Lane& lane : lanes) total += lane.examples;
  return total;
}

std::size_t Manifest::stored_width(const StoredTable& table) const {
  std::size_t floats = table.drifts ? 2 : 0;
  for (std::size_t i = 0; i < table.widths.size(); ++i) {
    floats +=
        table.widths[i] * ((table.drifts ? 2 : 1) + variables[table.variables[i]].slots.size());
  }
  return floats;
}

std::string describe_differences(const Signature& now, const Signature& stored) {
  constexpr std::size_t shown = 3;
  std::vector<std::string> differences;
  for (const auto& [name, value] : now) {
    const auto old = stored.find(name);
    if (old == stored.end()) {
      differences.push_back(fmt::format("{} is new", name));
    } else if (old->second != value) {
      differences.push_back(fmt::format("{} is ({}), but was ({})", name, value, old->second));
    }
  }
  for (const auto& entry : stored) {
    if (!now.contains(entry.first)) differences.push_back(fmt::format("{} is gone", entry.first));
  }
  if (differences.size() <= shown) return joined(differences, "; ");
  return fmt::format("{}; and {} more", joined(std::span(differences).first(shown), "; "),
                     differences.size() - shown);
}

}  // namespace troupe
