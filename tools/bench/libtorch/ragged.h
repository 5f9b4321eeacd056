#pragma once

// What libtorch's and FBGEMM's sides of the `ragged` suite are written with.

#include <ATen/core/Tensor.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "loden/tools/bench/libtorch/bags.h"
#include "loden/tools/bench/libtorch/tensors.h"
#include "loden/tools/bench/workloads/ragged.h"

namespace loden::bench {

using at::Tensor;
using Tensors = std::vector<Tensor>;

// The same formulations for each of several operations.
struct TorchOperations {
  TorchOperations(const std::vector<std::string>& names, Formulations (*set_up)(const Arguments&));
};

// The operations that Bags::ForMove describes.
const std::vector<std::string>& MoveOperations();

void Append(Formulations& formulations, const Formulations& more);

// For a call whose result has the right elements in another shape, as when it worked on a vector
// for a column. Viewing it in `shape` is not timed.
Formulation FormulateAs(const std::vector<int64_t>& shape, const std::string& name,
                        const std::function<Tensor()>& call);

// Several kernels have a faster path for a vector than for a matrix of one column.
inline Tensor Squeezed(const Tensor& rows) { return rows.squeeze(1); }

// The index for each element of Squeezed rows, as gather and scatter take it.
Tensor ForEachColumn(const Tensor& index, int64_t width);

// One way to do a step of a longer formulation.
struct Step {
  std::string name;
  std::function<Tensor(const Tensor&)> apply;
};

// The ways to pick these rows of a matrix of that width. No one is the fastest at every size.
std::vector<Step> RowPickers(const Tensor& rows, int64_t width);

// The ways to compute `bags.Pool(rows)`, for rows like the table's.
std::vector<Step> RowMovers(const Bags& bags);

// Whether padding every sequence to the longest is worth a try.
bool IsPaddable(const Bags& bags);

}  // namespace loden::bench
