#include "loden/framework/dlpack/names.h"

#include <utility>

#include "loden/core/error.h"

namespace loden::internal {
namespace {

constexpr std::string_view kCuda = "cuda";

DLDataTypeCode CodeOf(DataType dtype) {
  using enum DataType;
  switch (dtype) {
    case kBool:
      return kDLBool;
    case kInt8:
    case kInt16:
    case kInt32:
    case kInt64:
      return kDLInt;
    case kUInt8:
    case kUInt16:
    case kUInt32:
    case kUInt64:
      return kDLUInt;
    case kFloat16:
    case kFloat32:
    case kFloat64:
      return kDLFloat;
    case kBFloat16:
      return kDLBfloat;
    case kFloat8E4M3:
      return kDLFloat8_e4m3fn;
    case kFloat8E5M2:
      return kDLFloat8_e5m2;
    case kComplex64:
    case kComplex128:
      return kDLComplex;
  }
  std::unreachable();
}

}  // namespace

DLDataType ToDLDataType(DataType dtype) {
  return {static_cast<uint8_t>(CodeOf(dtype)), static_cast<uint8_t>(SizeOf(dtype) * 8), 1};
}

DataType FromDLDataType(DLDataType dtype) {
  for (int i = 0; i < kDataTypeCount && dtype.lanes == 1; ++i) {
    const DLDataType known = ToDLDataType(static_cast<DataType>(i));
    if (known.code == dtype.code && known.bits == dtype.bits) return static_cast<DataType>(i);
  }
  Throw(ErrorCode::kInvalidArgument, "Loden has no dtype for DLPack's type code ", int{dtype.code},
        " with ", int{dtype.bits}, " bits and ", dtype.lanes, " lanes");
}

DLDevice ToDLDevice(MemorySpace space) {
  const Place owner = space.owner();
  const bool is_cuda = owner.backend_name() == kCuda;
  if (space.place().is_cpu()) return {is_cuda ? kDLCUDAHost : kDLCPU, 0};
  LODEN_REQUIRE(owner.backend().traits().holds_data, kDataDependent, "a tensor on ", owner,
                " has no elements to export");
  return {is_cuda ? kDLCUDA : kDLExtDev, owner.device()};
}

MemorySpace FromDLDevice(DLDevice device, Place extension) {
  switch (device.device_type) {
    case kDLCPU:
      return {};
    case kDLCUDAHost:
      return MemorySpace::PinnedFor(Place(kCuda, device.device_id));
    case kDLCUDA:
    case kDLCUDAManaged:
      return Place(kCuda, device.device_id);
    case kDLExtDev:
      LODEN_REQUIRE(!extension.is_cpu() && extension.backend_name() != kCuda, kInvalidArgument,
                    "a DLPack tensor on kDLExtDev needs a stream of the back end that it is on");
      return Place(extension.backend_name(), device.device_id);
    default:
      Throw(ErrorCode::kNotFound, "Loden has no back end for DLPack's device type ",
            std::to_underlying(device.device_type));
  }
}

}  // namespace loden::internal
