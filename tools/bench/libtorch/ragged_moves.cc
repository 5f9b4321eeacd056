// libtorch's side of the `ragged` suite: the operators that rearrange rows. Which row goes where is
// worked out beforehand, for free.

#include <ATen/ops/_jagged_to_padded_dense_forward.h>
#include <ATen/ops/_padded_dense_to_jagged_forward.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>

#include <tuple>

#include "loden/tools/bench/libtorch/onednn.h"
#include "loden/tools/bench/libtorch/ragged.h"

namespace loden::bench {
namespace {

const TorchOperations kMoves(MoveOperations(), [](const Arguments& arguments) {
  const Bags bags = Bags::ForMove(arguments);
  const auto shape = arguments.Integers("shape");
  Formulations formulations;
  for (const Step& step : RowMovers(bags)) {
    formulations.push_back(FormulateAs(shape, step.name, [=] { return step.apply(bags.table); }));
  }
  if (shape.back() == 1 && bags.HasOneIdEach()) {
    formulations.push_back(
        FormulateAs(shape, "index_select_without_views",
                    [=, x = Squeezed(bags.table)] { return x.index_select(0, bags.ids); }));
  }
  return formulations;
});

const TorchOperations kPad({"sequence_pad", "sequence_unpad_grad"},
                           [](const Arguments& arguments) -> Formulations {
                             const Tensor x = Input(arguments, "x");
                             const Tensor offsets = Input(arguments, "offsets");
                             const int64_t length = arguments.Integers("shape")[1];
                             return {Formulate("jagged_to_padded", [=] {
                               return at::_jagged_to_padded_dense_forward(x, offsets, length);
                             })};
                           });

const TorchOperations kUnpad({"sequence_unpad", "sequence_pad_grad"},
                             [](const Arguments& arguments) -> Formulations {
                               const Tensor x = Input(arguments, "x");
                               const Tensor offsets = Input(arguments, "offsets");
                               const int64_t rows = arguments.Integers("shape")[0];
                               return {Formulate("padded_to_jagged", [=] {
                                 return at::_padded_dense_to_jagged_forward(x, offsets, rows);
                               })};
                             });

const TorchOperation kLengths("sequence_lengths", [](const Arguments& arguments) -> Formulations {
  const Tensor offsets = Input(arguments, "offsets");
  return {Formulate("sub", [starts = offsets.slice(0, 0, -1), ends = offsets.slice(0, 1)] {
    return ends.sub(starts);
  })};
});

const TorchOperation kMask("sequence_mask", [](const Arguments& arguments) {
  const Tensor lengths = Input(arguments, "lengths").unsqueeze(1);
  const Tensor positions = at::arange(lengths.max().item<int64_t>(), at::kLong);
  Formulations formulations;
  for (const at::ScalarType type : {at::kLong, at::kInt}) {
    formulations.push_back(Formulate(
        std::string("less_") + c10::toString(type),
        [row = positions.to(type), column = lengths.to(type)] { return row.lt(column); }));
  }
  return formulations;
});

const TorchOperation kConcat("sequence_concat", [](const Arguments& arguments) {
  const Tensor x = Input(arguments, "x");
  const Tensor y = Input(arguments, "y");
  const Tensor x_targets = Input(arguments, "x_targets");
  const Tensor y_targets = Input(arguments, "y_targets");
  const Tensor sources = at::cat({x_targets, y_targets}).argsort();
  Formulations formulations = {Formulate("index_copy", [=] {
    return x.new_empty({sources.size(0), x.size(1)})
        .index_copy_(0, x_targets, x)
        .index_copy_(0, y_targets, y);
  })};
  for (const Step& pick : RowPickers(sources, x.size(1))) {
    formulations.push_back(
        Formulate("cat+" + pick.name, [=] { return pick.apply(at::cat({x, y})); }));
  }
  return formulations;
});

const TorchOperation kConcatGrad("sequence_concat_grad", [](const Arguments& arguments) {
  const Tensor dy = Input(arguments, "dy");
  const Tensor x_targets = Input(arguments, "x_targets");
  const Tensor y_targets = Input(arguments, "y_targets");
  const std::vector sizes = {x_targets.size(0), y_targets.size(0)};
  Formulations formulations;
  for (const Step& pick : RowPickers(at::cat({x_targets, y_targets}), dy.size(1))) {
    formulations.push_back(
        Formulate(pick.name + "+split", [=] { return pick.apply(dy).split_with_sizes(sizes); }));
  }
  return formulations;
});

const TorchOperation kMerge("merge_batches", [](const Arguments& arguments) -> Formulations {
  return {Formulate(
      "cat", [x = Input(arguments, "x"), y = Input(arguments, "y")] { return at::cat({x, y}); })};
});

const TorchOperation kMergeGrad("merge_batches_grad",
                                [](const Arguments& arguments) -> Formulations {
                                  const std::vector sizes = {arguments.Integers("x")[0],
                                                             arguments.Integers("y")[0]};
                                  return {Formulate("split", [=, dy = Input(arguments, "dy")] {
                                    return dy.split_with_sizes(sizes);
                                  })};
                                });

// The new offsets are all that there is to compute, so they are not free.
const TorchOperation kReshape("sequence_reshape", [](const Arguments& arguments) -> Formulations {
  const Tensor x = Input(arguments, "x");
  const Tensor offsets = Input(arguments, "offsets");
  const auto shape = arguments.Integers("dy");
  const Tensor joined = offsets.new_full({}, shape[1] / x.size(1));
  return {Formulate("view+div",
                    [=] { return std::tuple(x.view(shape), offsets.div(joined, "trunc")); })};
});

const TorchOperation kReshapeGrad("sequence_reshape_grad",
                                  [](const Arguments& arguments) -> Formulations {
                                    return {Formulate("view", [dy = Input(arguments, "dy"),
                                                               shape = arguments.Integers("x")] {
                                      return dy.view(shape);
                                    })};
                                  });

// A convolution can lay out its windows and then multiply, or multiply by each of the filter's
// taps and then add up the rows that belong together.
struct Convolution {
  struct Product {
    std::string name;
    Tensor (*apply)(const Tensor&, const Tensor&);
  };

