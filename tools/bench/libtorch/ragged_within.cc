// libtorch's side of the `ragged` suite: the operators that compute within each sequence.

#include <ATen/ops/_jagged_to_padded_dense_forward.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/cumsum.h>
#include <ATen/ops/div.h>
#include <ATen/ops/isin.h>
#include <ATen/ops/repeat_interleave.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/sub.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "loden/tools/bench/libtorch/ragged.h"

namespace loden::bench {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kEveryRow = std::numeric_limits<int64_t>::max();

// Dense code for tensors of [sequences, length, ...], which gives at most `limit` rows of each.
struct DenseCode {
  std::string name;
  std::function<Tensors(const Tensors&)> apply;
  int64_t limit = kEveryRow;
};

// Runs the code on each group of rows, taken as [sequences, length], and joins the results.
Tensors RunOnGroups(const DenseCode& code, const Tensors& inputs,
                    const std::vector<std::pair<int64_t, int64_t>>& groups) {
  std::vector<Tensors> pieces;
  Tensors views(inputs.size());
  int64_t start = 0;
  for (const auto& [length, sequences] : groups) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      views[i] = inputs[i].narrow(0, start, sequences * length).unflatten(0, {sequences, length});
    }
    start += sequences * length;
    const Tensors outputs = code.apply(views);
    pieces.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) pieces[i].push_back(outputs[i].flatten(0, 1));
  }
  Tensors joined;
  for (const Tensors& each : pieces) joined.push_back(at::cat(each));
  return joined;
}

Tensors PickRows(Tensors tensors, const Tensor& rows) {
  for (Tensor& tensor : tensors) tensor = tensor.index_select(0, rows);
  return tensors;
}

// Runs dense code once for each length, on all the sequences that have it, or once a sequence.
Formulations Grouped(const Bags& bags, const Tensors& inputs, const DenseCode& code) {
  const Tensor lengths = bags.Lengths();
  std::vector<std::pair<int64_t, int64_t>> singly;
  std::map<int64_t, int64_t> counts;
  for (const int64_t length : std::span(lengths.const_data_ptr<int64_t>(), bags.count())) {
    singly.emplace_back(length, 1);
    ++counts[length];
  }
  const auto by_length = [&](int64_t limit) {
    return lengths.repeat_interleave(lengths.clamp_max(limit)).argsort(/*stable=*/true, 0);
  };
  return {Formulate(code.name + "_by_length",
                    [=, groups = decltype(singly)(counts.begin(), counts.end()),
                     there = by_length(kEveryRow), back = by_length(code.limit).argsort()] {
                      return PickRows(RunOnGroups(code, PickRows(inputs, there), groups), back);
                    }),
          Formulate(code.name + "_by_sequence", [=] { return RunOnGroups(code, inputs, singly); })};
}

// [sequences, length]: which positions hold a row.
Tensor Presence(const Bags& bags, int64_t limit = kEveryRow) {
  const Tensor lengths = bags.Lengths().clamp_max(limit);
  return at::arange(lengths.max().item<int64_t>(), at::kLong).lt(lengths.unsqueeze(1));
}

// Runs dense code once, on the padded batch.
Formulations Padded(const Bags& bags, const Tensors& inputs, double padding,
                    const DenseCode& code) {
  if (!IsPaddable(bags)) return {};
  const Tensor offsets = bags.offsets.to(at::kLong);
  const auto longest = bags.Lengths().max().item<int64_t>();
  const Tensor kept = Presence(bags, code.limit).flatten().nonzero().squeeze(1);
  return {Formulate(code.name + "_padded", [=] {
    Tensors tensors;
    for (const Tensor& input : inputs) {
      tensors.push_back(at::_jagged_to_padded_dense_forward(input, offsets, longest, padding));
    }
    tensors = code.apply(tensors);
    for (Tensor& tensor : tensors) tensor = tensor.flatten(0, 1);
    return PickRows(tensors, kept);
  })};
}

// `call` takes one of the ways to repeat a sequence's row for each of its rows.
template <typename Call>
Formulations ForEachSpread(const Bags& bags, Call call) {
  Formulations formulations;
  for (const Step& spread : RowPickers(bags.Segments(), bags.table.size(1))) {
    formulations.push_back(Formulate(spread.name, [=] { return call(spread.apply); }));
  }
  return formulations;
}

