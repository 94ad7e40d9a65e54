#include "model/job/parts.hpp"

namespace troupe {
namespace {

void read_record_options(Section& section, RecordOptions& options) {
  section.read("columns", options.columns,
               "Names for all columns, where the file's own are missing or unwanted.");
  section.read("header", options.header,
               "With `columns`: whether the first row is a header. Left out: detected.");
  std::string separator;
  section.read("separator", separator, "Between cells. Left out: detected among , ; | and tab.");
  section.check(separator.size() <= 1 && separator != "\"" && separator != "\n", "separator",
                R"(should be one character; write a tab as "\t")");
  if (!separator.empty()) options.separator = separator.front();
  std::string decimal;
  section.choose("decimal", decimal, {".", ","}, "The decimal mark. Left out: detected.");
  if (!decimal.empty()) options.decimal = decimal.front();
  section.read("missing", options.missing,
               "Cells that count as empty, in any letter case. Left out: NA, N/A, #N/A, NaN, null "
               "and ?.");
  section.read("skip_bad_rows", options.skip_bad_rows,
               "Counts and skips the rows that would be errors; `predict` never does.");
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
  section.read("shuffle", data.shuffle,
               "False, with one trainer or one replica, gives file order.");
  read_record_options(section, data.records);
}

}  // namespace troupe
