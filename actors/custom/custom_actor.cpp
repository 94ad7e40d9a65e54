#include "actors/custom/custom_member.hpp"
#include "actors/runtime/host.hpp"
#include "model/name_pattern.hpp"
#include "model/workspace.hpp"
#include "schema/convert.hpp"

namespace troupe {

Peer CustomActor::self() const { return member_->peer(member_->self().task); }

std::vector<Peer> CustomActor::find(const std::string& role) const {
  std::vector<Peer> found;
  for (const TaskId& task : member_->tasks_) {
    if (task.role == role_named(role)) found.push_back(member_->peer(task));
  }
  return found;
}

void CustomActor::send_any(const Peer& to, std::uint64_t type_id,
                           const std::function<void(capnp::AnyPointer::Builder)>& fill) {
  member_->tell_chief(member_->make([&](wire::Message::Builder message) {
    auto letter = message.initCustom();
    to_wire(member_->self().task, letter.initFrom());
    to_wire(TaskId{role_named(to.role), to.index}, letter.initTo());
    letter.setTypeId(type_id);
    fill(letter.initBody());
  }));
}

void CustomActor::pull(const std::string& pattern, std::function<void(const Variables&)> then) {
  const Model& model = *member_->model_;
  std::vector<std::string> names;
  for (std::size_t v = model.first_dense_variable; v < model.variables.size(); ++v)
    names.push_back(model.variables[v].name);
  const auto chosen = select_names({&pattern, 1}, names, "a custom actor's pull");
  const auto result = std::make_shared<Variables>();
  const auto slices_on = [&model, &member = *member_, chosen](std::size_t ps) {
    std::vector<std::uint32_t> numbers;
    for (std::uint32_t number = 0; number < member.slices_.size(); ++number) {
      const Slice& slice = member.slices_[number];
      if (slice.ps == ps && chosen[slice.variable - model.first_dense_variable])
        numbers.push_back(number);
    }
    return numbers;
  };
  member_->enqueue(
      {[slices_on](std::size_t ps, MessageBuilder& /*message*/, wire::Pull::Builder pull) {
         const auto numbers = slices_on(ps);
         pull.setSlices(kj::arrayPtr(numbers.data(), numbers.size()));
         return !numbers.empty();
       },
       [&model, &member = *member_, slices_on, result](std::size_t ps, const Message& answer) {
         const auto numbers = slices_on(ps);
         const auto tensors = answer.root().getValues().getSlices();
         expect(tensors.size() == numbers.size(), "a slice is missing");
         for (unsigned i = 0; i < tensors.size(); ++i) {
           const Slice& slice = member.slices_[numbers[i]];
           auto& values = (*result)[model.variables[slice.variable].name];
           values.resize(model.variables[slice.variable].size());
           std::ranges::copy(floats_of(answer, tensors[i], slice.count, member.pool()).as<float>(),
                             &values[slice.first]);
         }
       },
       [result, done = std::move(then)] { done(*result); }});
}

void CustomActor::pull_rows(const std::string& variable, std::vector<std::uint64_t> ids,
                            std::function<void(const std::vector<float>&)> then) {
  const Model& model = *member_->model_;
  const auto place = model.find_part(std::ranges::find(model.variables, variable, &Variable::name) -
                                     model.variables.begin());
  const std::uint64_t rows = place ? model.input.tables[place->first].rows : 0;
  if (!place || ids.empty() || (rows > 0 && std::ranges::max(ids) >= rows)) {
    throw Failure(
        "a custom actor asks for no rows of `{}`, or for rows that no table of that name has",
        variable);
  }
  const std::size_t table = place->first;
  const TableSpec::Part part = place->second;
  const auto result = std::make_shared<std::vector<float>>(ids.size() * part.width);
  const auto is_on = [&member = *member_, table](std::uint64_t id, std::size_t ps) {
    return ps_of_row(table, id, member.ps_.size()) == ps;
  };
  member_->enqueue(
      {[&model, &pool = member_->pool(), ids, table, is_on](std::size_t ps, MessageBuilder& message,
                                                            wire::Pull::Builder pull) {
         const Buffer own = pool.take(ids.size() * sizeof(std::uint64_t));
         auto* first = own.as<std::uint64_t>().data();
         const std::size_t count =
             std::ranges::copy_if(ids, first, [&](std::uint64_t id) { return is_on(id, ps); }).out -
             first;
         auto request = pull.initRows();
         request.initCounts(static_cast<unsigned>(model.input.tables.size()))
             .set(static_cast<unsigned>(table), static_cast<std::uint32_t>(count));
         request.adoptIds(message.data(own.slice(0, count * sizeof(std::uint64_t))));
         return count > 0;
       },
       [width = model.input.tables[table].width(), ids, part, is_on, result](
           std::size_t ps, const Message& answer) {
         const Buffer held = answer.hold(answer.root().getValues().getRows());
         std::span<const float> values = held.as<float>();
         for (std::size_t i = 0; i < ids.size(); ++i) {
           if (!is_on(ids[i], ps)) continue;
           expect(values.size() >= width, "a row is missing");
           std::ranges::copy(values.subspan(part.offset, part.width), &(*result)[i * part.width]);
           values = values.subspan(width);
         }
       },
       [result, done = std::move(then)] { done(*result); }});
}

void CustomActor::push(const Variables& gradients) { member_->store(gradients, true); }

void CustomActor::assign(const Variables& values) { member_->store(values, false); }

void CustomActor::after(std::chrono::nanoseconds delay, std::function<void()> handler) {
  member_->after(delay, std::move(handler));
}

void CustomActor::log(const std::string& line) const { member_->log(line); }

Files& CustomActor::files() const { return member_->host().workspace().files(); }

const std::string& CustomActor::model_dir() const {
  return member_->host().workspace().job().model_dir;
}

}  // namespace troupe
