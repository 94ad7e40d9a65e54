#include "model/results/evaluate.hpp"

#include <fmt/compile.h>

#include <ostream>

#include "model/job/registry.hpp"

namespace troupe {
namespace {

std::span<const float> row_of(const Matrix& matrix, std::size_t row) {
  return {matrix.row(static_cast<int>(row)), static_cast<std::size_t>(matrix.cols)};
}

std::vector<float> prediction_space(const Label& label) {
  return std::vector<float>(std::max<std::size_t>(label.classes.size(), 1));
}

std::string head_suffix(const Model& model, std::size_t head) {
  return model.heads.size() > 1 ? "/" + model.job.model.heads[head].name : "";
}

class HeadScore {
 public:
  HeadScore(const Model& model, std::size_t index)
      : head_(*model.heads[index].head),
        label_(model.encoding.labels[index]),
        batch_size_(model.job.train.batch_size),
        predictions_(prediction_space(label_)),
        metrics_(head_.metrics()) {
    for (const auto& name : model.job.model.heads[index].metrics)
      metrics_.push_back(model.job.registry->metrics.at(name)());
  }

  void add(std::span<const float> logits, double encoded_label, double weight) {
    const double label = encoded_label * label_.stddev + label_.mean;
    head_.predict(logits, predictions_);
    for (const auto& metric : metrics_) metric->add({logits, predictions_, label, weight});
    batch_loss_ += weight * head_.loss(logits, label);
    total_weight_ += weight;
    if (++batch_rows_ == batch_size_) end_batch();
  }

  MetricValues report() {
    if (batch_rows_ > 0) end_batch();
    MetricValues values{{"loss", sum_of_means_ / batches_},
                        {"average_loss", total_weight_ > 0 ? total_loss_ / total_weight_ : 0}};
    for (const auto& metric : metrics_) metric->report(values);
    return values;
  }

 private:
  /// Estimator's `loss` is the mean of the losses of batches of the training size.
  void end_batch() {
    sum_of_means_ += batch_loss_ / batch_rows_;
    total_loss_ += batch_loss_;
    ++batches_;
    batch_loss_ = 0;
    batch_rows_ = 0;
  }

  const Head& head_;
  const Label& label_;
  int batch_size_;
  std::vector<float> predictions_;
  std::vector<std::unique_ptr<Metric>> metrics_;
  int batch_rows_ = 0;
  double batch_loss_ = 0, total_loss_ = 0, total_weight_ = 0, sum_of_means_ = 0, batches_ = 0;
};

/// A CSV cell that a spreadsheet shows as the text it is, and does not run as a formula.
std::string text_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !parse_number<double>(text, Decimal::point))
    text.insert(0, "'");
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string header_row(const Model& model) {
  std::string row;
  for (std::size_t h = 0; h < model.heads.size(); ++h) {
    const auto& classes = model.encoding.labels[h].classes;
    row += text_cell((classes.empty() ? "prediction" : "class") + head_suffix(model, h)) + ",";
    for (const auto& name : classes)
      row += text_cell("probability_" + name + head_suffix(model, h)) + ",";
  }
  row.back() = '\n';
  return row;
}

}  // namespace

MetricValues evaluate(TrainedModel& trained, const EvalSet& set, const Log& log) {
  const Model& model = trained.model();
  const Dataset data(set.data, model.job.data, model.encoding, true, log);
  std::vector<HeadScore> scores;
  for (std::size_t h = 0; h < model.heads.size(); ++h) scores.emplace_back(model, h);
  const std::uint64_t most_rows = set.steps ? *set.steps * model.job.train.batch_size : UINT64_MAX;
  std::uint64_t rows = 0;
  trained.run(data, [&](const Batch& batch, std::span<const Matrix> logits) {
    for (std::size_t r = 0; r < batch.rows.size() && rows < most_rows; ++r, ++rows) {
      const float* labels = batch.rows[r].examples->labels_at(batch.rows[r].index);
      for (std::size_t h = 0; h < scores.size(); ++h)
        scores[h].add(row_of(logits[h], r), labels[h], labels[scores.size()]);
    }
    return rows < most_rows;
  });
  if (rows == 0) throw InputError("{} has no rows to evaluate on", data.name());

  MetricValues values{{"global_step", trained.step()}};
  double loss = 0;
  for (std::size_t h = 0; h < scores.size(); ++h) {
    const MetricValues own = scores[h].report();
    for (const auto& [name, value] : own) values[name + head_suffix(model, h)] = value;
    loss += model.job.model.heads[h].weight * own.at("loss");
  }
  values["loss"] = loss;
  return values;
}

void write_predictions(TrainedModel& trained, const DataSet& source, std::ostream& out,
                       const Log& log) {
  const Model& model = trained.model();
  const Dataset data(source, model.job.data, model.encoding, false, log);
  std::vector<std::vector<float>> predictions;
  std::vector<std::vector<std::string>> class_cells;
  for (const Label& label : model.encoding.labels) {
    predictions.push_back(prediction_space(label));
    std::ranges::transform(label.classes, std::back_inserter(class_cells.emplace_back()),
                           text_cell);
  }
  fmt::memory_buffer text;
  text.append(header_row(model));
  const auto flush = [&] {
    if (!out.write(text.data(), static_cast<std::streamsize>(text.size())).flush()) {
      throw Failure("cannot write the predictions; is the disk full?");
    }
    text.clear();
  };
  trained.run(data, [&](const Batch& batch, std::span<const Matrix> logits) {
    for (std::size_t r = 0; r < batch.rows.size(); ++r) {
      for (std::size_t h = 0; h < model.heads.size(); ++h) {
        model.heads[h].head->predict(row_of(logits[h], r), predictions[h]);
        if (!class_cells[h].empty()) {
          text.append(class_cells[h][Outcome{row_of(logits[h], r)}.predicted_class()]);
          text.push_back(',');
        }
        for (const float value : predictions[h])
          fmt::format_to(fmt::appender(text), FMT_COMPILE("{},"), value);
      }
      text[text.size() - 1] = '\n';
    }
    flush();
    return true;
  });
  flush();
}

}  // namespace troupe
