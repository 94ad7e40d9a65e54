#include "model/results/trained_model.hpp"

#include <numeric>

#include "kernels/cpu/cpu_device.hpp"
#include "kernels/cuda/gpu.hpp"
#include "model/checkpoint/snapshot.hpp"
#include "model/graph/devices.hpp"

namespace troupe {

std::unique_ptr<TrainedModel> TrainedModel::load(Workspace& workspace, int threads,
                                                 const Log& log) {
  std::unique_ptr<TrainedModel> trained;
  if (workspace.checkpoints().use_newest(log, [&](const Checkpoint& checkpoint) {
        const std::string folder = workspace.checkpoints().result_folder(checkpoint);
        std::optional<Checkpoint> best;
        if (folder != checkpoint.folder()) best.emplace(workspace.files(), folder);
        trained = std::make_unique<TrainedModel>(workspace, threads, best ? &*best : &checkpoint);
        trained->saved_step_ = checkpoint.manifest().step;
      })) {
    return trained;
  }
  if (!workspace.job().warm_start) {
    throw InputError("{} has no checkpoint; train first, or give another --model-dir",
                     workspace.job().model_dir);
  }
  for (const auto& line : workspace.warm_start()->describe()) log(line);
  return std::make_unique<TrainedModel>(workspace, threads, nullptr);
}

TrainedModel::TrainedModel(Workspace& workspace, int threads, const Checkpoint* checkpoint)
    : stored_model_(checkpoint != nullptr ? workspace.model_of(*checkpoint) : nullptr),
      model_(stored_model_ ? *stored_model_ : workspace.model()),
      team_(threads),
      shard_(model_, 0, 1, {}, pool_, team_),
      input_(model_, team_, 1) {
  if (checkpoint == nullptr) {
    workspace.warm_start()->load(shard_);
    step_ = workspace.warm_start()->step();
    saved_step_ = step_;
    return;
  }
  restore(*checkpoint, shard_);
  step_ = checkpoint->manifest().step;
  saved_step_ = step_;
  origin_ = checkpoint->folder();
}

void TrainedModel::use_devices(const std::string& option) {
  if (option.empty()) return;
  const auto gpus = assign_devices(
                        option, [] { return find_gpus(); }, 0, 1)
                        .gpus;
  if (gpus.empty() || gpus.begin()->second.type != DeviceType::gpu) return;
  const int card = gpus.begin()->second.index;
  const auto fits = [](const Node& node) {
    return !node.layer || node.is_loss || node.layer->runs_on_gpu();
  };
  if (std::ranges::all_of(model_.nodes, fits))
    device_ = make_gpu_device({card, model_.job.train.precision}, pool_);
}

void TrainedModel::start_engine() {
  if (!device_) device_ = make_cpu_device(team_);
  std::vector<NodeId> nodes;
  std::size_t floats_per_row = 0;
  for (NodeId id = 0; id < model_.nodes.size(); ++id) {
    const Node& node = model_.nodes[id];
    floats_per_row += node.width();
    if (node.layer && !node.is_loss) nodes.push_back(id);
  }
  for (const NodeId source : {Model::deep_input, Model::wide_input}) {
    if (model_.nodes[source].width() > 0) sources_.push_back(source);
  }
  // Enough rows to keep the products efficient, and few enough to stay in the cache.
  batch_rows_ =
      static_cast<int>(std::clamp<std::size_t>((std::size_t{2} << 20U) / floats_per_row, 16, 2048));
  engine_ = std::make_unique<Engine>(model_, nodes, *device_, batch_rows_, false);
  for (const auto& [number, dense] : shard_.dense())
    engine_->set_values(dense.slice.variable, dense.slice.first, dense.weights);
}

std::span<const Matrix> TrainedModel::infer() {
  const RowRange all{0, input_.rows()};
  input_.plan();
  const RowRequest& request = input_.request(0);
  const Buffer weights = pool_.take_floats(request.floats);
  if (!request.ids.empty())
    shard_.read_rows({request.counts, request.ids}, step_, false, weights.floats());
  float* const memory = weights.floats();

  held_.clear();
  const auto hold = [&](NodeId id) {
    const int width = model_.nodes[id].width();
    return Matrix::packed(
        held_.emplace_back(pool_.take_floats(std::size_t{1} * all.count * width)).floats(),
        all.count, width);
  };
  engine_->begin(all.count, 0, nullptr);
  Matrix wide;
  for (const NodeId source : sources_) {
    const Matrix values = hold(source);
    input_.fill(source, {&memory, 1}, values);
    if (engine_->uses(source)) engine_->set_input(source, all, values.data);
    if (source == Model::wide_input) wide = values;
  }
  engine_->forward(all);
  logits_.clear();
  for (const ModelHead& head : model_.heads) {
    if (head.logits == Model::wide_input) {
      logits_.push_back(wide);
      continue;
    }
    const Matrix& copy = logits_.emplace_back(hold(head.logits));
    device_->download(copy.data, engine_->value(head.logits, all).data,
                      copy.size() * sizeof(float));
  }
  device_->wait();
  return logits_;
}

bool TrainedModel::run(const Examples& examples, Visit visit) {
  if (!engine_) start_engine();
  Batch& batch = input_.batch();
  for (std::size_t row = 0; row < examples.rows;) {
    batch.clear();
    while (row < examples.rows && input_.rows() < batch_rows_)
      batch.rows.push_back({&examples, row++});
    if (!visit(batch, infer())) return false;
  }
  return true;
}

void TrainedModel::count_untrained(const Examples& examples, const Encoder& encoder, Tally& tally) {
  constexpr std::size_t max_sampled_rows = 200;
  if (examples.id_columns == 0) return;
  tally.columns.resize(examples.tally.columns.size());
  std::vector<const Feature*> features(examples.id_columns);
  const auto columns = example_columns(model_.encoding);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Feature& feature = model_.encoding.features[i];
    const bool is_open =
        feature.kind == FeatureKind::hashed || feature.kind == FeatureKind::identity;
    if (is_open) features[columns[i]] = &feature;
  }
  for (const InputPlan::Lookup& lookup : model_.input.lookups) {
    if (features[lookup.id_column] == nullptr) continue;
    Tally::OfColumn& column = tally.columns[encoder.column_of(*features[lookup.id_column])];
    const Table& table = shard_.tables()[lookup.table];
    for (std::size_t row = 0; row < examples.rows; row += 1 + examples.rows / max_sampled_rows) {
      for (const std::uint64_t id : examples.ids_at(row, lookup.id_column)) {
        ++column.values;
        column.unseen += table.has_row(id) ? 0 : 1;
      }
    }
  }
}

