#pragma once

#include <initializer_list>
#include <vector>

#include "loden/framework/patterns/indices.h"
#include "loden/framework/patterns/rows.h"

namespace loden::internal {

// Checks a scatter's tensors, and sees them as contiguous and apart. It copies those that are not.
class ScatterPlan {
 public:
  static constexpr size_t kMaxTargets = 4;

  ScatterPlan(const Context& ctx, const Indices& indices, const DenseTensor& rows,
              std::initializer_list<const DenseTensor*> targets);

  const DenseTensor& ids() const { return *ids_; }
  const DenseTensor& target(size_t k) const { return *packed_.at(k); }

  template <typename T>
  RowReader<T> Read(Launch& launch) const {
    const int64_t count = ids_->numel();
    return {launch.Read<T>(*rows_), count, count, width_, width_};
  }

  // Brings the changes to any target that was copied.
  void Finish() const;

 private:
  const DenseTensor* Copied(const DenseTensor& tensor);

  const Context& ctx_;
  const DenseTensor* ids_;
  const DenseTensor* rows_;
  int64_t width_;
  std::array<const DenseTensor*, kMaxTargets> targets_ = {};
  std::array<const DenseTensor*, kMaxTargets> packed_ = {};
  std::vector<DenseTensor> copies_;
};

}  // namespace loden::internal
