#pragma once

#include "model/features/id_index.hpp"
#include "model/graph/model.hpp"

namespace troupe {

/// What variables are kept for.
struct Upkeep {
  bool training = false;  ///< If not, there are no slots, and a growing table's new rows are zero.
  std::size_t replicas = 1;
  bool keeps_previous = false;  ///< Whether the values before the last update stay readable.
};

/// One ps's rows of a table. A row takes memory from its first update on; until then reading it
/// gives its initial value. `step` is always the number of updates made so far.
class Table {
 public:
  Table(const Model& model, std::size_t index, const Upkeep& upkeep, BufferPool& pool);

  std::size_t width() const { return width_; }
  const std::vector<std::uint64_t>& ids() const { return index_.ids(); }
  bool has_row(std::uint64_t id) const { return index_.find(id) != IdIndex::absent; }
  std::size_t memory_bytes() const { return ids().size() * stride_ * sizeof(float); }

  /// Writes `width` weights for each id.
  void read(std::span<const std::uint64_t> ids, std::uint64_t step, float* out);
  /// The same, as they were before the last update, which was made at `step`.
  void read_previous(std::span<const std::uint64_t> ids, std::uint64_t step, float* out);
  /// The ids are distinct. Returns false if anything stopped being finite.
  bool update(std::span<const std::uint64_t> ids, const float* gradients, std::uint64_t step);

  /// A part's weights in a row, followed by its slots, for a warm start to fill.
  float* edit(std::uint64_t id, std::size_t part, std::uint64_t step);

  /// A stored row is its weights as of the checkpoint's step, then each part's slots; if the
  /// optimizer drifts, then also its weights as of its last update, and the step after that.
  std::size_t stored_width() const { return stride_ + (drifts_ ? width_ : 0); }
  bool drifts() const { return drifts_; }
  /// A hint that this id will soon be used.
  void expect(std::uint64_t id) const { index_.prefetch(id); }
  void restore(std::uint64_t id, const float* stored);

  /// Fixes the rows as they are now. Updates go on; they set aside only the rows that `save_some`
  /// has yet to reach, so there is never a second copy of the table.
  void begin_saving(std::uint64_t step);
  /// Writes the next rows, up to as many as `ids` holds, and returns how many there were.
  std::size_t save_some(std::span<std::uint64_t> ids, float* stored);
  void end_saving();

 private:
  struct Part {
    OptimizerSpec optimizer;
    std::vector<Slot> slots;
    Initializer initializer;
    std::uint64_t key;
    bool frozen;
    std::size_t width;
    std::size_t offset;      ///< Among the weights.
    std::size_t row_offset;  ///< In memory, where its slots follow it.

    /// Rows that were last touched at the same step drift alike.
    struct Memo {
      std::uint64_t from = 0, to = 0;
      Drift drift;
    };
    std::vector<Memo> memos;
  };

  float* row(std::uint32_t number) const {
    return pages_[number >> page_shift_].floats() + (number & ((1U << page_shift_) - 1)) * stride_;
  }
  float* add_row(std::uint64_t id, std::uint64_t step);
  void initial_weights(std::uint64_t id, float* out) const;
  void copy_weights(const float* from, float* out) const;
  void current_weights(const float* from, std::uint64_t step, float* out);
  void catch_up(float* at, std::uint64_t step);
  void set_stamp(float* at, std::uint64_t step) const;
  void set_aside(std::uint32_t number);

  Upkeep upkeep_;
  BufferPool& pool_;
  bool growing_;
  std::vector<Part> parts_;
  std::size_t width_ = 0;
  std::size_t stride_ = 0;
  bool drifts_ = false;

  IdIndex index_;
  unsigned page_shift_ = 0;
  std::vector<Buffer> pages_;
  std::vector<float*> touched_;
  std::vector<float> scratch_;

  std::vector<std::uint64_t> previous_ids_;
  std::vector<float> previous_weights_;

  std::uint64_t saving_step_ = 0;
  std::size_t saved_ = 0;
  std::size_t to_save_ = 0;
  IdIndex aside_numbers_;
  std::vector<float> aside_rows_;
};

}  // namespace troupe
