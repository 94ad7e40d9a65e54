#include "actors/worker/feeder.hpp"

#include <algorithm>

#include "kernels/random.hpp"
#include "model/graph/memory_check.hpp"

namespace troupe {

namespace {

constexpr std::size_t max_streamed_lanes = 1024;

/// Each lane of streamed data has a thread, and a window of rows, of its own.
void require_room_for_streams(const Model& model, std::size_t lanes) {
  if (lanes > max_streamed_lanes) {
    throw InputError(
        "one trainer would read the files in {} places at once, over the limit of {}; lower "
        "`train.replicas`, or add workers",
        lanes, max_streamed_lanes);
  }
  constexpr std::size_t thread_stack_bytes = std::size_t{8} << 20U;
  const std::size_t bytes = lanes * (thread_stack_bytes + WindowReader::window_bytes);
  require_memory(model, {.mapped_bytes = static_cast<double>(bytes)});
}

/// Moves a lane on to where another of its stream stands, if that is on the way to its next batch.
/// Otherwise each of n lanes would itself pass over the batches of the other n - 1.
void catch_up(Lane& lane, const Lane& other) {
  const bool same_batches =
      lane.stream == other.stream && lane.streams == other.streams && lane.stride == other.stride;
  if (!same_batches || other.batch < lane.batch || other.batch > lane.next_batch) return;
  lane.window = other.window;
  lane.row = other.row;
  lane.batch = other.batch;
}

}  // namespace

void Feeder::assign(const std::vector<LaneState>& lanes, std::size_t ps_count) {
  if (!data_.is_resident()) require_room_for_streams(model_, lanes.size());
  auto earlier = std::exchange(readers_, {});
  sources_.clear();
  for (const LaneState& lane : lanes) {
    // Lanes that are in one epoch together share a reader, which then shuffles the rows once.
    const std::uint32_t reader = batching_.whole_steps ? 0 : lane.number;
    const std::tuple key(reader, lane.position.stream, lane.position.streams);
    readers_.insert(earlier.extract(key));
    sources_.push_back(
        {lane,
         &readers_.try_emplace(key, data_, batching_, lane.position, team_.size()).first->second});
  }
  // A batch that some variables have had already is finished first.
  if (model_.job.train.mode == Mode::async)
    std::ranges::stable_partition(sources_, [](auto& source) { return source.state.partial; });
  turn_ = ready_ = 0;
  for (auto& work : works_) {
    work = std::make_unique<Work>(Work{InputLayer(model_, team_, ps_count)});
    work->rows.resize(ps_count);
    work->based_on.resize(ps_count);
  }
}

void Feeder::skip_to(std::uint64_t count) {
  while (current()->count < count) {
    planning_ = false;
    pop();
  }
  planning_ = true;
  for (std::size_t i = 0; i < ready_; ++i) works_[i]->input.plan();
}

bool Feeder::read(Work& work) {
  const bool sync = model_.job.train.mode == Mode::sync;
  for (std::size_t tries = 0; tries < sources_.size(); ++tries) {
    Source& source = sources_[turn_];
    const Source& previous = sources_[(turn_ + sources_.size() - 1) % sources_.size()];
    turn_ = (turn_ + 1) % sources_.size();
    Lane& position = source.state.position;
    if (batching_.whole_steps) catch_up(position, previous.state.position);
    source.ended = !source.reader->next(position, work.input.batch());
    if (source.ended && !sync) continue;
    work.lane = source.state.number;
    work.count = source.state.count++;
    work.after = position;
    work.ends_step = !sync || turn_ == 0;
    work.key = random_bits(random_bits(model_.job.seed, position.stream), position.batch);
    work.pull_number = work.rows_awaited = 0;
    if (planning_) work.input.plan();
    return true;
  }
  return false;
}

Work* Feeder::at(std::size_t index) {
  while (ready_ <= index && read(*works_[ready_])) ++ready_;
  return peek(index);
}

Work* Feeder::current() { return at(0); }

Work* Feeder::next() { return at(1); }

void Feeder::pop() {
  Work& done = *works_[0];
  done.sources.clear();
  std::ranges::fill(done.rows, Buffer());
  done.input.batch().clear();
  std::swap(works_[0], works_[1]);
  --ready_;
}

std::size_t Feeder::open_lanes() const {
  return std::max<std::size_t>(std::ranges::count(sources_, false, &Source::ended),
                               ready_ > 0 ? 1 : 0);
}

}  // namespace troupe
