// Waits and tests on symmetric integers of this PE, by one thread. A success acquires: what was released
// before the value that it saw is visible after it.
#pragma once

#include <heddle/core/wait.cuh>
#include <heddle/primitives/operators.cuh>
#include <heddle/rma/checks.cuh>

namespace heddle {

/// The index that stands for "none".
inline constexpr size_t kNoIndex = ~size_t{0};

namespace detail {

template <class T>
HEDDLE_DEVICE bool holds(T value, Compare compare, T wanted) {
  // Bit 0: less, bit 1: equal, bit 2: greater; four bits for each comparison, eq lowest.
  constexpr uint32_t kAccepted = 0x613452;
  const uint32_t outcome = value < wanted ? 1 : (value == wanted ? 2 : 4);
  return (kAccepted >> (4 * static_cast<uint32_t>(compare)) & outcome) != 0;
}

template <class T>
HEDDLE_DEVICE void check_wait(const T* variables, size_t count, Compare compare) {
  static_assert(meta::is_integral_v<T> && sizeof(T) >= 2, "waits take integers of 2, 4 or 8 bytes");
  const Access access = word_access(abi::Kind::wait, variables, state().my_pe, count);
  check(access);
  if (kChecks && HEDDLE_UNLIKELY(static_cast<uint32_t>(compare) > static_cast<uint32_t>(Compare::ge))) {
    refuse(abi::Fault::invalid_operator, access, static_cast<uint64_t>(static_cast<int64_t>(compare)));
  }
}

template <class T>
HEDDLE_DEVICE abi::ValueWait site_of(const T* variable, T seen, Compare compare, T wanted) {
  return {reinterpret_cast<uintptr_t>(variable), static_cast<uint64_t>(seen), static_cast<uint64_t>(wanted),
          type_of<T>, static_cast<uint8_t>(compare)};
}

template <class T>
HEDDLE_DEVICE T poll(const T* variable, Compare compare, T wanted) {
  T seen{};
  wait_until(
      [&] {
        seen = instr::load_relaxed(variable);
        return holds(seen, compare, wanted);
      },
      [&] { return site_of(variable, seen, compare, wanted); });
  return seen;
}

/// Ends a test. A caller that failed is likely to try again, so it pauses as a wait would.
HEDDLE_DEVICE bool conclude(bool success) {
  if (success) {
    instr::fence_acquire();  // pairs with the release before the store that the test saw
  } else {
    instr::pause();
  }
  return success;
}

}  // namespace detail

/// Returns the value that met the comparison.
template <class T>
HEDDLE_DEVICE T wait_until(const T* variable, Compare compare, meta::remove_cv_t<T> wanted) {
  detail::check_wait(variable, 1, compare);
  const T seen = detail::poll(variable, compare, wanted);
  instr::fence_acquire();  // pairs with the release before the store that ended the wait
  return seen;
}

/// Whether the comparison holds now.
template <class T>
HEDDLE_DEVICE bool reached(const T* variable, Compare compare, meta::remove_cv_t<T> wanted) {
  detail::check_wait(variable, 1, compare);
  return detail::conclude(detail::holds(instr::load_relaxed(variable), compare, wanted));
}

/// An array of variables and what each should come to: one value for all, or an array of them.
/// A nonzero `excluded[i]` leaves variable i out. With none left, no call waits.
template <class T>
class Watch {
 public:
  template <class Wanted>
  HEDDLE_DEVICE Watch(const T* variables, size_t count, Compare compare, Wanted wanted,
                      const int* excluded = nullptr)
      : variables_(variables), count_(count), excluded_(excluded), compare_(compare) {
    detail::check_wait(variables, count, compare);
    if constexpr (meta::is_pointer_v<Wanted>) {
      wanted_each_ = wanted;
    } else {
      wanted_ = static_cast<T>(wanted);
    }
  }

  HEDDLE_DEVICE bool test_all() const {
    size_t i = 0;
    while (i < count_ && (!included(i) || met(i))) ++i;
    return detail::conclude(i == count_);
  }
  /// The index of a variable that meets its comparison, or kNoIndex. None is passed over for ever.
  HEDDLE_DEVICE size_t test_any() const {
    const size_t index = find_any();
    detail::conclude(index != kNoIndex);
    return index;
  }
  /// Writes the indices of all that do, and returns how many.
  HEDDLE_DEVICE size_t test_some(size_t* indices) const {
    const size_t found = find_some(indices);
    detail::conclude(found != 0);
    return found;
  }

  HEDDLE_DEVICE void wait_all() const {
    for (size_t i = 0; i < count_; ++i) {
      if (included(i)) detail::poll(variables_ + i, compare_, wanted(i));
    }
    instr::fence_acquire();  // one for all the variables seen
  }
  HEDDLE_DEVICE size_t wait_any() const {
    return wait_for(kNoIndex, [&] { return find_any(); });
  }
  HEDDLE_DEVICE size_t wait_some(size_t* indices) const {
    return wait_for(0, [&] { return find_some(indices); });
  }

 private:
  HEDDLE_DEVICE bool included(size_t i) const { return excluded_ == nullptr || excluded_[i] == 0; }
  HEDDLE_DEVICE T wanted(size_t i) const { return wanted_each_ != nullptr ? wanted_each_[i] : wanted_; }
  HEDDLE_DEVICE bool met(size_t i) const {
    return detail::holds(instr::load_relaxed(variables_ + i), compare_, wanted(i));
  }

  HEDDLE_DEVICE size_t find_any() const {
    // Starts where a hash of the clock says, which is fair and needs no state.
    const uint64_t hash = instr::nanoseconds() * 0x9e3779b97f4a7c15ULL >> 32;
    size_t i = hash * static_cast<uint32_t>(count_) >> 32;
    for (size_t tried = 0; tried < count_; ++tried, i = i + 1 == count_ ? 0 : i + 1) {
      if (included(i) && met(i)) return i;
    }
    return kNoIndex;
  }

  HEDDLE_DEVICE size_t find_some(size_t* indices) const {
    size_t found = 0;
    for (size_t i = 0; i < count_; ++i) {
      if (included(i) && met(i)) indices[found++] = i;
    }
    return found;
  }

  /// Waits until `find()` gives something other than `nothing`. A stall report shows the first variable.
  template <class Find>
  HEDDLE_DEVICE size_t wait_for(size_t nothing, Find find) const {
    size_t first = 0;
    while (first < count_ && !included(first)) ++first;
    if (first == count_) return nothing;
    size_t result = nothing;
    detail::wait_until(
        [&] {
          result = find();
          return result != nothing;
        },
        [&] {
          return detail::site_of(variables_ + first, instr::load_relaxed(variables_ + first), compare_,
                                 wanted(first));
        });
    instr::fence_acquire();  // one for all the variables seen
    return result;
  }

  const T* variables_;
  size_t count_;
  const int* excluded_;
  const T* wanted_each_ = nullptr;
  T wanted_{};
  Compare compare_;
};

}  // namespace heddle