const TorchOperation kSoftmax("sequence_softmax", [](const Arguments& arguments) {
  const Bags bags = Bags::ForSequencePool(arguments);
  const Tensor x = bags.table;
  Formulations formulations = ForEachSpread(bags, [=](const auto& spread) {
    Tensor y = spread(bags.Pool(x, Bags::kMax));
    at::sub_out(y, x, y).exp_();
    return y.mul_(spread(bags.Pool(y).reciprocal_()));
  });
  const DenseCode code = {"softmax", [](const Tensors& in) {
                            return Tensors{in[0].size(2) == 1
                                               ? in[0].squeeze(2).softmax(1).unsqueeze(2)
                                               : in[0].softmax(1)};
                          }};
  Append(formulations, Grouped(bags, {x}, code));
  Append(formulations, Padded(bags, {x}, -kInfinity, code));
  return formulations;
});

const TorchOperation kSoftmaxGrad("sequence_softmax_grad", [](const Arguments& arguments) {
  const Bags bags = Bags::ForSequencePool(arguments, "y");
  return ForEachSpread(bags, [=, y = bags.table, dy = Input(arguments, "dy")](const auto& spread) {
    const Tensor terms = dy.mul(y);
    return terms.addcmul_(y, spread(bags.Pool(terms)), -1);
  });
});

const TorchOperation kArithmetic("sequence_arithmetic", [](const Arguments& arguments) {
  static const std::map<std::string, void (*)(const Tensor&, Tensor&)> operations = {
      {"add", [](const Tensor& x, Tensor& y) { y.add_(x); }},
      {"sub", [](const Tensor& x, Tensor& y) { at::sub_out(y, x, y); }},
      {"mul", [](const Tensor& x, Tensor& y) { y.mul_(x); }},
      {"div", [](const Tensor& x, Tensor& y) { at::div_out(y, x, y); }}};
  const Bags bags = Bags::ForSequencePool(arguments);
  return ForEachSpread(bags, [=, rows = Input(arguments, "y"),
                              combine = operations.at(bags.mode)](const auto& spread) {
    Tensor y = spread(rows);
    combine(bags.table, y);
    return y;
  });
});

const TorchOperation kArithmeticGrad(
    "sequence_arithmetic_grad", [](const Arguments& arguments) -> Formulations {
      const Bags bags = Bags::ForSequencePool(arguments);
      const Tensor dy = Input(arguments, "dy");
      const Tensor rows = Input(arguments, "y");
      if (bags.mode == "add" || bags.mode == "sub") {
        return {Formulate("embedding_bag", [=, negate = bags.mode == "sub"] {
          return std::tuple(dy, negate ? bags.Pool(dy).neg_() : bags.Pool(dy));
        })};
      }
      return ForEachSpread(bags, [=, divide = bags.mode == "div"](const auto& spread) {
        const Tensor factors = divide ? rows.reciprocal() : rows;
        const Tensor sums = bags.Pool(dy.mul(bags.table));
        return std::tuple(spread(factors).mul_(dy),
                          divide ? sums.mul_(factors).mul_(factors).neg_() : sums);
      });
    });

const TorchOperation kTopK("sequence_top_k", [](const Arguments& arguments) {
  const Bags bags = Bags::ForSequencePool(arguments);
  const int64_t k = arguments.Integer("k");
  const DenseCode code = {"topk",
                          [k](const Tensors& in) {
                            const auto [values, positions] =
                                in[0].topk(std::min(k, in[0].size(1)), 1);
                            return Tensors{values, positions};
                          },
                          k};
  Formulations formulations = Grouped(bags, {bags.table}, code);
  Append(formulations, Padded(bags, {bags.table}, -kInfinity, code));
  return formulations;
});

const TorchOperation kTopKGrad(
    "sequence_top_k_grad", [](const Arguments& arguments) -> Formulations {
      const Tensor dy = Input(arguments, "dy");
      const Tensor positions = Input(arguments, "ids");
      const Tensor offsets = Input(arguments, "offsets");
      const Tensor starts = offsets.slice(0, 0, -1)
                                .repeat_interleave(Input(arguments, "other_offsets").diff())
                                .unsqueeze(1);
      return {Formulate("scatter", [=, rows = offsets[-1].item<int64_t>()] {
        return dy.new_zeros({rows, dy.size(1)}).scatter_(0, positions.add(starts), dy);
      })};
    });

