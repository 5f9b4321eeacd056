#pragma once

#include <algorithm>
#include <compare>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "loden/core/error.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/element_reference.h"
#include "loden/memory/mixed_buffer.h"
#include "loden/memory/write_span.h"

namespace loden {

// Where a device access happens. A Context converts to one.
struct Target {
  const Stream& stream;
  Allocator& allocator;
};

// A std::vector that may also have a copy on each device, and knows which copies are current. It
// transfers only when the side that is accessed is stale, only the part that is, and never for an
// overwrite. Until it meets a device it takes no lock, pinned memory or event.
//
// Reading never invalidates a copy, and no write goes unseen. So iterators and data() are const,
// `v[i] = x` goes through an ElementReference, and bulk writes through HostWrite:
//
//   std::ranges::sort(v.HostWrite());
//   const int64_t* on_device = v.ReadOn(ctx).data();  // Uploads, without blocking the host.
//
// Copying is cheap: copies share all their buffers until one of them is changed. Pointers and
// iterators are invalidated as std::vector's are, and also by a device write and by the first
// change after the vector was copied.
//
// Any number of threads may read and copy at once, on the host and on devices. A change needs the
// vector to itself. Host reads block while a device write is pending, and throw its failure.
template <typename T>
class MixedVector {
  static_assert(std::is_trivially_copyable_v<T>, "elements travel as bytes");
  static_assert(alignof(T) <= kDefaultAlignment);

 public:
  using value_type = T;
  using size_type = size_t;
  using difference_type = ptrdiff_t;
  using reference = ElementReference<T>;
  using const_reference = const T&;
  using pointer = const T*;
  using const_pointer = const T*;
  using iterator = const T*;
  using const_iterator = const T*;
  using reverse_iterator = std::reverse_iterator<const T*>;
  using const_reverse_iterator = reverse_iterator;
  using allocator_type = std::shared_ptr<Allocator>;

  MixedVector() = default;
  explicit MixedVector(size_t count, T value = T()) { assign(count, value); }
  template <std::input_iterator It>
  MixedVector(It first, It last) {
    assign(std::move(first), std::move(last));
  }
  MixedVector(std::initializer_list<T> values) { assign(values); }
  // NOLINTNEXTLINE(google-explicit-constructor)
  MixedVector(const std::vector<T>& values) { assign_range(values); }
  MixedVector& operator=(std::initializer_list<T> values) {
    assign(values);
    return *this;
  }

  // Host and device access

  std::span<const T> HostRead() const { return {data(), size()}; }
  // Only the range that is opened becomes stale on the devices.
  WriteSpan<T> HostWrite() { return HostWrite(0, size()); }
  WriteSpan<T> HostWrite(size_t first, size_t count) {
    LODEN_REQUIRE(first <= size() && count <= size() - first, kOutOfRange, count, " elements at ",
                  first, " do not fit in a MixedVector of ", size());
    return Open(buffer_.HostWrite(first * sizeof(T), count * sizeof(T)), count);
  }
  // Resizes to `count` unspecified elements, which the caller must all set.
  WriteSpan<T> HostOverwrite(size_t count) {
    return Open(buffer_.Splice(0, buffer_.size(), Bytes(count)), count);
  }

  // The same three at the target's place, for work that is queued on its stream next. Queue that
  // work before the vector is used again.
  std::span<const T> ReadOn(Target target) const {
    return {As(buffer_.ReadOn(target.stream, target.allocator)), size()};
  }
  std::span<T> WriteOn(Target target) {
    return {As(buffer_.WriteOn(target.stream, target.allocator)), size()};
  }
  std::span<T> OverwriteOn(Target target, size_t count) {
    return {As(buffer_.OverwriteOn(target.stream, target.allocator, Bytes(count))), count};
  }

  // Queues the download that the next host read would need, so that it waits for no more.
  // On CUDA, which cannot write pageable memory in the background, this call waits instead.
  void Prefetch(const Stream& stream) const { buffer_.Prefetch(stream); }
  // Whether an access at `place` would need no new transfer. One may still be on its way.
  bool IsCurrent(Place place) const { return buffer_.IsCurrent(place); }

  // As std::vector's

  size_t size() const { return buffer_.size() / sizeof(T); }
  bool empty() const { return buffer_.size() == 0; }
  size_t capacity() const { return buffer_.capacity() / sizeof(T); }
  static constexpr size_t max_size() { return kMaxAllocationBytes / 2 / sizeof(T); }
  void reserve(size_t count) { buffer_.SetCapacity(std::max(Bytes(count), buffer_.capacity())); }
  void shrink_to_fit() { buffer_.SetCapacity(buffer_.size()); }
  const allocator_type& get_allocator() const { return DefaultAllocator(); }

  const T* data() const { return As(buffer_.HostRead()); }
  const T& operator[](size_t index) const { return As(buffer_.HostReadInLoop())[index]; }
  reference operator[](size_t index) { return {buffer_, index, std::as_const(*this)[index]}; }
  const T& at(size_t index) const { return (*this)[Checked(index)]; }
  reference at(size_t index) { return (*this)[Checked(index)]; }
  const T& front() const { return at(0); }
  reference front() { return at(0); }
  const T& back() const { return at(Last()); }
  reference back() { return at(Last()); }

  iterator begin() const { return data(); }
  iterator end() const { return data() + size(); }
  iterator cbegin() const { return begin(); }
  iterator cend() const { return end(); }
  reverse_iterator rbegin() const { return reverse_iterator(end()); }
  reverse_iterator rend() const { return reverse_iterator(begin()); }
  reverse_iterator crbegin() const { return rbegin(); }
  reverse_iterator crend() const { return rend(); }

