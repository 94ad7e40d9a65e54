#include <algorithm>

#include "model/error.hpp"
#include "model/input/spelling.hpp"
#include "model/job/parts.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

void read_record_options(Section& section, RecordOptions& options) {
  section.read("columns", options.columns,
               "Names for all columns, where the file's own are missing or unwanted.");
  section.read("header", options.header,
               "With `columns`: whether the first row is a header. Left out: detected.");
  std::string separator;
  section.read("separator", separator, "Between cells. Left out: detected among , ; | and tab.");
  section.check(
      separator.size() <= 1 && separator != "\"" && separator != "\n", "separator",
      R"(should be one character; write a tab as "\t". Troupe reads no longer separator, such as ::, so replace it in the file)");
  if (!separator.empty()) options.separator = separator.front();
  std::string decimal;
  section.choose("decimal", decimal, {".", ","}, "The decimal mark. Left out: detected.");
  if (!decimal.empty()) options.decimal = decimal.front();
  std::string date_order;
  section.choose("date_order", date_order, {"day_first", "month_first"},
                 "Of dates such as 03/04/2024. Left out: as other dates of the column show.");
  if (date_order == "day_first") options.date_order = DateOrder::day_first;
  if (date_order == "month_first") options.date_order = DateOrder::month_first;
  section.read("missing", options.missing,
               "Cells that count as empty, in any letter case. Left out: NA, null, ? and the like, "
               "by the column's type.");
  section.read("skip_bad_rows", options.skip_bad_rows,
               "Counts and skips the rows that would be errors; `predict` never does.");
  section.read("max_skipped_share", options.max_skipped_share,
               "Skipping more than this share of the rows is an error. Left out: 0.05.", {0, 1});
  section.read(
      "skip_totals", options.skip_totals,
      "Whether rows of totals, and headers that come again, are left out. Left out: true.");
}

void read_types(Section& section, std::map<std::string, ColumnType>& types) {
  const auto& names = column_type_names();
  std::map<std::string, std::string> given;
  section.read("types", given,
               "From a column to its type: " + joined(names, ", ") + ". Left out: inferred.");
  for (const auto& [column, type] : given) {
    const auto found = std::ranges::find(names, lower_case(type));
    if (found != names.end()) {
      types[folded(column)] = static_cast<ColumnType>(found - names.begin());
      continue;
    }
    section.check(false, "types",
                  fmt::format("has {} for {}. It takes {}", in_quotes(type), in_quotes(column),
                              joined(names, ", ")));
  }
}

void read_sampling(Section& section, DataSpec& data) {
  section.read("shuffle", data.shuffle,
               "False, with one trainer or one replica, gives file order.");
  section.read("validation_share", data.validation_share,
               "The share of the training rows that is held out, to choose the best weights. Left "
               "out: none if the job has a length, else by the number of rows.",
               {0, 0.5});
  section.read("in_memory", data.in_memory,
               "Whether the training rows are decoded once and kept. Left out: if they are few.");
  ReadOrder order = ReadOrder::spread;
  if (section.choose("order", order, {"spread", "blocks"},
                     "How streamed files are shuffled. `blocks` reads gzip and TFRecord files from "
                     "their start, which suits only rows that are shuffled already.")) {
    data.order = order;
  }
}

}  // namespace

bool read_data_set(Section& section, std::string_view key, std::string_view meaning,
                   const Registry& registry, DataSet& data) {
  const bool is_source = section.holds(key, Setting::Kind::map);
  if (is_source) {
    section.section(key, meaning, [&](Section& source) {
      source.by_type(
          registry.sources.types(), "files", "What supplies the arrays.",
          [&](const std::string& type) { data.arrays = registry.sources.at(type)(source); });
    });
  }
  if (!is_source || section.holds(key, Setting::Kind::scalar)) {
    section.read_paths(key, data.patterns, meaning);
  }
  return data.is_given();
}

void read_data(Section& section, Job& job) {
  DataSpec& data = job.data;
  section.check(read_data_set(section, "train",
                              "A file, a glob or a list of them (CSV, TSV or TFRecord, plain or "
                              "gzip), or a map for arrays.",
                              *job.registry, data.train),
                "train", "is missing. It names the training data");
  DataSet eval;
  if (read_data_set(section, "eval", "The same, for evaluation.", *job.registry, eval)) {
    job.evaluation.sets.push_back({"", std::move(eval), std::nullopt});
  }
  section.read("label", data.label, "The column to predict.");
  section.check(!data.label.empty() || data.train.arrays, "label",
                "is missing. It names the column to predict");
  if (data.label.empty()) data.label = "label";
  section.read("weight", data.weight, "A column with each example's weight.");
  section.check(data.weight.empty() || !data.train.arrays, "weight", "needs files with columns");
  section.read("label_map", data.label_map,
               "From a label in a file to the one that it stands for.");
  read_types(section, data.types);
  section.read("exclude", data.exclude, "Columns that inference must not make features of.");
  read_sampling(section, data);
  read_record_options(section, data.records);
}

std::optional<ColumnType> DataSpec::given_type(const std::string& column) const {
  const auto found = types.find(folded(column));
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace troupe
