#include "model/results/predict.hpp"

#include <fmt/compile.h>

#include <ostream>

namespace troupe {
namespace {

/// A CSV cell that a spreadsheet shows as the text it is, and does not run as a formula.
std::string text_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !parse_number<double>(text, Decimal::point))
    text.insert(0, "'");
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

class PredictionWriter {
 public:
  PredictionWriter(const Model& model, const std::vector<std::string>& keep, std::ostream& out)
      : model_(model), kept_columns_(keep.size()), out_(out) {
    for (const std::string& column : keep) add_cell(text_cell(column));
    for (std::size_t h = 0; h < model.heads.size(); ++h) {
      const Label& label = model.encoding.labels[h];
      predictions_.emplace_back(label.predictions());
      auto& cells = class_cells_.emplace_back();
      add_cell(text_cell((label.classes.empty() ? "prediction" : "class") + model.head_suffix(h)));
      for (const std::string& name : label.classes) {
        add_cell(text_cell("probability_" + name + model.head_suffix(h)));
        cells.push_back(text_cell(name));
      }
    }
    end_row();
  }

  void add_row(const RowRef& row, int place, std::span<const Matrix> logits) {
    for (std::size_t i = 0; i < kept_columns_; ++i) {
      add_cell(text_cell(row.examples->kept[row.index * kept_columns_ + i]));
    }
    for (std::size_t h = 0; h < model_.heads.size(); ++h) {
      const std::span<const float> own = row_of(logits[h], place);
      model_.heads[h].head->predict(own, predictions_[h]);
      if (!class_cells_[h].empty()) add_cell(class_cells_[h][Outcome{own}.predicted_class()]);
      for (const float value : predictions_[h]) {
        fmt::format_to(fmt::appender(text_), FMT_COMPILE("{},"), value);
      }
    }
    end_row();
  }

  void flush() {
    if (!out_.write(text_.data(), static_cast<std::streamsize>(text_.size())).flush()) {
      throw Failure("cannot write the predictions; is the disk full?");
    }
    text_.clear();
  }

 private:
  void add_cell(const std::string& cell) {
    text_.append(cell);
    text_.push_back(',');
  }
  void end_row() { text_[text_.size() - 1] = '\n'; }

  const Model& model_;
  std::size_t kept_columns_;
  std::ostream& out_;
  std::vector<std::vector<float>> predictions_;
  std::vector<std::vector<std::string>> class_cells_;
  fmt::memory_buffer text_;
};

}  // namespace

void write_predictions(TrainedModel& trained, const DataSet& source,
                       const std::vector<std::string>& keep, std::ostream& out, const Log& log) {
  const Model& model = trained.model();
  const Dataset data(source, model.job.data, model.encoding, {.with_labels = false, .keep = keep},
                     log);
  PredictionWriter writer(model, keep, out);
  const auto write_batch = [&](const Batch& batch, std::span<const Matrix> logits) {
    for (int r = 0; r < std::ssize(batch.rows); ++r) writer.add_row(batch.rows[r], r, logits);
    writer.flush();
    return true;
  };
  Tally untrained;
  Tally tally = data.each_part([&](const Examples& part) {
    trained.count_untrained(part, data.encoder(), untrained);
    return trained.run(part, write_batch);
  });
  writer.flush();
  tally.add(untrained);
  for (const std::string& line : data.report(tally)) log(line);
}

}  // namespace troupe
