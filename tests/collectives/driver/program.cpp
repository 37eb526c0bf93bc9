#include "tests/collectives/driver/program.hpp"

#include <nvshmem_host.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "tests/collectives/driver/host_calls.hpp"
#include "tests/collectives/driver/reference.hpp"
#include "tests/support/pe.hpp"

namespace heddle::test {
namespace {

uint64_t rounds_taken = 0;

size_t index_of(Memory memory) { return static_cast<size_t>(memory); }

Kernel kernel_of(const Case& c) {
  if (c.kernel != nullptr) return c.kernel;
  if (c.form == Form::thread) return thread_kernel();
  if (c.form == Form::warp) return warp_kernel();
  return c.form == Form::block ? block_kernel() : grid_kernel();
}

/// Loading a kernel may wait for running ones, which may be waiting for it.
void preload(Kernel kernel) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel)), "cudaFuncGetAttributes");
}

bool share_a_launch(const Case& a, const Case& b) {
  const bool same_grid = a.form == b.form && (a.form != Form::whole_grid || a.blocks == b.blocks);
  return same_grid && a.stream == b.stream && kernel_of(a) == kernel_of(b) && a.threads.x == b.threads.x &&
         a.threads.y == b.threads.y && a.threads.z == b.threads.z;
}

std::vector<Case> without_impossible_puts(std::vector<Case> cases) {
  static const bool kPutsReach = puts_reach_every_pe();
  if (kPutsReach) return cases;
  for (Case& c : cases) {
    if (synchronises(c.kind)) c.count = 0;
  }
  return cases;
}

Step call_of(const Case& c, void* dst, void* src) {
  Step step{};
  step.kind = c.kind;
  step.type = c.type;
  step.op = c.op;
  step.whole_grid = c.form == Form::whole_grid;
  step.variant = c.variant;
  step.calls = c.calls;
  step.team = c.team.handle();
  step.channel = c.channel;
  step.root = c.root;
  step.dst = static_cast<char*>(dst);
  step.src = static_cast<char*>(src);
  step.count = c.count;
  step.element_bytes = size_of(c.type);
  step.dst_stride = c.dst_stride;
  step.src_stride = c.src_stride;
  step.first_block = c.first_block;
  step.blocks = c.team.rank() < 0 ? 0 : blocks_of(c);
  step.delay_us = c.late_rank == c.team.rank() ? c.delay_us : 0;
  return step;
}

void make_host_call(const Case& c, const Step& step, cudaStream_t stream) {
  const int status =
      (c.host_call != nullptr ? c.host_call : host_call_for(c.kind, c.form, c.type, c.op))(step, stream);
  if (status != 0) throw std::runtime_error(describe(c) + " returned " + std::to_string(status));
}

}  // namespace

Program::Program(std::vector<Case> cases)
    : cases_(without_impossible_puts(std::move(cases))),
      layout_(cases_),
      arenas_{GuardedBytes(Memory::symmetric, layout_.bytes[0]),
              GuardedBytes(Memory::local, layout_.bytes[1])},
      device_steps_(Memory::local, cases_.size()) {
  if (cases_.empty()) throw std::invalid_argument("a program without cases checks nothing");
  preload(before_kernel());
  preload(after_kernel());
  for (size_t i = 0; i < cases_.size(); ++i) {
    steps_.push_back(step_of(cases_[i], layout_.places[i]));
    if (in_kernel(cases_[i].form)) preload(kernel_of(cases_[i]));
    while (std::ssize(streams_) <= cases_[i].stream) streams_.emplace_back();
  }
  device_steps_.write(steps_);
}

char* Program::address(const Place& place) const {
  return arenas_[index_of(place.memory)].data() + place.offset;
}

Step Program::step_of(const Case& c, const Places& places) const {
  Step step = call_of(c, address(places.dst), address(places.src));
  step.table = reinterpret_cast<size_t*>(address(places.table));
  step.input = address(places.input);
  step.src_bytes = places.src.bytes;
  step.overwrite = c.overwrite && !is_in_place(c);
  step.poisons =
      !is_in_place(c) && !synchronises(c.kind);  // the puts before those do not wait for their target
  step.seen = address(places.seen);
  step.dst_bytes = places.dst.bytes;
  step.status = reinterpret_cast<int*>(address(places.status));
  return step;
}

void Program::load() {
  Image start;
  for (size_t memory = 0; memory < 2; ++memory) start[memory].assign(layout_.bytes[memory], kPoison);
  const auto at = [](Image& image, const Place& place) {
    return image[index_of(place.memory)].data() + place.offset;
  };
  const uint64_t first_round = rounds_taken + (seed() << 32);
  rounds_taken += cases_.size();

  for (size_t i = 0; i < cases_.size(); ++i) {
    const Case& c = cases_[i];
    const Places& p = layout_.places[i];
    if (c.team.rank() < 0) continue;
    if (p.input.bytes != 0) write_source(c, c.team.rank(), first_round + i, at(start, p.input));
    if (c.kind == Kind::alltoallv) write_table(c, c.team.rank(), first_round + i, false, at(start, p.table));
  }
  expected_ = start;
  for (size_t i = 0; i < cases_.size(); ++i) {
    const Case& c = cases_[i];
    const Places& p = layout_.places[i];
    if (c.team.rank() < 0) continue;
    std::memcpy(at(expected_, p.src), at(start, p.input), p.src.bytes);
    write_result(c, c.team.rank(), first_round + i, at(expected_, p.dst));
    if (c.kind == Kind::alltoallv)
      write_table(c, c.team.rank(), first_round + i, true, at(expected_, p.table));
    if (steps_[i].overwrite) std::memset(at(expected_, p.src), kOverwritten, p.src.bytes);
    std::memcpy(at(expected_, p.seen), at(expected_, p.dst), p.dst.bytes);
  }
  for (size_t memory = 0; memory < 2; ++memory) {
    upload(arenas_[memory].data(), start[memory].data(), start[memory].size());
  }
  nvshmem_barrier_all();
}