  explicit Convolution(const Arguments& arguments)
      : windows(Bags::ForMove(arguments)), filter(Input(arguments, "weights")) {
    if (HasOneDnn(x.scalar_type())) {
      products.push_back({"linear_pointwise",
                          [](const Tensor& a, const Tensor& b) { return OneDnnLinear(a, b); }});
    }
  }

  Tensor Windows(const Tensor& rows) const { return windows.Pool(rows).view({rows.size(0), -1}); }

  // For each row, the products of its window's rows with their taps, or with the opposite ones.
  Bags Neighbours(bool mirrored) const {
    const Tensor tap = windows.Segments().remainder(kWindowLength).to(at::kInt);
    return {"sum", x,
            windows.ids.mul(kWindowLength).add(mirrored ? tap.neg().add(kWindowLength - 1) : tap),
            windows.offsets.slice(0, 0, {}, kWindowLength).contiguous()};
  }

  Bags windows;
  Tensor filter;
  Tensor x = windows.table;
  Tensor taps = filter.view({kWindowLength, x.size(1), -1});
  std::vector<Product> products = {
      {"mm", [](const Tensor& a, const Tensor& b) { return a.mm(b); }}};
};

const TorchOperation kConv("sequence_conv", [](const Arguments& arguments) {
  const Convolution c(arguments);
  const Bags neighbours = c.Neighbours(/*mirrored=*/false);
  const Tensor side_by_side = c.taps.transpose(0, 1).flatten(1);
  Formulations formulations;
  for (const auto& product : c.products) {
    formulations.push_back(Formulate("windows+" + product.name,
                                     [=] { return product.apply(c.Windows(c.x), c.filter); }));
    formulations.push_back(Formulate(product.name + "+embedding_bag", [=] {
      return neighbours.Pool(product.apply(c.x, side_by_side).view({-1, c.filter.size(1)}));
    }));
  }
  return formulations;
});

// These rely on the window being centred. The first gets the forward pass's windows for free.
const TorchOperation kConvGrad("sequence_conv_grad", [](const Arguments& arguments) {
  const Convolution c(arguments);
  const Tensor dy = Input(arguments, "dy");
  const Bags neighbours = c.Neighbours(/*mirrored=*/true);
  const Tensor saved = c.Windows(c.x).t();
  const Tensor mirrored = c.taps.flip(0).transpose(1, 2).flatten(0, 1);
  const int64_t width = c.x.size(1);
  Formulations formulations;
  for (const auto& product : c.products) {
    formulations.push_back(Formulate(product.name + "+embedding_bag", [=] {
      return std::tuple(neighbours.Pool(product.apply(dy, c.filter.t()).view({-1, width})),
                        saved.mm(dy));
    }));
    formulations.push_back(Formulate("windows+" + product.name, [=] {
      const Tensor windows = c.Windows(dy);
      const Tensor dtaps = c.x.t().mm(windows).view({width, kWindowLength, -1}).transpose(0, 1);
      return std::tuple(product.apply(windows, mirrored), dtaps.flip(0).flatten(0, 1));
    }));
  }
  return formulations;
});

}  // namespace
}  // namespace loden::bench
