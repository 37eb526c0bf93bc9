#include "emulator/kernels/barriers.hpp"

#include <bit>
#include <cstdio>
#include <span>

#include "emulator/machine.hpp"

namespace heddle::emulator {
namespace {

uint32_t lane_bit(int thread) { return 1U << thread % kWarpSize; }
int first_thread(int warp, uint32_t lanes) { return warp * kWarpSize + std::countr_zero(lanes); }

template <class Visit>
void for_each_thread(int warp, uint32_t lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_thread(warp, lanes));
}

}  // namespace

void Barriers::reset(int threads) {
  seats_.resize(threads);
  warps_ = (threads + kWarpSize - 1) / kWarpSize;
  for (; named_in_use_ > 0; --named_in_use_) named_[named_in_use_ - 1] = {};
  live_ = exchanging_ = converging_ = {};
  for (int thread = 0; thread < threads; ++thread) live_[thread / kWarpSize] |= lane_bit(thread);
}

void Barriers::arrive_in_block(int thread, int id, int warps, bool vote) {
  const int warp = thread / kWarpSize;
  Named& barrier = named_[id];
  named_in_use_ = std::max(named_in_use_, id + 1);
  seats_[thread].value = vote ? 1 : 0;
  barrier.warps = warps;
  barrier.arrived[warp] |= lane_bit(thread);
  if (barrier.arrived[warp] == live_[warp]) try_open_block(barrier);
}

void Barriers::arrive_in_warp(int thread, uint32_t mask, uint64_t value, uint64_t* values) {
  seats_[thread] = {.value = value, .values = values, .mask = mask};
  exchanging_[thread / kWarpSize] |= lane_bit(thread);
  try_open_warp(thread / kWarpSize, mask);
}

void Barriers::arrive_at_site(int thread, const void* site) {
  seats_[thread].value = reinterpret_cast<uintptr_t>(site);
  converging_[thread / kWarpSize] |= lane_bit(thread);
}

void Barriers::release_converged() {
  for (int warp = 0; warp < warps_; ++warp) {
    while (converging_[warp] != 0) {
      const uint64_t site = seats_[first_thread(warp, converging_[warp])].value;
      uint32_t lanes = 0;
      for_each_thread(warp, converging_[warp], [&](int thread) {
        if (seats_[thread].value == site) lanes |= lane_bit(thread);
      });
      converging_[warp] &= ~lanes;
      release(warp, lanes, lanes);
    }
  }
}

void Barriers::leave(int thread) {
  const int warp = thread / kWarpSize;
  live_[warp] &= ~lane_bit(thread);
  for (int id = 0; id < named_in_use_; ++id) {
    if (named_[id].arrived[warp] == live_[warp]) try_open_block(named_[id]);
  }
  for_each_thread(warp, exchanging_[warp], [&](int waiter) { try_open_warp(warp, seats_[waiter].mask); });
}

void Barriers::try_open_block(Named& barrier) {
  const auto whole = [&](int warp) { return live_[warp] != 0 && barrier.arrived[warp] == live_[warp]; };
  int live_warps = 0;
  int whole_warps = 0;
  for (int warp = 0; warp < warps_; ++warp) {
    live_warps += live_[warp] != 0 ? 1 : 0;
    whole_warps += whole(warp) ? 1 : 0;
  }
  if (whole_warps == 0 || whole_warps < (barrier.warps != 0 ? barrier.warps : live_warps)) return;

  const size_t first = ready_.size();
  for (int warp = 0; warp < warps_; ++warp) {
    if (!whole(warp)) continue;
    barrier.arrived[warp] = 0;
    release(warp, live_[warp], 0);
  }
  machine::on_threads_met(std::span(ready_).subspan(first));
  uint32_t votes = 0;
  for (const int thread : std::span(ready_).subspan(first)) votes += seats_[thread].value;
  for (const int thread : std::span(ready_).subspan(first)) seats_[thread].result = votes;
}

void Barriers::try_open_warp(int warp, uint32_t mask) {
  const uint32_t lanes = mask & live_[warp];
  if ((exchanging_[warp] & lanes) != lanes) return;
  // A shuffle does not meet a __syncwarp, nor a call with another mask.
  const bool plain_barrier = seats_[first_thread(warp, lanes)].values == nullptr;
  bool agreed = true;
  std::array<uint64_t, kWarpSize> values{};
  for_each_thread(warp, lanes, [&](int thread) {
    const Seat& seat = seats_[thread];
    agreed = agreed && (seat.mask & live_[warp]) == lanes && (seat.values == nullptr) == plain_barrier;
    values[thread % kWarpSize] = seat.value;
  });
  if (!agreed) return;

  exchanging_[warp] &= ~lanes;
  release(warp, lanes, lanes);
  machine::on_threads_met(std::span(ready_).last(std::popcount(lanes)));
  if (plain_barrier) return;
  for_each_thread(warp, lanes,
                  [&](int thread) { std::copy(values.begin(), values.end(), seats_[thread].values); });
}

void Barriers::release(int warp, uint32_t lanes, uint32_t result) {
  for_each_thread(warp, lanes, [&](int thread) {
    seats_[thread].result = result;
    ready_.push_back(thread);
  });
}

std::string Barriers::describe() const {
  std::string text;
  const auto add_line = [&](int count, int first, const std::string& place) {
    text +=
        "\n  " + std::to_string(count) + " in " + place + ", the first being thread " + std::to_string(first);
  };
  for (int id = 0; id < named_in_use_; ++id) {
    int count = 0;
    int first = 0;
    for (int warp = warps_ - 1; warp >= 0; --warp) {
      count += std::popcount(named_[id].arrived[warp]);
      if (named_[id].arrived[warp] != 0) first = first_thread(warp, named_[id].arrived[warp]);
    }
    if (count != 0) add_line(count, first, id == 0 ? "__syncthreads" : "named barrier " + std::to_string(id));
  }
  for (int warp = 0; warp < warps_; ++warp) {
    for (uint32_t rest = exchanging_[warp]; rest != 0;) {
      const Seat& first = seats_[first_thread(warp, rest)];
      uint32_t lanes = 0;
      for_each_thread(warp, rest, [&](int thread) {
        const Seat& seat = seats_[thread];
        if (seat.mask == first.mask && (seat.values == nullptr) == (first.values == nullptr))
          lanes |= lane_bit(thread);
      });
      std::array<char, 64> place{};
      std::snprintf(place.data(), place.size(), "%s with mask 0x%08x",
                    first.values == nullptr ? "__syncwarp" : "a shuffle or vote", first.mask);
      add_line(std::popcount(lanes), first_thread(warp, lanes), place.data());
      rest &= ~lanes;
    }
  }
  return text;
}

}  // namespace heddle::emulator
