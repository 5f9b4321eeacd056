#include <algorithm>
#include <array>

#include "loden/framework/operators/dispatch_type.h"
#include "loden/framework/operators/operator.h"

namespace loden {
namespace {

using Bound = std::array<const Value*, kMaxParameters>;

bool Accepts(const Parameter& parameter, ValueKind kind) {
  return kind == parameter.kind || (kind == ValueKind::kNone && parameter.optional) ||
         (kind == ValueKind::kInt && parameter.kind == ValueKind::kFloat);
}

// Finds each parameter's value.
void Bind(const Schema& schema, Arguments<Value> positional, Arguments<NamedValue> named,
          Bound& bound) {
  const std::vector<Parameter>& parameters = schema.parameters;
  LODEN_REQUIRE(positional.size() <= parameters.size(), kInvalidArgument, positional.size(),
                " arguments are too many for ", schema);
  for (size_t i = 0; i < parameters.size(); ++i)
    bound[i] = i < positional.size() ? &positional[i] : nullptr;
  for (const auto& [name, value] : named) {
    const size_t i = std::ranges::find(parameters, name, &Parameter::name) - parameters.begin();
    LODEN_REQUIRE(i < parameters.size(), kInvalidArgument, "there is no '", name, "' in ", schema);
    LODEN_REQUIRE(bound[i] == nullptr, kInvalidArgument, "'", name, "' is given twice");
    bound[i] = &value;
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (bound[i] == nullptr && parameter.default_value) bound[i] = &*parameter.default_value;
    LODEN_REQUIRE(bound[i] != nullptr, kInvalidArgument, "'", parameter.name,
                  "' is missing from a call of ", schema);
    LODEN_REQUIRE(Accepts(parameter, bound[i]->kind()), kInvalidArgument, "'", parameter.name,
                  "' must be ", NameOf(parameter.kind), ", not ", NameOf(bound[i]->kind()));
  }
}

DataType DispatchType(std::span<const Value* const> arguments) {
  internal::DispatchTypeFinder finder;
  for (const Value* value : arguments) {
    if (value->kind() == ValueKind::kTensor) finder.See(value->As<DenseTensor>());
    if (value->kind() == ValueKind::kLoDTensor) finder.See(value->As<LoDTensor>());
    if (value->kind() == ValueKind::kTensorList) finder.See(value->As<std::vector<DenseTensor>>());
    if (value->kind() == ValueKind::kDataType) finder.See(value->As<DataType>());
  }
  return finder.dtype();
}

Value WithoutData(const Context& meta, const Value& value) {
  // The layout and the read-only mark stay, since errors and views depend on them.
  const auto twin = [&](const DenseTensor& tensor) {
    const Storage storage(meta.allocator().Allocate(tensor.storage().size()));
    return DenseTensor(tensor.storage().read_only() ? storage.ReadOnly() : storage, tensor.dtype(),
                       tensor.shape(), tensor.strides(), tensor.offset());
  };
  switch (value.kind()) {
    case ValueKind::kTensor:
      return twin(value.As<DenseTensor>());
    case ValueKind::kLoDTensor:
      return LoDTensor(twin(value.As<LoDTensor>().values()), value.As<LoDTensor>().lod());
    case ValueKind::kTensorList: {
      std::vector<DenseTensor> twins = value.As<std::vector<DenseTensor>>();
      std::ranges::transform(twins, twins.begin(), twin);
      return twins;
    }
    default:
      return value;
  }
}

}  // namespace

Values Operator::Call(const Context& ctx, Arguments<Value> positional,
                      Arguments<NamedValue> named) const {
  return RunAs(ctx, [&] {
    const Schema& expected = schema();
    Bound bound;
    Bind(expected, positional, named, bound);
    const Kernel& kernel =
        Resolve(ctx.place(), DispatchType({bound.data(), expected.parameters.size()}));
    // A kernel from another library may name its parameters otherwise.
    if (kernel.schema.get() != &expected) Bind(*kernel.schema, positional, named, bound);
    return kernel.call_boxed(kernel, ctx, bound.data());
  });
}

std::optional<Values> Operator::Infer(Arguments<Value> positional,
                                      Arguments<NamedValue> named) const {
  if (KernelRegistry().Keys(name_ + "/sim/").empty()) return std::nullopt;
  const Context meta("meta");
  Values meta_positional;
  std::vector<NamedValue> meta_named;
  for (const Value& value : positional) meta_positional.push_back(WithoutData(meta, value));
  for (const auto& [name, value] : named) meta_named.emplace_back(name, WithoutData(meta, value));
  try {
    return Call(meta, meta_positional, meta_named);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDataDependent) throw;
    return std::nullopt;
  }
}

}  // namespace loden
