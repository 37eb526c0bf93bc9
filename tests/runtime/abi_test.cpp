// What kernels and the library share: the layout of the structs, and the rule for overlap.
#include <gtest/gtest.h>

#include <array>
#include <bitset>
#include <heddle/abi/network.hpp>
#include <heddle/abi/overlap.hpp>
#include <heddle/abi/reports.hpp>
#include <heddle/abi/state_block.hpp>
#include <heddle/abi/trace.hpp>
#include <memory>
#include <random>

namespace heddle::abi {
namespace {

constexpr uint32_t kPinnedProtocol = 15;
constexpr const char* kRaiseIt =
    " has changed, so object files of this protocol would misread it. Raise abi::kProtocol, and then pin the "
    "new numbers here.";

template <class Struct>
struct Field {
  /// Not offsetof, which does not take a derived struct.
  template <class Member>
  Field(Member Struct::* member, ptrdiff_t pinned_offset) : pinned(pinned_offset) {
    static const auto object = std::make_unique<Struct>();
    offset = reinterpret_cast<const char*>(&(*object.*member)) - reinterpret_cast<const char*>(object.get());
  }
  ptrdiff_t pinned;
  ptrdiff_t offset;
};

template <class Struct>
void expect_layout(const char* name, size_t size, std::initializer_list<Field<Struct>> fields) {
  EXPECT_EQ(sizeof(Struct), size) << name << kRaiseIt;
  for (const Field<Struct>& field : fields) EXPECT_EQ(field.offset, field.pinned) << name << kRaiseIt;
}

TEST(Protocol, PinsTheLayoutOfEveryStruct) {
  EXPECT_EQ(kProtocol, kPinnedProtocol) << "Pin the new protocol and its numbers here.";
  expect_layout<Call>("Call", 40,
                      {{&Call::kind, 0},
                       {&Call::scope, 1},
                       {&Call::type, 2},
                       {&Call::op, 3},
                       {&Call::algorithm, 4},
                       {&Call::route, 5},
                       {&Call::staged, 6},
                       {&Call::last_block, 7},
                       {&Call::pe, 8},
                       {&Call::epoch, 12},
                       {&Call::count, 16},
                       {&Call::dst, 24},
                       {&Call::src, 32}});
  expect_layout<ChannelState>("ChannelState", 128,
                              {{&ChannelState::call, 0},
                               {&ChannelState::counters, 40},
                               {&ChannelState::arrivals, 56},
                               {&ChannelState::grid_counter, 72},
                               {&ChannelState::opens, 80},
                               {&ChannelState::timed_out, 84},
                               {&ChannelState::position, 88},
                               {&ChannelState::shots, 92}});
  expect_layout<AreaHead>("AreaHead", 133248,
                          {{&AreaHead::channels, 0},
                           {&AreaHead::members, 49152},
                           {&AreaHead::row_parts, 51200},
                           {&AreaHead::across, 116736},
                           {&AreaHead::ring_room, 133152}});
  expect_layout<Grouping>("Grouping", 8200,
                          {{&Grouping::groups, 0},
                           {&Grouping::own_group, 2},
                           {&Grouping::own_place, 4},
                           {&Grouping::starts, 6},
                           {&Grouping::ranks, 2056},
                           {&Grouping::pes, 4104},
                           {&Grouping::group_of, 6152}});
  expect_layout<DomainTables>("DomainTables", 16416,
                              {{&DomainTables::stamp, 0},
                               {&DomainTables::pairs_apart, 8},
                               {&DomainTables::smallest, 12},
                               {&DomainTables::largest, 14},
                               {&DomainTables::domains, 16},
                               {&DomainTables::runs, 8216}});
  expect_layout<TeamShape>("TeamShape", 32,
                           {{&TeamShape::size, 0},
                            {&TeamShape::rank, 4},
                            {&TeamShape::first_pe, 8},
                            {&TeamShape::pe_stride, 12},
                            {&TeamShape::routes, 16},
                            {&TeamShape::narrow_rows, 24},
                            {&TeamShape::wide_rows, 20},
                            {&TeamShape::rank_bits, 28}});
  expect_layout<TeamState>("TeamState", 128,
                           {{&TeamState::multicast, 32},
                            {&TeamState::multicast_end, 40},
                            {&TeamState::endpoint_end, 48},
                            {&TeamState::multicast_endpoint, 56},
                            {&TeamState::last_call, 64}});
  expect_layout<Tuning>("Tuning", 56,
                        {{&Tuning::mailbox, 0},
                         {&Tuning::one_shot, 16},
                         {&Tuning::two_shot, 32},
                         {&Tuning::fabric, 48},
                         {&Tuning::pull, 52}});
  expect_layout<Live>("Live", 3161616,
                      {{&Live::heap_bytes, 0},
                       {&Live::failure_claimed, 8},
                       {&Live::wait_ticks, 12},
                       {&Live::staging_locks, 272},
                       {&Live::progress, 528}});
  expect_layout<Progress>("Progress", 8, {{&Progress::epoch, 0}, {&Progress::opens, 4}});
  expect_layout<State>(
      "State", 224,
      {{&State::protocol, 0},      {&State::team_handles, 4},    {&State::local, 8},
       {&State::world, 16},        {&State::heap, 48},           {&State::span, 56},
       {&State::teams, 64},        {&State::live, 72},           {&State::reports, 80},
       {&State::reach, 88},        {&State::network, 96},        {&State::ring, 104},
       {&State::my_pe, 112},       {&State::n_pes, 116},         {&State::first_mapped_pe, 120},
       {&State::mapped_pes, 124},  {&State::pe_distance, 128},   {&State::world_area_cells, 132},
       {&State::area_cells, 136},  {&State::epoch_mask, 140},    {&State::first_endpoint, 144},
       {&State::maps_others, 148}, {&State::deterministic, 149}, {&State::counted_endpoints, 150},
       {&State::takes_loans, 151}, {&State::tuning, 152},        {&State::trace, 208},
       {&State::trace_events, 216}});
  expect_layout<TraceEvent>("TraceEvent", 64,
                            {{&TraceEvent::end, 8},
                             {&TraceEvent::bytes, 16},
                             {&TraceEvent::epoch, 24},
                             {&TraceEvent::pe, 28},
                             {&TraceEvent::kind, 32},
                             {&TraceEvent::traced, 39},
                             {&TraceEvent::team, 40},
                             {&TraceEvent::members, 46},
                             {&TraceEvent::awaited, 48},
                             {&TraceEvent::serial, 52}});
  expect_layout<TraceLog>("TraceLog", 80, {{&TraceLog::taken, 0}, {&TraceLog::events, 16}});
  expect_layout<StateBlock>("StateBlock", 16, {{&StateBlock::protocol, 0}, {&StateBlock::upload, 8}});
  expect_layout<ValueWait>("ValueWait", 32,
                           {{&ValueWait::address, 0},
                            {&ValueWait::seen, 8},
                            {&ValueWait::wanted, 16},
                            {&ValueWait::type, 24},
                            {&ValueWait::compare, 25}});
  expect_layout<WaitSlot>("WaitSlot", 96,
                          {{&WaitSlot::since, 0}, {&WaitSlot::head, 8}, {&WaitSlot::detail, 16}});
  expect_layout<FailureReport>("FailureReport", 56,
                               {{&FailureReport::fault, 0},
                                {&FailureReport::team, 4},
                                {&FailureReport::value, 8},
                                {&FailureReport::call, 16}});
  expect_layout<Reports>("Reports", 6304,
                         {{&Reports::must_exit, 0}, {&Reports::failure, 8}, {&Reports::waits, 64}});
  expect_layout<RingEntry>("RingEntry", 64,
                           {{&RingEntry::request, 0}, {&RingEntry::answer, 40}, {&RingEntry::stage, 48}});
  expect_layout<Ring>("Ring", 7340288,
                      {{&Ring::retired, 0},
                       {&Ring::awaited_pe, 4},
                       {&Ring::is_awaited, 64},
                       {&Ring::entries, 128},
                       {&Ring::data, 1048832}});
  expect_layout<Network>("Network", 16,
                         {{&Network::reserved, 0}, {&Network::refreshing, 4}, {&Network::direct_end, 8}});
  expect_layout<RingRoom>("RingRoom", 8, {{&RingRoom::announced, 0}, {&RingRoom::recent, 4}});
}

TEST(Protocol, PinsTheNumbersThatKernelsWrite) {
  // The last of each list moves when one is added before it.
  EXPECT_EQ(static_cast<int>(Kind::global_exit), 25) << "Kind" << kRaiseIt;
  EXPECT_EQ(static_cast<int>(Type::complex_f64), 17) << "Type" << kRaiseIt;
  EXPECT_EQ(static_cast<int>(Operator::other), 11) << "Operator" << kRaiseIt;
  EXPECT_EQ(static_cast<int>(Algorithm::other), 7) << "Algorithm" << kRaiseIt;
  EXPECT_EQ(static_cast<int>(Update::float_add), 7) << "Update" << kRaiseIt;
  EXPECT_EQ(static_cast<int>(Opcode::relay), 13) << "Opcode" << kRaiseIt;
  const Request request{1, 0x300000002, 0x500000004, 6, 7, 8, 9, Opcode::relay, Update::float_add};
  const std::array<uint64_t, 5> lines{0x8000000000000001, 0x870d000900000002, 0x8000000700000003,
                                      0x8000000600000004, 0x8000000800000005};
  EXPECT_EQ(std::to_array(lines_of(request).lines), lines) << "A request" << kRaiseIt;
  EXPECT_EQ(static_cast<int>(Fault::global_exit), 37) << "Fault" << kRaiseIt;
  EXPECT_EQ(std::tuple(kCellBytes, kWideChannels), std::tuple(128U, 32)) << "The mailbox" << kRaiseIt;
}

std::bitset<512> bytes_of(Stepped run, uint64_t count, uint64_t size) {
  std::bitset<512> bytes;
  for (uint64_t i = 0; i < count * size; ++i) bytes.set(run.first + i / size * run.step + i % size);
  return bytes;
}

constexpr uint64_t kSomeAddress = 0x7f00'ffff'ffe0;

TEST(Overlap, OfTwoRangesIsWhetherTheyShareAByte) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20000; ++round) {
    const uint64_t a = random() % 40;
    const uint64_t b = random() % 40;
    const uint64_t a_bytes = 1 + random() % 20;
    const uint64_t b_bytes = 1 + random() % 20;
    const uint64_t base = round % 2 * kSomeAddress;
    ASSERT_EQ(overlap(base + a, a_bytes, base + b, b_bytes),
              (bytes_of({a, 0}, 1, a_bytes) & bytes_of({b, 0}, 1, b_bytes)).any())
        << a_bytes << " bytes at " << a << " and " << b_bytes << " at " << b;
  }
}

TEST(Overlap, OfTwoStridedRunsIsWhetherTheyShareAByte) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 100000; ++round) {
    const uint64_t size = 1 + random() % 5;
    const uint64_t count = 1 + random() % 9;
    const Stepped a{random() % 80, (1 + random() % 9) * size};
    const Stepped b{random() % 80, (1 + random() % 9) * size};
    ASSERT_EQ(overlap({kSomeAddress + a.first, a.step}, {kSomeAddress + b.first, b.step}, count, size),
              (bytes_of(a, count, size) & bytes_of(b, count, size)).any())
        << count << " elements of " << size << " bytes from " << a.first << " in steps of " << a.step
        << ", and from " << b.first << " in steps of " << b.step;
  }
}

}  // namespace
}  // namespace heddle::abi
