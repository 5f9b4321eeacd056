#pragma once

#include <cstdint>
#include <iosfwd>
#include <string_view>
#include <vector>

namespace loden {

class Backend;

// How many back ends one process can use.
inline constexpr int kMaxBackends = 16;

// One device of one back end. A Place always names a device that exists.
class Place {
 public:
  // The CPU.
  constexpr Place() = default;

  // "cpu", "sim:1", "cuda:0"; no number means device 0. For a back end that is not registered it
  // first loads the plugins `libloden*_<back end>.so` that lie beside libloden.so. Throws if there
  // is no such back end or device.
  explicit Place(std::string_view name);
  Place(std::string_view backend, int device);

  // Every device of a registered back end, which may have none.
  static std::vector<Place> AllOf(std::string_view backend);

  bool is_cpu() const { return backend_index_ == 0; }
  int device() const { return device_; }
  // Below kMaxBackends, for tables. It differs from run to run.
  int backend_index() const { return backend_index_; }
  std::string_view backend_name() const;
  // Throws in a child of fork() if the parent had used this back end and it does not survive.
  Backend& backend() const;

  // Spelt out, because nvcc mistranslates an equality that is only implied.
  friend bool operator==(Place a, Place b) { return a.key() == b.key(); }
  friend bool operator<(Place a, Place b) { return a.key() < b.key(); }

 private:
  uint32_t key() const { return uint32_t{device_} << 16 | backend_index_; }

  uint16_t backend_index_ = 0;
  uint16_t device_ = 0;
};

std::ostream& operator<<(std::ostream& out, Place place);

}  // namespace loden