std::optional<std::vector<std::uint64_t>> TrainedModel::row_ids(std::size_t variable) {
  const auto place = model_.find_part(variable);
  if (!place || model_.input.tables[place->first].rows > 0) return std::nullopt;
  std::vector<std::uint64_t> ids = shard_.tables()[place->first].ids();
  std::ranges::sort(ids);
  return ids;
}

void TrainedModel::read(std::size_t variable, FunctionRef<void(std::span<const float>)> visit) {
  for (const auto& [number, dense] : shard_.dense()) {
    if (dense.slice.variable == variable) visit(dense.weights.as<float>());
  }
  const auto place = model_.find_part(variable);
  if (!place) return;
  const auto& [t, part] = *place;
  Table& table = shard_.tables()[t];
  const auto listed = row_ids(variable);
  const std::uint64_t rows = listed ? listed->size() : model_.input.tables[t].rows;
  std::vector<std::uint64_t> ids;
  std::vector<float> values;
  for (std::uint64_t done = 0; done < rows; done += ids.size()) {
    ids.resize(std::min<std::uint64_t>(rows - done, 1 + (1U << 18U) / table.width()));
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = listed ? (*listed)[done + i] : done + i;
    values.resize(ids.size() * table.width());
    table.read(ids, step_, values.data());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      std::memmove(&values[i * part.width], &values[i * table.width() + part.offset],
                   part.width * sizeof(float));
    }
    visit(std::span(values).first(ids.size() * part.width));
  }
}

std::map<std::string, std::vector<float>> TrainedModel::read_all() {
  std::map<std::string, std::vector<float>> all;
  for (std::size_t v = 0; v < model_.variables.size(); ++v) {
    auto& values = all[model_.variables[v].name];
    read(v, [&](std::span<const float> piece) {
      values.insert(values.end(), piece.begin(), piece.end());
    });
  }
  return all;
}

}  // namespace troupe
