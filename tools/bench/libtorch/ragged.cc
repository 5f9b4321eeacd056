#include "loden/tools/bench/libtorch/ragged.h"

namespace loden::bench {

TorchOperations::TorchOperations(const std::vector<std::string>& names,
                                 Formulations (*set_up)(const Arguments&)) {
  for (const std::string& name : names) const TorchOperation operation(name, set_up);
}

const std::vector<std::string>& MoveOperations() {
  static const auto names = [] {
    std::vector<std::string> both;
    for (const std::string name :
         {"sequence_pad", "sequence_unpad", "to_time_major", "from_time_major", "sequence_expand",
          "sequence_expand_as", "sequence_reverse", "sequence_slice", "sequence_pick",
          "sequence_enumerate"}) {
      both.insert(both.end(), {name, name + "_grad"});
    }
    return both;
  }();
  return names;
}

void Append(Formulations& formulations, const Formulations& more) {
  formulations.insert(formulations.end(), more.begin(), more.end());
}

Formulation FormulateAs(const std::vector<int64_t>& shape, const std::string& name,
                        const std::function<Tensor()>& call) {
  return Formulate(name, call,
                   [=](const Tensor& output) { return Describe(output.reshape(shape)); });
}

Tensor ForEachColumn(const Tensor& index, int64_t width) {
  return width == 1 ? index : index.unsqueeze(1).expand({-1, width});
}

std::vector<Step> RowPickers(const Tensor& rows, int64_t width) {
  const Tensor wide = rows.to(at::kLong);
  std::vector<Step> steps = {
      {"index_select", [=](const Tensor& x) { return x.index_select(0, rows); }},
      {"gather", [index = wide.unsqueeze(1).expand({-1, width})](const Tensor& x) {
         return x.gather(0, index);
       }}};
  if (width == 1) {
    steps.push_back({"vector_index_select", [=](const Tensor& x) {
                       return Squeezed(x).index_select(0, rows).unsqueeze_(1);
                     }});
    steps.push_back(
        {"take", [index = wide.unsqueeze(1)](const Tensor& x) { return x.take(index); }});
  }
  return steps;
}

std::vector<Step> RowMovers(const Bags& bags) {
  const int64_t width = bags.table.size(1);
  std::vector<Step> steps = {{"embedding_bag", [=](const Tensor& x) { return bags.Pool(x); }}};
  if (bags.HasOneIdEach()) {
    for (const Step& step : RowPickers(bags.ids, width)) steps.push_back(step);
  }

  // If no row is read twice or left out, the rows can be scattered instead.
  const auto [sorted, order] = bags.ids.sort();
  if (sorted.size(0) != bags.table.size(0) || !sorted.diff().eq(1).all().item<bool>()) return steps;
  const Tensor targets = bags.Segments().index_select(0, order);
  const auto zeros = [count = bags.count(), width](const Tensor& x) {
    return x.new_zeros({count, width});
  };
  steps.push_back(
      {"scatter_add", [=, index = targets.unsqueeze(1).expand({-1, width})](const Tensor& x) {
         return zeros(x).scatter_add_(0, index, x);
       }});
  if (bags.Lengths().max().item<int64_t>() == 1 && !bags.HasOneIdEach()) {
    steps.push_back(
        {"index_copy", [=](const Tensor& x) { return zeros(x).index_copy_(0, targets, x); }});
  }
  return steps;
}

bool IsPaddable(const Bags& bags) {
  constexpr int64_t kMaxGrowth = 8;
  return bags.count() * bags.Lengths().max().item<int64_t>() <= kMaxGrowth * bags.ids.size(0);
}

}  // namespace loden::bench
