#include "loden/framework/collective/mpi/reductions.h"

#include <cmath>
#include <functional>
#include <span>

#include "loden/core/error.h"
#include "loden/framework/collective/mpi/runtime.h"

namespace loden::mpi {
namespace {

template <typename Beats, typename T>
void KeepExtremes(const T* __restrict theirs, T* __restrict kept, int count) {
  for (int i = 0; i < count; ++i) {
    const bool is_nan = std::isnan(theirs[i]);
    kept[i] = Beats()(theirs[i], kept[i]) || is_nan ? theirs[i] : kept[i];
  }
}

// MPI_MIN and MPI_MAX keep a NaN or drop it, depending on which rank has it.
template <typename Beats>
MPI_Op ExtremeThatKeepsNan() {
  MPI_User_function* const combine = [](void* theirs, void* kept, int* count, MPI_Datatype* type) {
    if (*type == MPI_FLOAT) {
      KeepExtremes<Beats>(static_cast<const float*>(theirs), static_cast<float*>(kept), *count);
    } else {
      KeepExtremes<Beats>(static_cast<const double*>(theirs), static_cast<double*>(kept), *count);
    }
  };
  static MPI_Op extreme = [&] {
    MPI_Op made = MPI_OP_NULL;
    LODEN_MPI_CHECK(MPI_Op_create(combine, /*commute=*/1, &made));
    return made;
  }();
  return extreme;
}

template <typename T>
void Divide(std::byte* sums, int64_t count, T divisor) {
  for (T& sum : std::span(reinterpret_cast<T*>(sums), count)) sum /= divisor;
}

}  // namespace

MPI_Datatype TypeFor(DataType dtype) {
  switch (dtype) {
    case DataType::kUInt8:
      return MPI_UINT8_T;
    case DataType::kInt32:
      return MPI_INT32_T;
    case DataType::kUInt32:
      return MPI_UINT32_T;
    case DataType::kInt64:
      return MPI_INT64_T;
    case DataType::kUInt64:
      return MPI_UINT64_T;
    case DataType::kFloat32:
      return MPI_FLOAT;
    case DataType::kFloat64:
      return MPI_DOUBLE;
    default:
      Throw(ErrorCode::kDevice, "MPI cannot reduce ", dtype);
  }
}

MPI_Op OperatorFor(Reduction reduction, DataType dtype) {
  switch (reduction) {
    case Reduction::kMin:
      return IsFloatingPoint(dtype) ? ExtremeThatKeepsNan<std::less<>>() : MPI_MIN;
    case Reduction::kMax:
      return IsFloatingPoint(dtype) ? ExtremeThatKeepsNan<std::greater<>>() : MPI_MAX;
    case Reduction::kProduct:
      return MPI_PROD;
    default:
      return MPI_SUM;
  }
}

void FinishMean(const CollectiveStep& step) {
  if (!IsReduction(step.kind) || step.reduction != Reduction::kMean) return;
  if (step.output == nullptr) return;
  if (step.dtype == DataType::kFloat32) {
    Divide<float>(step.output, step.count, step.engine->size());
  } else {
    Divide<double>(step.output, step.count, step.engine->size());
  }
}

}  // namespace loden::mpi
