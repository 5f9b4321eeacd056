// FBGEMM's side of the `ragged` suite: its operators on jagged tensors.

#include <ATen/ops/isin.h>

#include <optional>
#include <tuple>

#include "loden/tools/bench/libtorch/fbgemm.h"

namespace loden::bench {
namespace {

using In = const Tensor&;

struct Sequences {
  explicit Sequences(const Arguments& arguments) : offsets(Input(arguments, "offsets")) {}

  Tensor offsets;
  Tensors levels = {offsets};
  Tensor lengths = offsets.diff();
  int64_t longest = lengths.max().item<int64_t>();
  int64_t rows = lengths.sum().item<int64_t>();
};

const TorchOperations kPad(
    {"sequence_pad", "sequence_unpad_grad"}, [](const Arguments& arguments) -> Formulations {
      const auto pad = Find<Tensor(In, const Tensors&, c10::SymIntArrayRef, double)>(
          "py", "jagged_to_padded_dense_forward");
      const auto pack = Find<Tensor(In, In, c10::SymInt)>("py", "pack_segments");
      const Sequences s(arguments);
      const Tensor x = Input(arguments, "x");
      return {Formulate("jagged_to_padded_dense",
                        [=] { return pad.call(x, s.levels, {c10::SymInt(s.longest)}, 0); }),
              Formulate("pack_segments", [=] { return pack.call(x, s.lengths, s.longest); })};
    });

const TorchOperations kUnpad(
    {"sequence_unpad", "sequence_pad_grad"}, [](const Arguments& arguments) -> Formulations {
      const auto unpad = Find<Tensor(In, const Tensors&, std::optional<c10::SymInt>)>(
          "py", "dense_to_jagged_forward");
      const auto unpack =
          Find<Tensor(In, In, c10::SymInt, c10::SymInt)>("py", "pack_segments_backward");
      const Sequences s(arguments);
      const Tensor x = Input(arguments, "x");
      return {Formulate("dense_to_jagged", [=] { return unpad.call(x, s.levels, s.rows); }),
              Formulate("pack_segments_backward",
                        [=] { return unpack.call(x, s.lengths, s.rows, s.longest); })};
    });

const TorchOperations kPick(
    {"sequence_pick", "sequence_expand"}, [](const Arguments& arguments) -> Formulations {
      const auto op = Find<Tensor(In, In, In, In, int64_t)>("py", "jagged_index_select_2d_forward");
      const Sequences s(arguments);
      const Tensor x = Input(arguments, "x");
      const Tensor picks = Input(arguments, "picks");
      const int64_t rows = arguments.Integers("shape")[0];
      return {Formulate("jagged_index_select",
                        [=, ends = s.offsets.slice(0, 1),
                         picked_ends = s.lengths.index_select(0, picks).cumsum(0)] {
                          return op.call(x, picks, ends, picked_ends, rows);
                        })};
    });

const TorchOperations kPickGrad(
    {"sequence_pick_grad", "sequence_expand_grad"}, [](const Arguments& arguments) -> Formulations {
      const auto op =
          Find<Tensor(In, In, In, In, int64_t, int64_t)>("py", "jagged_index_add_2d_forward");
      const Sequences s(arguments);
      const Tensor x = Input(arguments, "x");
      const Tensor picks = Input(arguments, "picks");
      return {
          Formulate("jagged_index_add", [=, ends = s.offsets.slice(0, 1),
                                         picked_ends = s.lengths.index_select(0, picks).cumsum(0)] {
            return op.call(x, picks, picked_ends, ends, x.size(0), s.rows);
          })};
    });

const TorchOperation kRowPositions("row_positions", [](const Arguments& arguments) -> Formulations {
  const auto op = Find<Tensor(In, int64_t)>("py", "offsets_range");
  const Sequences s(arguments);
  return {Formulate("offsets_range",
                    [=, starts = s.offsets.slice(0, 0, -1)] { return op.call(starts, s.rows); })};
});

const TorchOperation kSoftmax("sequence_softmax", [](const Arguments& arguments) -> Formulations {
  const auto op = Find<Tensor(In, In, int64_t)>("py", "jagged_softmax_forward");
  const Sequences s(arguments);
  return {Formulate("jagged_softmax",
                    [=, x = Input(arguments, "x")] { return op.call(x, s.offsets, s.longest); })};
});

const TorchOperation kSoftmaxGrad(
    "sequence_softmax_grad", [](const Arguments& arguments) -> Formulations {
      const auto op = Find<Tensor(In, In, In, int64_t)>("py", "jagged_softmax_backward");
      const Sequences s(arguments);
      return {Formulate("jagged_softmax_backward",
                        [=, dy = Input(arguments, "dy"), y = Input(arguments, "y")] {
                          return op.call(dy, y, s.offsets, s.longest);
                        })};
    });

// It gives lengths, which serve FBGEMM's users as offsets do.
const TorchOperation kErase("sequence_erase", [](const Arguments& arguments) -> Formulations {
  using Jagged = std::tuple<Tensor, Tensor>;
  const auto op = Find<Jagged(In, In, In, std::optional<bool>)>("py", "masked_select_jagged_1d");
  const Sequences s(arguments);
  const Tensor ids = Input(arguments, "ids").flatten();
  const Tensor tokens = Input(arguments, "tokens");
  return {Formulate(
      "isin+masked_select_jagged",
      [=] {
        return op.call(ids, s.lengths,
                       at::isin(ids, tokens, /*assume_unique=*/false, /*invert=*/true), false);
      },
      [=](const Jagged& kept) {
        const Tensor offsets = s.offsets.clone();
        offsets.slice(0, 1).copy_(std::get<1>(kept).cumsum(0));
        return Describe(std::tuple(std::get<0>(kept).unsqueeze(1), offsets));
      })};
});

}  // namespace
}  // namespace loden::bench
