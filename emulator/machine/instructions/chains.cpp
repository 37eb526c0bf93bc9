#include "emulator/machine/instructions/chains.hpp"

#include <algorithm>
#include <heddle_emulator/inspection.hpp>
#include <mutex>
#include <utility>

namespace heddle::emulator {
namespace {

using Chain = machine::Chains::Chain;

std::mutex longest_mutex;
Chain longest_chain;

void raise_to(Chain& chain, const Chain& other) {
  chain = {std::max(chain.turns, other.turns), std::max(chain.releases, other.releases),
           std::max(chain.proxy_fences, other.proxy_fences), std::max(chain.polls, other.polls)};
}

}  // namespace

void machine::Chains::join(std::span<const int> threads) {
  Chain longest;
  for (const int thread : threads) raise_to(longest, by_thread_[thread]);
  for (const int thread : threads) by_thread_[thread] = longest;
}

void machine::Chains::publish(int threads) {
  const std::scoped_lock lock(longest_mutex);
  for (Chain& chain : std::span(by_thread_).first(threads)) raise_to(longest_chain, std::exchange(chain, {}));
  std::ranges::fill(std::span(polling_).first(threads), false);
}

Series take_series() {
  const std::scoped_lock lock(longest_mutex);
  const Chain chain = std::exchange(longest_chain, {});
  return {(chain.turns + 1) / 2, chain.releases, chain.proxy_fences, chain.polls};
}

}  // namespace heddle::emulator
