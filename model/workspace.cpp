#include "model/workspace.hpp"

#include <limits>

#include "model/checkpoint/snapshot.hpp"
#include "model/encoding_cache.hpp"
#include "model/input/training_input_json.hpp"
#include "model/names.hpp"
#include "model/recipe.hpp"
#include "model/resumed_input.hpp"

namespace troupe {
namespace {

/// The length of a job that gives none and holds out no rows, if its data fits in memory.
constexpr std::uint64_t unvalidated_batches = 2000;
/// A job that ends when its held-out rows stop improving takes at most the longer of these.
constexpr std::uint64_t max_validated_batches = 100'000;
constexpr std::uint64_t max_validated_epochs = 10;

std::uint64_t divide_up(std::uint64_t count, std::uint64_t part) {
  return (count + part - 1) / part;
}

std::string file_list_path(const Job& job) { return job.model_dir + "/files.json"; }

/// The files that the chief before this one listed, if they are all still there.
std::optional<FileList> predecessors_files(Files& files, const Job& job) {
  try {
    const auto text = files.read_all(file_list_path(job));
    const auto earlier = nlohmann::json::parse(text.value_or("")).get<FileList>();
    auto changes =
        FileChanges::between(earlier, FileList::of(training_patterns(job), earlier.is_sampled));
    return changes.lost.empty() ? std::optional(std::move(changes.kept)) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

bool has_training_files(const Job& job) {
  try {
    expand_patterns(training_patterns(job));
    return true;
  } catch (const InputError&) {
    return false;
  }
}

/// Such a job needs held-out rows to know when to stop, though it began without them.
bool has_dropped_its_length(const Job& job, const Manifest& manifest) {
  const auto& settings = manifest.training_settings;
  return !job.train.has_length() && settings &&
         (settings->contains("train.epochs") || settings->contains("train.max_steps"));
}

/// Whether the job asks for no feature that the encoding lacks.
bool has_features_of(const Job& job, const Encoding& encoding) {
  if (!job.features) return true;
  return std::ranges::equal(*job.features, encoding.features, [](auto& asked, auto& stored) {
    return asked.name == stored.name && asked.kind == stored.kind;
  });
}

}  // namespace

Workspace::Workspace(Job job, Files& files, Log log)
    : job_(std::move(job)),
      files_(files),
      log_(std::move(log)),
      checkpoints_(files, job_.model_dir) {}

void Workspace::share_file_list(bool takes_over) {
  const std::lock_guard lock(mutex_);
  shares_file_list_ = true;
  takes_over_ = takes_over;
}

const FileList& Workspace::file_list() {
  if (!file_list_ && takes_over_) file_list_ = predecessors_files(files_, job_);
  if (file_list_) return *file_list_;
  file_list_ = list_training_files(job_);
  if (shares_file_list_) {
    const auto lossy = nlohmann::json::error_handler_t::replace;
    files_.replace(file_list_path(job_), nlohmann::json(*file_list_).dump(-1, ' ', false, lossy),
                   false);
  }
  return *file_list_;
}

const VariableSource* Workspace::warm_source() {
  if (job_.warm_start && !warm_source_)
    warm_source_ = open_variables(files_, job_.warm_start->from);
  return warm_source_.get();
}

Encoding Workspace::infer() {
  const VariableSource* source = warm_source();
  const EarlierEncoding earlier = source != nullptr ? source->encoding() : EarlierEncoding();
  // An export is enough to predict with, where the training data is not at hand.
  if (earlier.encoding && has_features_of(job_, *earlier.encoding) && !has_training_files(job_) &&
      earlier.encoding->labels.size() == job_.model.heads.size()) {
    return *earlier.encoding;
  }
  preload();
  const InferenceInput input{arrays_ ? &*arrays_ : nullptr,
                             [&] { return file_list().paths(job_.data.train.patterns); }};
  if (arrays_ || source != nullptr) return infer_encoding(job_, input, earlier, log_);

  const EncodingCache cache(files_, job_, file_list());
  if (auto cached = cache.read()) return std::move(*cached);
  Encoding encoding = infer_encoding(job_, input, earlier, log_);
  if (encoding.rows > 0) cache.write(encoding);
  return encoding;
}

const std::optional<Manifest>& Workspace::newest_manifest() {
  if (has_looked_) return manifest_;
  checkpoints_.use_newest([](std::string_view) {},
                          [&](const Checkpoint& checkpoint) {
                            resumed_model_ = model_of(checkpoint);
                            manifest_ = checkpoint.manifest();
                          });
  has_looked_ = true;
  return manifest_;
}

void Workspace::resume_input() {
  if (data_change_) return;
  ResumedInput resumed =
      ResumedInput::find(job_, *manifest_, resumed_model_->encoding, takes_over_);
  data_change_ = resumed.input ? "" : resumed.change;
  if (!resumed.input) return;
  if (!resumed.change.empty()) {
    log_(fmt::format("warning: {}, and the job goes on with the files that it began with",
                     resumed.change));
  }
  input_ = std::move(resumed.input);
  input_->in_memory = job_.data.in_memory.value_or(input_->in_memory) || job_.data.train.arrays;
  input_->order = job_.data.order.value_or(input_->order);
  if (has_dropped_its_length(job_, *manifest_) && input_->validation_share == 0) {
    input_->validation_share =
        default_validation_share(static_cast<double>(input_->estimated_rows));
  }
  input_->validation_share = job_.data.validation_share.value_or(input_->validation_share);
}

void Workspace::make_model(Encoding encoding, const std::string& default_optimizers) {
  model_ = std::make_shared<Model>(job_, std::move(encoding), default_optimizers);
}

const Model& Workspace::model() {
  const std::lock_guard lock(mutex_);
  if (model_) return *model_;
  if (!newest_manifest()) {
    Encoding encoding = infer();
    if (encoding.is_inferred || encoding.rows > 0) {
      for (const auto& line : encoding.describe()) log_(line);
    }
    const bool is_from_tensorflow = warm_source_ && warm_source_->encoding().is_from_tensorflow;
    const bool is_estimators = is_from_tensorflow || job_.data.train.arrays;
    make_model(std::move(encoding), is_estimators ? plain_adagrad_optimizers : table_optimizers);
    return *model_;
  }
  if (job_.train.restart_input) resume_input();
  if (!job_.train.restart_input || input_ || job_.data.train.arrays) {
    model_ = resumed_model_;
    return *model_;
  }
  Encoding extended = extend_encoding(job_, resumed_model_->encoding,
                                      file_list().paths(job_.data.train.patterns), log_);
  make_model(std::move(extended), manifest_->default_optimizers);
  return *model_;
}

const TrainingInput& Workspace::input() {
  const std::lock_guard lock(mutex_);
  const Encoding& encoding = model().encoding;
  if (!input_ && manifest_) resume_input();
  if (input_) return *input_;
  input_ = TrainingInput::choose(job_, encoding, file_list());
  if (manifest_) {
    // Other data leaves the rest as the job began.
    const TrainingInput before =
        manifest_->input.value_or(TrainingInput{.order = ReadOrder::blocks});
    input_->order = job_.data.order.value_or(before.order);
    if (before.validation_share == 0 && !has_dropped_its_length(job_, *manifest_)) {
      input_->validation_share = job_.data.validation_share.value_or(0);
    }
  }
  return *input_;
}

std::string Workspace::data_change() {
  const std::lock_guard lock(mutex_);
  input();
  return data_change_.value_or("");
}

std::string Workspace::recipe() {
  const std::lock_guard lock(mutex_);
  std::string text = Recipe{model().encoding, model().default_optimizers, input()}.to_json();
  recipe_fingerprint_ = fingerprint(text);
  return text;
}

const Model& Workspace::adopt(const std::string& recipe) {
  const std::lock_guard lock(mutex_);
  if (model_ && fingerprint(recipe) == recipe_fingerprint_) return *model_;
  Recipe given = Recipe::from_json(recipe);
  if (!model_) {
    make_model(std::move(given.encoding), given.default_optimizers);
    input_ = std::move(given.input);
  } else if (given.input.identity != input().identity) {
    throw Failure("the training data has changed since this task joined; restart all tasks");
  }
  recipe_fingerprint_ = fingerprint(recipe);
  return *model_;
}

void Workspace::preload() {
  const std::lock_guard lock(mutex_);
  if (job_.data.train.arrays && !arrays_ && !training_data_)
    arrays_ = job_.data.train.arrays->load();
}

const TrainingData& Workspace::training_data() {
  const std::lock_guard lock(mutex_);
  if (!training_data_) {
    const TrainingInput& settled = input();
    training_data_ =
        std::make_shared<TrainingData>(job_, model().encoding, settled, log_, std::move(arrays_));
  }
  return *training_data_;
}

void Workspace::borrow_data(Workspace& lender, bool sample) {
  const TrainingData& whole = lender.training_data();
  const std::lock_guard lock(mutex_);
  make_model(lender.model().encoding, lender.model().default_optimizers);
  training_data_ = lender.training_data_;
  if (sample && !whole.is_resident()) {
    const auto first_rows =
        std::make_shared<TrainingData>(job_, model_->encoding, whole.input(), nullptr);
    first_rows->keep_only_first_rows_of(whole);
    training_data_ = first_rows;
  }
  input_ = training_data_->input();
}

EventWriter& Workspace::evaluation_events(const std::string& set, double time) {
  const std::lock_guard lock(mutex_);
  return evaluation_events_
      .try_emplace(set, files_, job_.model_dir + (set.empty() ? "/eval" : "/eval_" + set), time)
      .first->second;
}

bool Workspace::keeps_best_weights() { return input().validation_share > 0; }

Batching Workspace::batching() {
  const TrainingData& data = training_data();
  const TrainSpec& train = job_.train;
  Batching batching{.batch_size = static_cast<std::size_t>(train.batch_size),
                    .whole_steps = train.mode == Mode::sync && data.is_resident()};
  if (data.is_resident() && data.resident()->rows == 0) {
    throw InputError("{} has no rows to train on", data.dataset().name());
  }
  const std::uint64_t batches = divide_up(data.rows(), batching.batch_size);
  if (train.has_length()) {
    batching.epochs = train.epochs.value_or(std::numeric_limits<std::int64_t>::max());
  } else if (keeps_best_weights()) {
    batching.epochs = std::max(max_validated_epochs, divide_up(max_validated_batches, batches));
  } else if (data.is_resident()) {
    batching.epochs = divide_up(unvalidated_batches, batches);
  }
  return batching;
}

Signature Workspace::batching_signature() {
  const TrainingInput& settled = input();
  return {{"data.train", settled.identity},
          {"data.in_memory", settled.in_memory ? "true" : "false"},
          {"data.order", settled.order == ReadOrder::spread ? "spread" : "blocks"},
          {"data.shuffle", job_.data.shuffle ? fmt::format("true, seed {}", job_.seed) : "false"},
          {"data.validation_share", fmt::format("{}", settled.validation_share)},
          {"train.batch_size", std::to_string(job_.train.batch_size)},
          {"train.mode", job_.train.mode == Mode::sync ? "sync" : "async"}};
}

const WarmStart* Workspace::warm_start() {
  const std::lock_guard lock(mutex_);
  if (job_.warm_start && !warm_start_) {
    warm_start_ = std::make_unique<WarmStart>(model(), *warm_source(), *job_.warm_start);
  }
  return warm_start_.get();
}

bool Workspace::has_ended() const {
  const auto steps = checkpoints_.steps();
  const std::lock_guard lock(ending_mutex_);
  if (!first_seen_step_) first_seen_step_ = steps.empty() ? 0 : steps.back();
  if (steps.empty()) return false;
  try {
    const Checkpoint newest(files_, checkpoints_.folder(steps.back()));
    const Manifest& manifest = newest.manifest();
    if (manifest.ending.empty() || manifest.job_fingerprint != job_.fingerprint) return false;
    newest.verify(false);
    // Such a job goes on whenever its data changes, but files that land during a run wait for the
    // next.
    const bool may_go_on = job_.train.restart_input && steps.back() == first_seen_step_;
    return !may_go_on || has_same_files(job_, manifest);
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

std::shared_ptr<const Model> Workspace::model_of(const Checkpoint& checkpoint) {
  const Manifest& manifest = checkpoint.manifest();
  const std::lock_guard lock(stored_mutex_);
  const std::uint64_t made_from =
      fingerprint(manifest.encoding) ^ fingerprint(manifest.default_optimizers);
  if (!stored_model_ || made_from != stored_fingerprint_) {
    // The stored features stand in for the job's, so the job's are compared first.
    Signature of_input = manifest.model_signature;
    std::erase_if(of_input, [](const auto& entry) {
      return !entry.first.starts_with("feature") && !entry.first.starts_with("head");
    });
    require_same(input_signature(job_), of_input, checkpoint.folder());
    stored_model_ = std::make_shared<Model>(job_, Encoding::from_json(manifest.encoding),
                                            manifest.default_optimizers);
    stored_fingerprint_ = made_from;
  }
  require_same(stored_model_->signature(), manifest.model_signature, checkpoint.folder());
  return stored_model_;
}

void Workspace::load(const Checkpoint& checkpoint, Shard& shard) const {
  const bool has_same_shapes =
      std::ranges::equal(shard.model().variables, checkpoint.manifest().variables, {},
                         &Variable::shape, &StoredVariable::shape);
  if (has_same_shapes) return restore(checkpoint, shard);
  const auto source = open_troupe_checkpoint(files_, checkpoint.folder());
  WarmStart(shard.model(), *source, {.optimizer_state = true}).load(shard);
}

}  // namespace troupe
