#pragma once

#include <mpi.h>

#include "loden/framework/collective/engine.h"

namespace loden::mpi {

// For the types that a reduction gets: integers, float32 and float64.
MPI_Datatype TypeFor(DataType dtype);
// A mean is a sum, and then FinishMean.
MPI_Op OperatorFor(Reduction reduction, DataType dtype);
// Does nothing to any other step.
void FinishMean(const CollectiveStep& step);

}  // namespace loden::mpi