  void assign(size_t count, T value) {
    std::uninitialized_fill_n(Splice(0, size(), count), count, value);
  }
  template <std::input_iterator It>
  void assign(It first, It last) {
    assign_range(std::ranges::subrange(std::move(first), std::move(last)));
  }
  void assign(std::initializer_list<T> values) { assign_range(values); }
  template <std::ranges::input_range Range>
  void assign_range(Range&& values) {
    Replace(0, size(), values);
  }

  void push_back(T value) { std::construct_at(As(buffer_.Append(sizeof(T))), value); }
  template <typename... Args>
  reference emplace_back(Args&&... args) {
    const T value = T(std::forward<Args>(args)...);
    push_back(value);
    return {buffer_, size() - 1, value};
  }
  template <std::ranges::input_range Range>
  void append_range(Range&& values) {
    Replace(size(), 0, values);
  }
  void pop_back() { buffer_.Truncate(Last() * sizeof(T)); }

  iterator insert(iterator position, T value) { return insert(position, 1, value); }
  iterator insert(iterator position, size_t count, T value) {
    T* gap = Splice(IndexOf(position), 0, count);
    std::uninitialized_fill_n(gap, count, value);
    return gap;
  }
  template <std::input_iterator It>
  iterator insert(iterator position, It first, It last) {
    return insert_range(position, std::ranges::subrange(std::move(first), std::move(last)));
  }
  iterator insert(iterator position, std::initializer_list<T> values) {
    return insert_range(position, values);
  }
  template <std::ranges::input_range Range>
  iterator insert_range(iterator position, Range&& values) {
    return Replace(IndexOf(position), 0, values);
  }
  template <typename... Args>
  iterator emplace(iterator position, Args&&... args) {
    return insert(position, T(std::forward<Args>(args)...));
  }

  iterator erase(iterator position) { return erase(position, position + 1); }
  iterator erase(iterator first, iterator last) {
    LODEN_REQUIRE(IndexOf(first) <= IndexOf(last), kOutOfRange,
                  "a range that ends before it begins");
    return Splice(IndexOf(first), last - first, 0);
  }

  void resize(size_t count, T value = T()) {
    if (count <= size()) return buffer_.Truncate(count * sizeof(T));
    const size_t added = count - size();
    std::uninitialized_fill_n(Splice(size(), 0, added), added, value);
  }
  void clear() { buffer_.Truncate(0); }
  void swap(MixedVector& other) noexcept { buffer_.swap(other.buffer_); }

  friend void swap(MixedVector& a, MixedVector& b) noexcept { a.swap(b); }
  friend bool operator==(const MixedVector& a, const MixedVector& b) {
    return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin());
  }
  friend auto operator<=>(const MixedVector& a, const MixedVector& b)
    requires std::three_way_comparable<T>
  {
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
  }
  template <typename Predicate>
  friend size_t erase_if(MixedVector& vector, Predicate predicate) {
    const size_t size = vector.size();
    const size_t first = std::find_if(vector.begin(), vector.end(), predicate) - vector.begin();
    std::vector<T> kept;
    if (first < size)
      std::remove_copy_if(vector.begin() + first + 1, vector.end(), std::back_inserter(kept),
                          predicate);
    vector.Replace(first, size - first, kept);
    return size - vector.size();
  }
  friend size_t erase(MixedVector& vector, T value) {
    return erase_if(vector, [&](const T& element) { return element == value; });
  }

 private:
  static T* As(std::byte* bytes) { return reinterpret_cast<T*>(bytes); }
  static const T* As(const std::byte* bytes) { return reinterpret_cast<const T*>(bytes); }

  static size_t Bytes(size_t count) {
    LODEN_REQUIRE(count <= max_size(), kOutOfRange, count,
                  " elements are too many for a MixedVector");
    return count * sizeof(T);
  }
  size_t Checked(size_t index) const {
    LODEN_REQUIRE(index < size(), kOutOfRange, "index ", index, " in a MixedVector of ", size());
    return index;
  }
  size_t Last() const {
    LODEN_REQUIRE(!empty(), kOutOfRange, "an empty MixedVector has no last element");
    return size() - 1;
  }
  size_t IndexOf(iterator position) const {
    LODEN_REQUIRE(buffer_.Holds(position) || position == end(), kOutOfRange,
                  "an iterator that does not point into this MixedVector");
    return position - begin();
  }

  WriteSpan<T> Open(std::byte* first, size_t count) {
    return {{As(first), count}, buffer_.OpenSpan()};
  }

  T* Splice(size_t index, size_t removed, size_t inserted) {
    return As(buffer_.Splice(index * sizeof(T), removed * sizeof(T), Bytes(inserted)));
  }

  template <typename Range>
  T* Replace(size_t index, size_t removed, Range& values) {
    if constexpr (std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                  std::is_same_v<std::ranges::range_value_t<Range>, T>) {
      if (const T* source = std::ranges::data(values); !buffer_.Holds(source)) {
        const size_t count = std::ranges::size(values);
        T* gap = Splice(index, removed, count);
        std::uninitialized_copy_n(source, count, gap);
        return gap;
      }
    }
    // Any other range may throw halfway, or read this vector.
    MixedVector copy;
    for (auto&& value : values) copy.push_back(static_cast<T>(value));
    return Replace(index, removed, copy);
  }

  internal::MixedBuffer buffer_;
};

}  // namespace loden