// For tensors of [sequences, length, heads, width].
DenseCode FusedAttention(bool causal, const std::optional<Tensor>& mask = {}) {
  return {"fused", [=](const Tensors& in) {
            return Tensors{at::scaled_dot_product_attention(
                               in[0].transpose(1, 2), in[1].transpose(1, 2), in[2].transpose(1, 2),
                               mask, /*dropout_p=*/0, causal)
                               .transpose(1, 2)};
          }};
}

DenseCode PlainAttention(const std::optional<Tensor>& future) {
  return {"matmul", [=](const Tensors& in) {
            const int64_t length = in[0].size(1);
            const Tensor scores = in[0]
                                      .transpose(1, 2)
                                      .matmul(in[1].permute({0, 2, 3, 1}))
                                      .div_(std::sqrt(in[0].size(3)));
            if (future) scores.add_(future->narrow(0, 0, length).narrow(1, 0, length));
            return Tensors{scores.softmax(3).matmul(in[2].transpose(1, 2)).transpose(1, 2)};
          }};
}

const TorchOperation kAttention("sequence_attention", [](const Arguments& arguments) {
  const Bags bags = Bags::ForSequencePool(arguments);
  const Tensors inputs = {Input(arguments, "query"), Input(arguments, "key"), bags.table};
  const bool causal = bags.mode == "causal";
  const Tensor present = Presence(bags);
  const int64_t longest = present.size(1);
  std::optional<Tensor> future;
  std::optional<Tensor> mask;
  if (causal) {
    future = bags.table.new_full({longest, longest}, -kInfinity).triu_(1);
  } else {
    mask = present.to(bags.table.scalar_type()).log_().view({-1, 1, 1, longest});
  }
  Formulations formulations = Grouped(bags, inputs, FusedAttention(causal));
  Append(formulations, Grouped(bags, inputs, PlainAttention(future)));
  Append(formulations, Padded(bags, inputs, 0, FusedAttention(causal, mask)));
  return formulations;
});

// The next three make offsets or row numbers, so those are not free here.

const TorchOperation kRowSequences("row_sequences", [](const Arguments& arguments) -> Formulations {
  const Tensor offsets = Input(arguments, "offsets");
  const auto rows = offsets[-1].item<int64_t>();
  return {Formulate("repeat_interleave",
                    [=, lengths = offsets.diff()] {
                      return at::repeat_interleave(lengths, std::optional(rows));
                    }),
          Formulate("cumsum", [=, starts = offsets.slice(0, 1, -1)] {
            return starts.new_zeros(rows).scatter_(0, starts, 1).cumsum_(0);
          })};
});

const TorchOperation kRowPositions("row_positions", [](const Arguments& arguments) -> Formulations {
  const Tensor offsets = Input(arguments, "offsets");
  const Tensor starts = offsets.slice(0, 0, -1);
  const Tensor lengths = offsets.diff();
  const auto rows = offsets[-1].item<int64_t>();
  const Tensor resets = at::cat({lengths.new_zeros(1), lengths.slice(0, 0, -1).neg().add(1)});
  return {Formulate(
              "repeat_interleave",
              [=] {
                return at::arange(rows, at::kLong).sub_(starts.repeat_interleave(lengths, 0, rows));
              }),
          Formulate("cumsum",
                    [=] { return starts.new_ones(rows).scatter_(0, starts, resets).cumsum_(0); })};
});

const TorchOperation kErase("sequence_erase", [](const Arguments& arguments) -> Formulations {
  const Tensor ids = Input(arguments, "ids").flatten();
  const Tensor tokens = Input(arguments, "tokens");
  const Tensor offsets = Input(arguments, "offsets");
  const auto keep = [=](const Tensor& kept) {
    const Tensor before = ids.new_zeros(ids.size(0) + 1);
    Tensor through = before.slice(0, 1);
    at::cumsum_out(through, kept, 0);
    return std::tuple(ids.masked_select(kept).unsqueeze_(1), before.index_select(0, offsets));
  };
  return {Formulate("isin",
                    [=] {
                      return keep(at::isin(ids, tokens, /*assume_unique=*/false, /*invert=*/true));
                    }),
          Formulate("ne", [=, each = tokens.unbind()] {
            const Tensor kept = ids.ne(each[0]);
            for (const Tensor& token : std::span(each).subspan(1)) kept.mul_(ids.ne(token));
            return keep(kept);
          })};
});

}  // namespace
}  // namespace loden::bench
