#include "runtime/memory/address_space.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.hpp"

namespace heddle::runtime {
namespace {

constexpr HandleType kFabric = CU_MEM_HANDLE_TYPE_FABRIC;
constexpr HandleType kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/// Whether the settings let two PEs share memory.
bool may_share(const Settings& settings, int a, int b) {
  if (settings.route == RouteChoice::network) return a == b;
  int boundary = 0;
  for (const int size : settings.domains) {
    boundary += size;
    if ((a < boundary) != (b < boundary)) return false;
  }
  return true;
}

}  // namespace

// Where ranks are dealt to the hosts in turn, the PEs between two neighbours then take next to no addresses.
uint64_t least_pe_distance(const std::vector<int>& pes, uint64_t span_bytes) {
  int closest = pes.size() > 1 ? pes.back() - pes.front() : 1;
  for (size_t i = 1; i < pes.size(); ++i) closest = std::min(closest, pes[i] - pes[i - 1]);
  return round_up((span_bytes + closest - 1) / closest, uint64_t{1} << 32);
}

std::vector<int> form_domains(const std::vector<std::string>& reaches) {
  std::vector<std::vector<int>> domains;
  std::vector<int> domain_of;
  for (int pe = 0; pe < std::ssize(reaches); ++pe) {
    auto domain = std::ranges::find_if(domains, [&](const std::vector<int>& members) {
      return std::ranges::all_of(members,
                                 [&](int peer) { return reaches[pe][peer] != 0 && reaches[peer][pe] != 0; });
    });
    if (domain == domains.end()) domain = domains.emplace(domain);
    domain->push_back(pe);
    domain_of.push_back(domain->front());
  }
  return domain_of;
}

AddressSpace::AddressSpace(Job& job, const HostCollective& world, const Gpu& gpu, const JobLayout& layout)
    : job_(job), gpu_(gpu), layout_(layout) {
  if (job.settings().fabric_handles) {
    try {
      share_first_chunk(world, kFabric);
      return;
    } catch (const SharedError& error) {
      job.note_fallback("memory is shared by file descriptors, since fabric handles do not work", error,
                        layout.any_fabric_handles);
    }
  }
  // A single PE can do without any.
  share_first_chunk(world, job.n_pes() == 1 && !gpu.capabilities().no_descriptors.empty()
                               ? CU_MEM_HANDLE_TYPE_NONE
                               : kDescriptor);
}

void AddressSpace::share_first_chunk(const HostCollective& world, HandleType type) {
  handle_type_ = type;
  first_areas_ = {.offset = 0, .bytes = layout_.area_offset(kFirstTeams), .memory = {}, .mappings = {}};
  addresses_ = {};
  const auto offers = exchange_handles(world, type, [&] {
    const Capabilities& gpu = gpu_.capabilities();
    if (type == kFabric && !gpu.no_fabric_handles.empty())
      throw Error(Status::not_supported, gpu.no_fabric_handles);
    first_areas_.memory = create_memory(gpu_.device(), type, first_areas_.bytes);
    return &first_areas_.memory;
  });

  Refusals refusals;
  domain_of_ = form_domains(world.gather_bytes([&] { return map_first_chunk(offers, refusals); }));
  for (int pe = 0; pe < job_.n_pes(); ++pe) {
    if (domain_of_[pe] == domain_of_[job_.my_pe()]) domain_.push_back(pe);
    if (!maps(pe)) first_areas_.mappings[pe] = {};
  }
  const auto tell = [&](const std::string& refusal, const char* consequence) {
    try {
      world.together([&] {
        if (!refusal.empty()) throw Error(Status::not_supported, refusal);
      });
    } catch (const SharedError& error) {
      job_.note_fallback(consequence, error, true);
    }
  };
  tell(refusals.within_node, "some PEs of one node have only the network between them");
  if (type != kFabric) return;
  tell(refusals.across_nodes,
       "some nodes have only the network between them. If they share an NVLink domain, check that one IMEX "
       "domain holds them; if not, list the domains in HEDDLE_DOMAINS");
}

/// Maps whatever can be mapped, one entry for each PE, and gives this PE's row for `form_domains`.
std::string AddressSpace::map_first_chunk(const std::vector<Shareable>& offers, Refusals& refusals) {
  const int me = job_.my_pe();
  const bootstrap::ControlPlane& control = job_.control();
  std::vector<Handle> imported(job_.n_pes());
  const auto attempt = [&](int pe, const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      // Another node may well lie outside the NVLink domain. Within a node, descriptors may still work.
      const bool neighbour = control.descriptor_group(pe) == control.descriptor_group(me);
      if (error.status() == Status::out_of_memory || (neighbour && handle_type_ == kFabric)) throw;
      std::string& first = neighbour ? refusals.within_node : refusals.across_nodes;
      if (first.empty()) first = fmt::format("for PE {}, {}", pe, error.what());
      imported[pe] = {};
    }
  };

