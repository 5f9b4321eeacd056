#include "loden/core/data_type.h"

#include <array>
#include <ostream>

namespace loden {

std::string_view NameOf(DataType dtype) {
#define LODEN_NAME(id, type, name) name,
  static constexpr std::array<std::string_view, kDataTypeCount> kNames{
      LODEN_FOR_EACH_DATA_TYPE(LODEN_NAME)};
#undef LODEN_NAME
  return kNames.at(static_cast<size_t>(dtype));
}

std::ostream& operator<<(std::ostream& out, DataType dtype) { return out << NameOf(dtype); }

}  // namespace loden