void Program::call_from_host(size_t index) {
  const Case& c = cases_[index];
  if (c.team.rank() < 0) return;
  const Shape shape{.threads = emulated() ? 2 : 512, .stream = stream(c.stream)};
  launch(shape, before_kernel(), device_steps_.data() + index, 1);
  if (c.form == Form::host) streams_[c.stream].wait();
  make_host_call(c, steps_[index], shape.stream);
  launch(shape, after_kernel(), device_steps_.data() + index, 1);
}

void Program::enqueue(int stream_index) {
  for (size_t first = 0, end = 1; first < cases_.size(); first = end++) {
    const Case& c = cases_[first];
    if (c.stream != stream_index) continue;
    if (!in_kernel(c.form)) {
      call_from_host(first);
      continue;
    }
    int blocks = c.first_block + blocks_of(c);
    for (; end < cases_.size() && share_a_launch(c, cases_[end]); ++end) {
      blocks = std::max(blocks, cases_[end].first_block + blocks_of(cases_[end]));
    }
    launch({.blocks = blocks, .threads = c.threads, .stream = stream(stream_index)}, kernel_of(c),
           device_steps_.data() + first, static_cast<int>(end - first));
  }
}

std::string Program::explain(Memory memory, size_t offset, const Image& actual) const {
  // The step whose buffer holds the byte, or else ends nearest before it.
  std::ostringstream where;
  size_t nearest = 0;
  for (size_t i = 0; i < cases_.size(); ++i) {
    const Places& p = layout_.places[i];
    for (const auto& [name, place] : {std::pair{"destination", p.dst},
                                      {"source", p.src},
                                      {"input", p.input},
                                      {"destination as seen on return", p.seen},
                                      {"table", p.table},
                                      {"status", p.status}}) {
      if (place.memory != memory || place.offset > offset + kGuardBytes / 2 || place.offset <= nearest)
        continue;
      if (is_in_place(cases_[i]) && place.offset == p.src.offset && place.offset != p.dst.offset) continue;
      nearest = place.offset;
      where.str("");
      where << "Byte " << static_cast<ptrdiff_t>(offset - place.offset) << " of the " << place.bytes
            << "-byte " << name << " of step " << i << " (" << describe(cases_[i]) << ")";
      if (i > 0) where << ",\nwhich follows (" << describe(cases_[i - 1]) << "),";
    }
  }
  where << "\nis wrong. From there on (a5 is poison, 3c an overwritten source):" << std::hex;
  for (const Image* image : {&expected_, &actual}) {
    const std::vector<unsigned char>& bytes = (*image)[index_of(memory)];
    where << (image == &actual ? "\n  actual  " : "\n  expected");
    for (size_t i = offset; i < std::min(offset + 24, bytes.size()); ++i) {
      where << ' ' << (bytes[i] >> 4) << (bytes[i] & 15);
    }
  }
  return where.str();
}

testing::AssertionResult Program::verify() const {
  for (const Stream& stream : streams_) stream.wait();
  nvshmem_barrier_all();  // a stray write of a slower PE has landed too
  Image actual;
  for (const Memory memory : {Memory::symmetric, Memory::local}) {
    const GuardedBytes& arena = arenas_[index_of(memory)];
    std::vector<unsigned char>& bytes = actual[index_of(memory)];
    bytes.resize(arena.size());
    download(bytes.data(), arena.data(), bytes.size());
    if (bytes == expected_[index_of(memory)]) continue;
    const auto wrong = std::mismatch(bytes.begin(), bytes.end(), expected_[index_of(memory)].begin()).first;
    return testing::AssertionFailure() << explain(memory, wrong - bytes.begin(), actual);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Program::run() {
  load();
  for (int i = 0; i < std::ssize(streams_); ++i) enqueue(i);
  return verify();
}

void call_once(const Case& c, void* dst, void* src) {
  if (c.team.rank() < 0) return;
  Step step = call_of(c, dst, src);
  const Stream stream;
  const Buffer<Step> device_step(Memory::local, 1);
  device_step.write({step});
  if (in_kernel(c.form)) {
    launch({.blocks = c.first_block + blocks_of(c), .threads = c.threads, .stream = stream.get()},
           kernel_of(c), device_step.data(), 1);
  } else {
    make_host_call(c, step, stream.get());
  }
  stream.wait();
}

bool any_program_made() { return rounds_taken != 0; }

}  // namespace heddle::test
