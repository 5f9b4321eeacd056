#pragma once

// What CopyRuns takes, and how it looks in bytes.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "loden/framework/patterns/launch.h"
#include "loden/framework/patterns/segments.h"

namespace loden {

// Where a run of the result's rows comes from: `lead` rows of fill, then `count` rows of a source
// from its row `first` on, and then fill again. What does not fit in the run is left out.
struct RowRun {
  static constexpr int64_t kAll = std::numeric_limits<int64_t>::max();

  int64_t first = 0;
  int64_t count = kAll;
  int64_t lead = 0;
  int64_t source = 0;
};

// A run of `length` rows for each entry of `segments`, from the entry `first` on.
struct EntryRuns {
  Segments segments;
  int64_t length = 1;
  int64_t first = 0;
};

struct RunOptions {
  // From one source row to the next: 0 repeats a row, and -1 goes backwards.
  int64_t step = 1;
  // It is converted as by Cast.
  double fill = 0;
  // In place of `fill`. It is broadcast to a row's shape.
  const DenseTensor* fill_row = nullptr;
};

// One tensor, or several of one dtype and row shape. It borrows them.
struct RunSources {
  // NOLINTBEGIN(google-explicit-constructor): the tensors themselves are the argument.
  RunSources(const DenseTensor& tensor) : tensors(&tensor, 1) {}
  RunSources(const std::vector<DenseTensor>& list) : tensors(list) {}
  // NOLINTEND(google-explicit-constructor)

  std::span<const DenseTensor> tensors;
};

namespace internal {

// Addresses are integers, since a run that has no real rows may name a row that is not there.
struct SourceBytes {
  uintptr_t first_row;
  uintptr_t edge;  // Where its bytes end, in the direction that runs read them.
};

struct RunLayout {
  // The run, cut to `length` rows.
  LODEN_HOST_DEVICE static RowRun Fit(RowRun run, int64_t length) {
    run.lead = run.lead < 0 ? 0 : (run.lead > length ? length : run.lead);
    const int64_t room = length - run.lead;
    run.count = run.count < 0 ? 0 : (run.count > room ? room : run.count);
    return run;
  }
  LODEN_HOST_DEVICE SourceBytes SourceOf(const RowRun& run) const {
    return run.source == 0 ? first_source : sources[run.source];
  }
  LODEN_HOST_DEVICE uintptr_t AddressOf(const RowRun& run) const {
    return SourceOf(run).first_row + static_cast<uintptr_t>(run.first) * row_stride;
  }

  SourceBytes first_source;
  const SourceBytes* sources;  // Null if there is only one.
  int64_t row_stride;          // In bytes, as `step` is.
  int64_t step;
  int64_t row_bytes;
  int64_t rows;  // Of the result.
  std::byte* out;
  const std::byte* fill_row;  // If it is null, rows are filled with `fill` over and over.
  uint64_t fill[2];
  // The largest power of two, up to 16, of which every row's size and address is a multiple.
  int64_t word_bytes;
};

// Checks the arguments, packs the sources whose layout needs it, and makes the result.
class RunPlan {
 public:
  RunPlan(Launch& launch, RunSources sources, const DenseTensor& result, const RunOptions& options);

  const RunLayout& layout() const { return layout_; }

 private:
  SourceBytes Read(Launch& launch, const DenseTensor& source, bool may_have_gaps, int64_t step);

  RunLayout layout_;
  uintptr_t address_bits_ = 0;
  std::vector<DenseTensor> packed_;
  MixedVector<SourceBytes> table_;
};

// Sets the bytes to elements of that value.
void RepeatValue(double value, DataType dtype, std::span<std::byte, 16> bytes);

// Uninitialised, with the sources' dtype.
DenseTensor RunResult(const Context& ctx, RunSources sources, const Shape& shape);

}  // namespace internal
}  // namespace loden
