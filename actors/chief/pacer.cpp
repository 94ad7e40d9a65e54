#include "actors/chief/pacer.hpp"

#include <algorithm>

namespace troupe {
namespace {

constexpr std::uint64_t most_wanted_steps = 1'000'000;

}  // namespace

Pacer::Pacer(bool sync, std::uint64_t step, const std::vector<Crew>& crews)
    : sync_(sync), first_step_(step), step_(step), promised_(step) {
  for (const Crew& crew : crews) {
    const std::uint64_t partial = std::ranges::count_if(crew.lanes, &LaneState::partial);
    promised_ = sync ? std::max(promised_, step + std::min<std::uint64_t>(partial, 1))
                     : promised_ + partial;
    if (!crew.lanes.empty()) hungry_.insert(accounts_.size());
    accounts_.push_back({.granted = partial, .open_lanes = crew.lanes.size()});
  }
  working_ = hungry_.size();
}

bool Pacer::is_lopsided() const {
  return !sync_ && working_ < accounts_.size() &&
         std::ranges::any_of(accounts_,
                             [](const Account& account) { return account.open_lanes > 1; });
}

void Pacer::note(std::size_t crew, std::uint64_t steps, std::uint64_t wants,
                 std::uint32_t open_lanes) {
  Account& account = accounts_[crew];
  if (account.open_lanes == 0 || is_exhausted()) return;
  expect(steps >= account.steps && steps <= (sync_ ? promised_ - first_step_ : account.granted),
         "a worker reports steps that were not granted");
  step_ = sync_ ? std::max(step_, first_step_ + steps) : step_ + (steps - account.steps);
  account.steps = steps;
  account.wants = std::clamp<std::uint64_t>(wants, 2, most_wanted_steps);
  account.open_lanes = open_lanes;
  if (open_lanes > 0) return void(hungry_.insert(crew));
  hungry_.erase(crew);
  promised_ = sync_ ? step_ : promised_ - (account.granted - steps);
  working_ = sync_ ? 0 : working_ - 1;
}

void Pacer::grant(std::uint64_t barrier, FunctionRef<void(std::size_t, std::uint64_t)> send) {
  const auto tell = [&](std::size_t crew, std::uint64_t granted) {
    Account& account = accounts_[crew];
    if (account.open_lanes > 0 && std::exchange(account.sent, granted) != granted)
      send(crew, granted);
  };
  for (auto crew = hungry_.begin(); !is_exhausted() && crew != hungry_.end();) {
    Account& account = accounts_[*crew];
    const std::uint64_t left = sync_ ? promised_ - step_ : account.granted - account.steps;
    const std::uint64_t wanted = left < account.wants ? account.wants * 3 / 2 - left : 0;
    const std::uint64_t room = barrier - std::min(barrier, promised_);
    // Smaller portions towards a barrier let all arrive there together.
    const std::uint64_t extra = std::min({wanted, room, sync_ ? room : 1 + room / (2 * working_)});
    promised_ += extra;
    account.granted += extra;
    for (std::size_t other = 0; sync_ && extra > 0 && other < accounts_.size(); ++other)
      tell(other, promised_ - first_step_);
    tell(*crew, sync_ ? promised_ - first_step_ : account.granted);
    crew = wanted > 0 && extra == 0 ? std::next(crew) : hungry_.erase(crew);
  }
}

}  // namespace troupe
