#include "actors/chief/generation.hpp"

#include "actors/runtime/host.hpp"
#include "model/workspace.hpp"

namespace troupe {
namespace {

using namespace std::chrono_literals;

/// A straggler is one that has fallen silent, or takes this many times as long as the usual crew.
constexpr double straggler_ratio = 2;
constexpr Duration straggler_silence = 1s;
constexpr Duration least_time_between_swaps = 1s;

bool is_sync(const Actor& chief) { return chief.host().workspace().job().train.mode == Mode::sync; }

std::vector<bool> find_stragglers(Roster& roster, const std::vector<Crew>& crews, TimePoint now) {
  std::vector<double> times;
  for (const Crew& crew : crews) {
    if (const double time = roster.members()[crew.agents.front()].seconds_per_batch; time > 0)
      times.push_back(time);
  }
  std::ranges::sort(times);
  std::vector<bool> slow;
  slow.reserve(crews.size());
  for (const Crew& crew : crews) {
    slow.push_back(std::ranges::any_of(crew.agents, [&](const Address& agent) {
      const Member& member = roster.members()[agent];
      return now - member.last_heard > straggler_silence ||
             (!times.empty() &&
              member.seconds_per_batch > straggler_ratio * times[(times.size() - 1) / 2]);
    }));
  }
  return slow;
}

std::vector<Crew> dealt(Dealer& dealer, const Standing& standing, bool sync,
                        std::vector<Crew> crews) {
  dealer.deal(standing.lanes, sync, crews);
  return crews;
}

}  // namespace

std::vector<Crew> Generation::form_crews(Roster& roster, std::size_t size, TimePoint now) {
  std::vector<Crew> crews(1);
  for (const Address& agent : roster.present(Part::worker_agent)) {
    if (roster.find(agent)->benched_until > now) continue;
    crews.back().agents.push_back(agent);
    if (crews.back().agents.size() == size) crews.emplace_back();
  }
  crews.pop_back();
  const auto slow = find_stragglers(roster, crews, now);
  for (std::size_t i = 0; i < crews.size(); ++i) crews[i].is_slow = slow[i];
  return crews;
}

Generation::Generation(Actor& chief, Roster& roster, Dealer& dealer, std::uint64_t number,
                       const Standing& standing, std::vector<Crew> crews, const std::string& recipe)
    : chief_(chief),
      roster_(roster),
      dealer_(dealer),
      number_(number),
      crews_(dealt(dealer, standing, is_sync(chief), std::move(crews))),
      pacer_(is_sync(chief), standing.step, crews_),
      crew_examples_(crews_.size()),
      examples_(standing.examples()),
      began_(chief.now()) {
  for (std::size_t crew = 0; crew < crews_.size(); ++crew) {
    for (const Address& agent : crews_[crew].agents) crew_of_[agent] = crew;
  }
  for (const Address& agent : roster.present(Part::worker_agent)) {
    const bool works = involves(agent) && !crews_[crew_of_[agent]].lanes.empty();
    assign(agent, works ? &crews_[crew_of_[agent]] : nullptr, standing.base_step, recipe);
  }
}

void Generation::assign(const Address& agent, const Crew* crew, std::uint64_t base_step,
                        const std::string& recipe) {
  const TrainSpec& train = chief_.host().workspace().job().train;
  chief_.reply(agent, chief_.make([&](wire::Message::Builder message) {
    auto assign = message.initAssign();
    assign.setGeneration(number_);
    if (!std::exchange(roster_.find(agent)->has_recipe, true)) assign.setRecipe(recipe);
    if (crew == nullptr) return;
    roster_.to_wire(roster_.holders(),
                    assign.initPs(static_cast<unsigned>(roster_.holders().size())));
    roster_.to_wire(crew->agents, assign.initGroup(static_cast<unsigned>(crew->agents.size())));
    to_wire(crew->lanes, assign.initLanes(static_cast<unsigned>(crew->lanes.size())));
    assign.setBaseStep(base_step);
    // A lone async trainer stays exact: each batch sees the one before.
    assign.setOverlap(train.mode == Mode::async && crews_.size() > 1 && !train.max_staleness);
    assign.setSummarizes(!crew->is_backup &&
                         std::ranges::count(crew->lanes, 0U, &LaneState::number) > 0);
  }));
}

void Generation::note(const Address& agent, wire::Progress::Reader progress) {
  expect(involves(agent) && crews_[crew_of_[agent]].agents.front() == agent,
         "a worker that does not lead reports progress");
  const std::size_t crew = crew_of_[agent];
  pacer_.note(crew, progress.getSteps(), progress.getWants(), progress.getOpenLanes());
  if (progress.getOpenLanes() == 0 && !is_sync(chief_)) dealer_.retire(crews_[crew].lanes);
  if (!crews_[crew].is_backup)
    examples_ +=
        progress.getExamples() - std::exchange(crew_examples_[crew], progress.getExamples());
  if (progress.getBatches() == 0) return;
  for (const Address& mate : crews_[crew].agents) roster_.members()[mate].stalls = 0;
  double& average = roster_.members()[agent].seconds_per_batch;
  const double seconds = (progress.getInputSeconds() + progress.getComputeSeconds()) /
                         static_cast<double>(progress.getBatches());
  if (seconds > 0) average = average > 0 ? (average + seconds) / 2 : seconds;
}

void Generation::grant(std::uint64_t barrier) {
  pacer_.grant(barrier, [this](std::size_t crew, std::uint64_t steps) {
    chief_.reply(crews_[crew].agents.front(), chief_.make([&](wire::Message::Builder message) {
      auto grant = message.initGrant();
      grant.setGeneration(number_);
      grant.setSteps(steps);
    }));
  });
}

bool Generation::could_be_better() const {
  const TimePoint now = chief_.now();
  if (pacer_.is_lopsided() ||
      form_crews(roster_, crews_.front().agents.size(), now).size() > crews_.size())
    return true;
  if (!crews_.back().is_backup || now - began_ < least_time_between_swaps) return false;
  const auto slow = find_stragglers(roster_, crews_, now);
  bool drags = false;
  bool has_relief = false;
  for (std::size_t i = 0; i < crews_.size(); ++i) {
    drags |= slow[i] && !crews_[i].is_backup;
    has_relief |= !slow[i] && crews_[i].is_backup;
  }
  return drags && has_relief;
}

}  // namespace troupe
