#include <algorithm>
#include <array>

#include "loden/framework/operators/dispatch_type.h"
#include "loden/framework/operators/kept_lod.h"
#include "loden/framework/operators/operator.h"

namespace loden {
namespace {

using Bound = std::array<const Value*, kMaxParameters>;

bool Accepts(const Parameter& parameter, ValueKind kind) {
  return kind == parameter.kind || (kind == ValueKind::kNone && parameter.optional) ||
         (kind == ValueKind::kInt && parameter.kind == ValueKind::kFloat) ||
         (kind == ValueKind::kLoDTensor && parameter.kind == ValueKind::kTensor &&
          (parameter.ragged != RaggedUse::kNone || parameter.written));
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

DataType DispatchType(const Schema& schema, const Bound& arguments) {
  internal::DispatchTypeFinder finder;
  for (size_t i = 0; i < schema.parameters.size(); ++i) {
    const bool is_out = schema.parameters[i].written && schema.parameters[i].optional;
    if (!is_out) arguments[i]->Visit([&](const auto& held) { finder.See(held); });
  }
  return finder.dtype();
}

// An argument's twin on "meta".
struct WithoutData {
  // The layout and the read-only mark stay, since errors and views depend on them.
  DenseTensor operator()(const DenseTensor& tensor) const {
    const Storage storage(meta.allocator().Allocate(tensor.storage().size()));
    return {tensor.storage().read_only() ? storage.ReadOnly() : storage, tensor.dtype(),
            tensor.shape(), tensor.strides(), tensor.offset()};
  }
  LoDTensor operator()(const LoDTensor& tensor) const {
    return {(*this)(tensor.values()), tensor.lod()};
  }
  SelectedRows operator()(const SelectedRows& tensor) const {
    return {tensor.rows(), (*this)(tensor.values()), tensor.height()};
  }
  template <typename T>
  std::vector<T> operator()(std::vector<T> list) const {
    std::ranges::transform(list, list.begin(), *this);
    return list;
  }
  std::nullopt_t operator()(std::monostate /*none*/) const { return std::nullopt; }
  template <typename T>
  T operator()(const T& attribute) const {
    return attribute;
  }

  Value Of(const Value& value) const {
    return value.Visit([this](const auto& held) { return Value((*this)(held)); });
  }

  Context meta = Context("meta");
};

}  // namespace

Values Operator::Call(const Context& ctx, Arguments<Value> positional,
                      Arguments<NamedValue> named) const {
  return RunAs(ctx, [&] {
    const Schema& expected = schema();
    Bound bound;
    Bind(expected, positional, named, bound);
    const Kernel& kernel = Resolve(ctx.place(), DispatchType(expected, bound));
    // A kernel from another library may name its parameters otherwise.
    if (kernel.schema.get() != &expected) Bind(*kernel.schema, positional, named, bound);
    const internal::KeptLoD lod(*kernel.schema, {bound.data(), kernel.schema->parameters.size()});
    Values results = kernel.call_boxed(kernel, ctx, bound.data());
    lod.PutOn(results);
    return results;
  });
}

std::optional<Values> Operator::Infer(Arguments<Value> positional,
                                      Arguments<NamedValue> named) const {
  if (KernelRegistry().Keys(name_ + "/sim/").empty()) return std::nullopt;
  const WithoutData twins;
  Values meta_positional;
  std::vector<NamedValue> meta_named;
  for (const Value& value : positional) meta_positional.push_back(twins.Of(value));
  for (const auto& [name, value] : named) meta_named.emplace_back(name, twins.Of(value));
  try {
    return Call(twins.meta, meta_positional, meta_named);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kDataDependent) throw;
    return std::nullopt;
  }
}

}  // namespace loden
