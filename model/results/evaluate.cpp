#include "model/results/evaluate.hpp"

#include <cmath>

#include "kernels/random.hpp"
#include "model/files/checksum.hpp"
#include "model/job/registry.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

class HeadScore {
 public:
  HeadScore(const Model& model, std::size_t index)
      : head_(*model.heads[index].head),
        label_(model.encoding.labels[index]),
        batch_size_(model.job.train.batch_size),
        predictions_(label_.predictions()),
        metrics_(head_.metrics()) {
    for (const auto& name : model.job.model.heads[index].metrics)
      metrics_.push_back(model.job.registry->metrics.at(name)());
  }

  void add(std::span<const float> logits, double encoded_label, double weight) {
    if (std::isnan(encoded_label)) return;
    const double label = encoded_label * label_.stddev + label_.mean;
    head_.predict(logits, predictions_);
    for (const auto& metric : metrics_) metric->add({logits, predictions_, label, weight});
    batch_loss_ += weight * head_.loss(logits, label);
    total_weight_ += weight;
    if (++batch_rows_ == batch_size_) end_batch();
  }

  bool has_rows() const { return batches_ > 0 || batch_rows_ > 0; }

  MetricValues report() {
    if (batch_rows_ > 0) end_batch();
    MetricValues values{{"loss", sum_of_means_ / batches_},
                        {"average_loss", total_loss_ / total_weight_}};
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

/// The scores of all heads.
class ModelScore {
 public:
  explicit ModelScore(const Model& model) : model_(model) {
    for (std::size_t h = 0; h < model.heads.size(); ++h) heads_.emplace_back(model, h);
  }

  void add(const RowRef& row, int place, std::span<const Matrix> logits) {
    const float* labels = row.examples->labels_at(row.index);
    for (std::size_t h = 0; h < heads_.size(); ++h) {
      heads_[h].add(row_of(logits[h], place), labels[h], labels[heads_.size()]);
    }
  }

  MetricValues report(std::uint64_t step) {
    MetricValues values{{"global_step", step}};
    double loss = 0;
    for (std::size_t h = 0; h < heads_.size(); ++h) {
      const MetricValues own = heads_[h].report();
      for (const auto& [name, value] : own) values[name + model_.head_suffix(h)] = value;
      if (heads_[h].has_rows()) loss += model_.job.model.heads[h].weight * own.at("loss");
    }
    values["loss"] = loss;
    return values;
  }

 private:
  const Model& model_;
  std::vector<HeadScore> heads_;
};

/// A checksum of examples that does not depend on where they were cut into parts.
class RowsChecksum {
 public:
  void add(const Examples& part) {
    numbers_ = crc32c(bytes_of(std::span(part.numeric)), numbers_);
    numbers_ = crc32c(bytes_of(part.pixels.as<char>()), numbers_);
    ids_ = crc32c(bytes_of(std::span(part.ids)), ids_);
    labels_ = crc32c(bytes_of(std::span(part.labels)), labels_);
  }
  std::uint64_t value() const { return random_bits(random_bits(numbers_, ids_), labels_); }

 private:
  std::uint32_t numbers_ = 0;
  std::uint32_t ids_ = 0;
  std::uint32_t labels_ = 0;
};

void log_notes(const Model& model, const MetricValues& metrics, const Log& log) {
  for (const Label& label : model.encoding.labels) {
    if (label.classes.size() == 2) log(label.describe());
  }
  std::vector<std::string> undefined;
  for (const auto& [name, value] : metrics) {
    if (!std::isfinite(value)) undefined.push_back(name);
  }
  if (undefined.empty()) return;
  log(
      fmt::format("warning: {} cannot be measured here, as when the rows or the predictions have "
                  "only one class",
                  name_list(undefined)));
}

}  // namespace

Evaluation evaluate(TrainedModel& trained, const EvalSet& set, const Log& log) {
  const Model& model = trained.model();
  const Dataset data(set.data, model.job.data, model.encoding, {}, log);
  const std::uint64_t max_rows = set.steps ? *set.steps * model.job.train.batch_size : UINT64_MAX;
  ModelScore score(model);
  RowsChecksum checksum;
  Tally untrained;
  std::uint64_t rows = 0;
  Tally tally = data.each_part([&](const Examples& part) {
    checksum.add(part);
    if (log) trained.count_untrained(part, data.encoder(), untrained);
    return trained.run(part, [&](const Batch& batch, std::span<const Matrix> logits) {
      for (int r = 0; r < std::ssize(batch.rows) && rows < max_rows; ++r, ++rows) {
        score.add(batch.rows[r], r, logits);
      }
      return rows < max_rows;
    });
  });
  if (rows == 0) throw InputError("{} has no rows to evaluate on", data.name());
  Evaluation result{score.report(trained.step()), random_bits(checksum.value(), rows)};
  if (!log) return result;
  log_notes(model, result.metrics, log);
  tally.add(untrained);
  for (const std::string& line : data.report(tally)) log(line);
  return result;
}

double held_out_loss(TrainedModel& trained, const TrainingData& data) {
  const Model& model = trained.model();
  double loss = 0;
  double total_weight = 0;
  const auto add = [&](const Batch& batch, std::span<const Matrix> logits) {
    for (int r = 0; r < std::ssize(batch.rows); ++r) {
      const float* labels = batch.rows[r].examples->labels_at(batch.rows[r].index);
      const double weight = labels[model.heads.size()];
      total_weight += weight;
      for (std::size_t h = 0; h < model.heads.size(); ++h) {
        if (std::isnan(labels[h])) continue;
        const Head& head = *model.heads[h].head;
        const Label& label = model.encoding.labels[h];
        const double own =
            head.loss(row_of(logits[h], r), double{labels[h]} * label.stddev + label.mean);
        loss += weight * model.job.model.heads[h].weight * own / head.loss_unit();
      }
    }
    return true;
  };
  data.each_held_out_part([&](const Examples& part) { return trained.run(part, add); });
  return loss / total_weight;
}

std::vector<std::string> metric_names(const Model& model) {
  std::vector<std::string> names;
  for (const auto& entry : ModelScore(model).report(0)) names.push_back(entry.first);
  return names;
}

}  // namespace troupe
