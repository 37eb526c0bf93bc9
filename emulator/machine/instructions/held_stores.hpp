// The remote writes of one block that others cannot see yet.
//
// Each 8-byte word has one place in a table, which keeps the order of writes to one address. Weak stores
// wait there for a release or for many idle passes. Strong ones mostly land at once, and so overtake them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "emulator/machine/instructions/arithmetic.hpp"
#include "emulator/machine/instructions/dice.hpp"

namespace heddle::emulator::machine {

/// One indivisible access of 1, 2, 4 or 8 aligned bytes.
uint64_t read_word(const char* address, size_t bytes);
void write_word(char* address, uint64_t value, size_t bytes);

class HeldStores {
 public:
  void seed(uint64_t bits) { dice_.seed(bits); }

  // Addresses are canonical, and accesses at most one word.
  void store(char* address, uint64_t value, size_t bytes, bool strong);
  void reduce(char* address, uint64_t operand, size_t bytes, Arithmetic arithmetic);

  /// Lands what is held for this word, before the block touches it in another way.
  void settle(const char* address) {
    if (held_ == 0) return;
    Entry& entry = entry_for(address);
    if (entry.word == word_of(address)) land(entry);
  }
  void settle(const char* address, size_t bytes);

  void release();
  /// Time has passed.
  void age(bool idle);
  [[nodiscard]] bool holds_weak() const { return held_ > 0 && !weak_.empty(); }

 private:
  static constexpr size_t kEntries = 2048;

  struct Entry {
    char* word;  ///< null when free
    uint64_t value;
    uint8_t mask;  ///< a bit per byte
    bool reduces;
    Arithmetic arithmetic;
    bool in_weak;
    bool in_strong;
  };

  template <class Byte>
  static Byte* word_of(Byte* address) {
    return address - reinterpret_cast<uintptr_t>(address) % 8;
  }
  Entry& entry_for(const char* address) {
    const auto bits = reinterpret_cast<uintptr_t>(address);
    return entries_[((bits >> 3) + ((bits >> 12) * 0x9e3779b97f4a7c15U >> 40)) % kEntries];
  }
  void hold(Entry& entry, char* address, uint64_t value, size_t bytes, bool strong);
  void land(Entry& entry);
  void land_all(std::vector<Entry*>& list, bool Entry::* listed);

  std::array<Entry, kEntries> entries_{};
  // These may also name entries that have landed since.
  std::vector<Entry*> weak_;
  std::vector<Entry*> strong_;
  size_t held_ = 0;
  int patience_ = 0;
  Dice dice_;
};

}  // namespace heddle::emulator::machine
