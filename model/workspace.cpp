#include "model/workspace.hpp"

#include <filesystem>
#include <limits>

#include "model/names.hpp"

namespace troupe {
namespace {

constexpr std::uint64_t default_batches = 2000;

/// Changes with anything that could change what is inferred.
std::string inference_key(const Job& job) {
  std::string key = fmt::format(
      "{} {} {} {} {} {} {} {}", job.model.layers.empty(), job.data.weight,
      joined(job.data.records.columns, ","), joined(job.data.records.missing, ","),
      job.data.records.header ? *job.data.records.header + 1 : 0, int{job.data.records.separator},
      int{job.data.records.decimal}, job.data.records.skip_bad_rows);
  for (const auto& pairs : {input_signature(job), job.data.label_map}) {
    for (const auto& [name, value] : pairs) key += fmt::format("\n{} {}", name, value);
  }
  for (const auto& path : expand_patterns(job.data.train.patterns)) {
    key += fmt::format("\n{} {} {}", path, open_data_file(path)->size(),
                       std::filesystem::last_write_time(path).time_since_epoch().count());
  }
  return fmt::format("{:016x}\n", fingerprint(key));
}

std::string data_identity(const Job& job) {
  const DataSet& data = job.data.train;
  return data.arrays ? data.arrays->identity() : RecordFiles(data.patterns, {}, {}, {}).identity();
}

}  // namespace

Workspace::Workspace(Job job, Files& files, Log log)
    : job_(std::move(job)),
      files_(files),
      log_(std::move(log)),
      checkpoints_(files, job_.model_dir) {}

const VariableSource* Workspace::warm_source() {
  if (job_.warm_start && !warm_source_)
    warm_source_ = open_variables(files_, job_.warm_start->from);
  return warm_source_.get();
}

Encoding Workspace::infer() {
  const VariableSource* source = warm_source();
  const EarlierEncoding earlier = source != nullptr ? source->encoding() : EarlierEncoding();
  if (job_.data.train.arrays) {
    preload();
    return infer_encoding(job_, &arrays_.value(), earlier, log_);
  }
  if (source != nullptr) return infer_encoding(job_, nullptr, earlier, log_);

  const std::string path = job_.model_dir + "/encoding.cache";
  const std::string key = inference_key(job_);
  if (const auto cached = files_.read_all(path); cached && cached->starts_with(key)) {
    return Encoding::from_json(cached->substr(key.size()));
  }
  Encoding encoding = infer_encoding(job_, nullptr, earlier, log_);
  const std::string text = key + encoding.to_json();
  if (encoding.rows > 0) files_.replace(path, text, true);
  return encoding;
}

Encoding Workspace::find_encoding() {
  std::optional<Encoding> stored;
  checkpoints_.use_newest([](std::string_view) {},
                          [&](const Checkpoint& checkpoint) {
                            // The stored features stand in for the job's, so the job's are compared
                            // first.
                            Signature before = checkpoint.manifest().model_signature;
                            std::erase_if(before, [](const auto& entry) {
                              return !entry.first.starts_with("feature") &&
                                     !entry.first.starts_with("head");
                            });
                            require_same(input_signature(job_), before, checkpoint.folder());
                            stored = Encoding::from_json(checkpoint.manifest().encoding);
                          });
  if (stored) return std::move(*stored);
  Encoding encoding = infer();
  if (encoding.is_inferred || encoding.rows > 0) {
    for (const auto& line : encoding.describe()) log_(line);
  }
  return encoding;
}

const Model& Workspace::model() {
  const std::lock_guard lock(mutex_);
  if (!model_) model_ = std::make_unique<Model>(job_, find_encoding());
  return *model_;
}

const Model& Workspace::model(const std::string& encoding) {
  const std::lock_guard lock(mutex_);
  if (!model_) model_ = std::make_unique<Model>(job_, Encoding::from_json(encoding));
  return *model_;
}

void Workspace::preload() {
  const std::lock_guard lock(mutex_);
  if (job_.data.train.arrays && !arrays_ && !training_data_)
    arrays_ = job_.data.train.arrays->load();
}

const Dataset& Workspace::training_data() {
  const std::lock_guard lock(mutex_);
  if (!training_data_) {
    const Encoding& encoding = model().encoding;
    training_data_ = std::make_unique<Dataset>(job_.data.train, job_.data, encoding, true, log_,
                                               std::move(arrays_));
  }
  return *training_data_;
}

void Workspace::borrow_data(Workspace& lender, bool sample) {
  const Dataset& whole = lender.training_data();
  const std::lock_guard lock(mutex_);
  model_ = std::make_unique<Model>(job_, lender.model().encoding);
  training_data_ = sample && !whole.is_resident() ? whole.first_rows() : lender.training_data_;
}

EventWriter& Workspace::evaluation_events(const std::string& set, double time) {
  const std::lock_guard lock(mutex_);
  return evaluation_events_
      .try_emplace(set, files_, job_.model_dir + (set.empty() ? "/eval" : "/eval_" + set), time)
      .first->second;
}

Batching Workspace::batching() {
  const Dataset& data = training_data();
  const TrainSpec& train = job_.train;
  Batching batching{static_cast<std::size_t>(train.batch_size)};
  if (job_.data.shuffle) batching.shuffle_seed = random_bits(job_.seed, fingerprint("shuffle"));
  batching.whole_steps = train.mode == Mode::sync && data.is_resident();
  const std::size_t rows = data.is_resident() ? data.resident()->rows : 1;
  if (rows == 0) throw InputError("{} has no rows to train on", data.name());
  if (train.epochs || train.max_steps) {
    batching.epochs = train.epochs.value_or(std::numeric_limits<std::int64_t>::max());
  } else if (data.is_resident()) {
    const std::size_t batches = (rows + batching.batch_size - 1) / batching.batch_size;
    batching.epochs = (default_batches + batches - 1) / batches;
  }
  return batching;
}

Signature Workspace::batching_signature() const {
  return {{"data.train", data_identity(job_)},
          {"data.shuffle", job_.data.shuffle ? fmt::format("true, seed {}", job_.seed) : "false"},
          {"train.batch_size", std::to_string(job_.train.batch_size)},
          {"train.mode", job_.train.mode == Mode::sync ? "sync" : "async"}};
}

const WarmStart* Workspace::warm_start() {
  const std::lock_guard lock(mutex_);
  if (job_.warm_start && !warm_start_)
    warm_start_ = std::make_unique<WarmStart>(model(), *warm_source(), *job_.warm_start);
  return warm_start_.get();
}

bool Workspace::has_ended() const {
  const auto steps = checkpoints_.steps();
  if (steps.empty()) return false;
  try {
    const Checkpoint newest(files_, checkpoints_.folder(steps.back()));
    const Manifest& manifest = newest.manifest();
    if (manifest.ending.empty() || manifest.job_fingerprint != job_.fingerprint) return false;
    newest.verify(false);
    // Such a job goes on whenever its data changes.
    return !job_.train.restart_input ||
           manifest.batching_signature.at("data.train") == data_identity(job_);
  } catch (const CorruptCheckpoint&) {
    return false;
  }
}

void Workspace::require_same(const Signature& now, const Signature& stored,
                             const std::string& folder) const {
  const std::string differences = describe_differences(now, stored);
  if (differences.empty()) return;
  throw InputError(
      "the job no longer fits {}: {}. Undo the change, or use a new model_dir with "
      "`warm_start: {{from: {}}}`",
      folder, differences, job_.model_dir);
}

void Workspace::require_fit(const Checkpoint& checkpoint) {
  require_same(model().signature(), checkpoint.manifest().model_signature, checkpoint.folder());
}

}  // namespace troupe
