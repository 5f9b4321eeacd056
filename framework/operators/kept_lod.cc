#include "loden/framework/operators/kept_lod.h"

#include <algorithm>

#include "loden/framework/operators/boxing.h"

namespace loden::internal {
namespace {

// Broadcasting must neither repeat the ragged tensor's rows nor move them to another axis.
void RequireSameRows(const Shape& ragged, const Shape& other) {
  LODEN_REQUIRE(other.rank() < ragged.rank() ||
                    (other.rank() == ragged.rank() && (other[0] == ragged[0] || other[0] == 1)),
                kInvalidArgument, "broadcasting with shape ", other,
                " would not keep the rows of a ragged tensor of shape ", ragged);
}

// The last one, unless the operator has an attribute "axis".
int64_t RowAxis(const std::vector<Parameter>& parameters, std::span<const Value* const> arguments) {
  const size_t i = std::ranges::find(parameters, "axis", &Parameter::name) - parameters.begin();
  return i < arguments.size() && arguments[i]->kind() == ValueKind::kInt
             ? arguments[i]->As<int64_t>()
             : -1;
}

}  // namespace

KeptLoD::KeptLoD(const Schema& schema, std::span<const Value* const> arguments) {
  const std::vector<Parameter>& parameters = schema.parameters;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (arguments[i]->kind() != ValueKind::kLoDTensor || parameter.ragged == RaggedUse::kNone)
      continue;
    const auto& ragged = arguments[i]->As<LoDTensor>();
    outputs_ = std::max(outputs_, parameter.ragged_outputs);
    if (lod_ == nullptr || lod_->depth() == 0) lod_ = &ragged.lod();
    if (ragged.lod().depth() == 0) continue;
    LODEN_REQUIRE(ragged.lod() == *lod_, kInvalidArgument, "'", parameter.name, "' has the LoD ",
                  ragged.lod(), ", not ", *lod_);
    const Shape& shape = ragged.values().shape();
    if (parameter.ragged == RaggedUse::kRowWise) {
      const int64_t axis = RowAxis(parameters, arguments);
      LODEN_REQUIRE(shape.Axis(axis) != 0, kInvalidArgument, "ragged '", parameter.name,
                    "' has shape ", shape, ", so its ", axis == -1 ? "last axis" : "axis 0",
                    " runs across its sequences");
      continue;
    }
    for (size_t j = 0; j < arguments.size(); ++j) {
      if (parameters[j].ragged == RaggedUse::kElementWise &&
          arguments[j]->kind() != ValueKind::kNone) {
        RequireSameRows(shape, Boxing<DenseTensor>::Unbox(*arguments[j]).shape());
      }
    }
  }
}

void KeptLoD::PutOn(Values& results) const {
  for (int i = 0; i < outputs_; ++i) results.at(i) = LoDTensor(results[i].As<DenseTensor>(), *lod_);
}

}  // namespace loden::internal