  std::vector<int> with_span;
  for (int pe = 0; pe < job_.n_pes(); ++pe) {
    if (offers[pe] && may_share(job_.settings(), me, pe))
      attempt(pe, [&] { imported[pe] = import_handle(offers[pe]); });
    if (pe == me || (imported[pe] && job_.settings().map_peers)) with_span.push_back(pe);
  }
  lowest_pe_ = with_span.front();
  pe_distance_ = least_pe_distance(with_span, layout_.span_bytes);
  addresses_ = reserve_addresses((with_span.back() - lowest_pe_) * pe_distance_ + layout_.span_bytes);

  Chunk& chunk = first_areas_;
  chunk.mappings.resize(job_.n_pes());
  chunk.mappings[me] = map(chunk.memory, {address(me, 0), chunk.bytes}, gpu_.device());
  std::string row;
  for (int pe = 0; pe < job_.n_pes(); ++pe) {
    if (imported[pe] && job_.settings().map_peers) {
      attempt(pe,
              [&] { chunk.mappings[pe] = map(imported[pe], {address(pe, 0), chunk.bytes}, gpu_.device()); });
    }
    row.push_back(pe == me || imported[pe] ? 1 : 0);
  }
  return row;
}

bool AddressSpace::in_one_domain(bootstrap::Members pes) const {
  return std::ranges::all_of(pes, [&](int pe) { return domain_of_[pe] == domain_of_[pes.front()]; });
}

bool AddressSpace::maps(int pe) const { return first_mapped_by(pe) == first_mapped_by(job_.my_pe()); }

int AddressSpace::first_mapped_by(int pe) const { return job_.settings().map_peers ? domain_of_[pe] : pe; }

Chunk AddressSpace::add(const HostCollective& collective, uint64_t offset, uint64_t bytes,
                        const std::function<Handle()>& supply) const {
  Chunk chunk{.offset = offset, .bytes = bytes, .memory = {}, .mappings = {}};
  const bool shared = job_.settings().map_peers && domain_.size() > 1;
  const auto offers = exchange_handles(collective, handle_type_, [&] {
    chunk.memory = supply();
    chunk.mappings.push_back(map(chunk.memory, {address(job_.my_pe(), offset), bytes}, gpu_.device()));
    return shared ? &chunk.memory : nullptr;
  });
  collective.together([&] {
    for (int rank = 0; rank < collective.size(); ++rank) {
      const int pe = collective.members()[rank];
      if (rank == collective.rank() || !maps(pe)) continue;
      chunk.mappings.push_back(map(import_handle(offers[rank]), {address(pe, offset), bytes}, gpu_.device()));
    }
  });
  return chunk;
}

Chunk AddressSpace::add(const HostCollective& collective, uint64_t offset, uint64_t bytes) const {
  return add(collective, offset, bytes, [&] { return create_memory(gpu_.device(), handle_type_, bytes); });
}

}  // namespace heddle::runtime
