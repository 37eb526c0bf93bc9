#include "bootstrap/control/agreement.hpp"

#include <fcntl.h>

#include "base/log.hpp"
#include "bootstrap/transport/wire.hpp"

namespace heddle::bootstrap {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxResultBytes = size_t{64} << 20;
/// A result that would cost the first member more than this to send goes down a tree instead.
constexpr size_t kDirectBytes = size_t{1} << 20;
constexpr int kFanOut = 8;
/// Stands for a result whose parts are all empty, so that a barrier costs the same at any size.
constexpr const char* kAllEmpty = ".";
constexpr auto kReminderPeriod = 500ms;

}  // namespace

Agreements::Agreements(Mesh& mesh, std::function<void(std::string)> disagreed)
    : mesh_(mesh), disagreed_(std::move(disagreed)), shared_calls_(mesh.size()) {}

void Agreements::enter(Members members, std::string_view call) {
  if (phase_ != Phase::idle) {
    throw Error(Status::invalid_value,
                "another thread is in " + call_ + ". Make collective calls from one thread at a time.");
  }
  std::vector<int> index_of(mesh_.size(), -1);
  bool valid = true;
  for (int index = 0; valid && index < std::ssize(members); ++index) {
    const int pe = members[index];
    valid = pe >= 0 && pe < mesh_.size() && std::exchange(index_of[pe], index) < 0;
  }
  if (!valid || index_of[mesh_.rank()] < 0) {
    throw Error(Status::invalid_value, "the members (" + log::name_pes(members) +
                                           ") must be distinct PEs of the job and include the caller.");
  }
  index_of_ = std::move(index_of);
  members_.assign(members.begin(), members.end());
  members_hash_ = keyed_hash({}, {reinterpret_cast<const char*>(members.data()), members.size_bytes()})[0];
  members_text_ = log::name_pes(members);
  for (const int pe : members) ++shared_calls_[pe];
  call_ = call;
  entered_ = reminded_ = Clock::now();
  phase_ = Phase::parts;
}

std::string Agreements::claim_for(int pe, std::string_view part) const {
  return Writer()
      .value(shared_calls_[pe])
      .value(members_hash_)
      .text(members_text_)
      .text(call_)
      .text(part)
      .take();
}

/// Returns false if the claim is about another call than the one in progress.
bool Agreements::meet(int pe, Claim& claim, bool contributes) {
  if (phase_ != Phase::parts || index_of_[pe] < 0 || claim.shared_calls != shared_calls_[pe]) return false;
  const bool same_members = claim.members_hash == members_hash_;
  if (!same_members || claim.call != call_) {
    const auto side = [&](int who, const std::string& call, const std::string& members) {
      return "PE " + std::to_string(who) + " called " + call + (same_members ? "" : " among " + members);
    };
    disagreed_(
        "the PEs disagree: " + side(mesh_.rank(), call_, members_text_) + ", but " +
        side(pe, claim.call, claim.members_text) +
        ". All members must make the same collective calls, with the same arguments, in the same order.");
  } else if (contributes && members_[0] == mesh_.rank()) {
    parts_[index_of_[pe]] = std::move(claim.part);
    arrived(index_of_[pe]);
  }
  return true;
}

void Agreements::arrived(int index) {
  if (awaited_.erase(index) != 0 && awaited_.empty()) changed_.notify_one();
}

void Agreements::await(std::unique_lock<std::mutex>& lock) {
  changed_.wait(lock, [&] { return awaited_.empty(); });
  phase_ = Phase::idle;
}

/// An empty result tells the members that the parts were too large.
void Agreements::publish() {
  Writer writer;
  for (const std::string& part : std::exchange(parts_, {})) writer.text(part);
  result_ = writer.take();
  if (result_.size() > kMaxResultBytes) result_.clear();
  // Empty parts always go direct: the last barrier cannot count on members that may have exited.
  const bool empty_parts = result_.size() <= sizeof(uint32_t) * members_.size();
  if (!empty_parts && result_.size() * members_.size() > kDirectBytes) return relay();
  for (size_t index = 1; index < members_.size(); ++index) {
    mesh_.send(members_[index], {kResult, empty_parts && !result_.empty() ? kAllEmpty : result_});
  }
}

void Agreements::relay() {
  const int first = index_of_[mesh_.rank()] * kFanOut + 1;
  for (int child = first; child < first + kFanOut && child < std::ssize(members_); ++child) {
    mesh_.send(members_[child], {kRelayedResult, result_});
  }
}

std::vector<std::string> Agreements::allgather(Members members, std::string_view call,
                                               std::string_view mine) {
  std::unique_lock lock(mutex_);
  enter(members, call);
  mine = mine.substr(0, kMaxResultBytes);  // still too large, and now it fits a frame
  const bool collects = members[0] == mesh_.rank();
  if (collects) {
    parts_.assign(members.size(), {});
    parts_[0] = mine;
    for (int index = 1; index < std::ssize(members); ++index) awaited_.insert(awaited_.end(), index);
  } else {
    awaited_ = {0};
    mesh_.send(members[0], {kContribution, claim_for(members[0], mine)});
  }
  for (auto entry = early_.begin(); entry != early_.end();) {
    entry = meet(entry->first, entry->second, true) ? early_.erase(entry) : std::next(entry);
  }
  await(lock);
  if (collects) publish();

  const std::string result = std::move(result_);
  if (result.empty())
    throw Error(Status::not_supported, "the PEs exchange more than 64 MiB in " + call_ + ".");
  std::vector<std::string> parts(members.size());
  if (result.size() <= sizeof(uint32_t) * members.size()) return parts;
  Reader reader(result);
  for (std::string& part : parts) part = reader.text();
  return parts;
}

std::vector<Descriptor> Agreements::share_descriptor(Members members, std::string_view call, int fd) {
  const std::vector<std::string> offers = allgather(members, call, fd >= 0 ? "+" : "");
  std::unique_lock lock(mutex_);
  phase_ = Phase::descriptors;
  std::vector<int> senders;
  for (int index = 0; index < std::ssize(members); ++index) {
    const int pe = members[index];
    if (pe == mesh_.rank() || mesh_.peer(pe).descriptor_group != mesh_.peer(mesh_.rank()).descriptor_group)
      continue;
    if (fd >= 0) mesh_.send(pe, {kDescriptor, "", Descriptor(::fcntl(fd, F_DUPFD_CLOEXEC, 0))});
    if (offers[index].empty()) continue;
    senders.push_back(index);
    if (passed_[pe].empty()) awaited_.insert(index);
  }
  await(lock);

  std::vector<Descriptor> received(members.size());
  for (const int index : senders) {
    received[index] = std::move(passed_[members[index]].front());
    passed_[members[index]].pop_front();
  }
  for (const int index : senders) {
    if (received[index]) continue;
    throw Error(Status::out_of_memory, "the descriptor of PE " + std::to_string(members[index]) +
                                           " did not arrive. Raise the limit on open files (ulimit -n).");
  }
  return received;
}

void Agreements::receive(Delivery delivery) {
  auto& [pe, frame] = delivery;
  const std::lock_guard lock(mutex_);
  if (frame.tag == kDescriptor) {
    passed_[pe].push_back(std::move(frame.descriptor));
    if (phase_ == Phase::descriptors) arrived(index_of_[pe]);
  } else if (frame.tag == kResult || frame.tag == kRelayedResult) {
    if (phase_ != Phase::parts || !awaited_.contains(0)) {
      throw Error(Status::internal, "a result came that no call awaits.");
    }
    result_ = std::move(frame.payload);
    if (frame.tag == kRelayedResult) relay();
    arrived(0);
  } else {
    Reader reader(frame.payload);
    Claim claim{reader.value<uint32_t>(), reader.value<uint64_t>(), std::string(reader.text()),
                std::string(reader.text()), std::string(reader.text())};
    const bool contributes = frame.tag == kContribution;
    if (!meet(pe, claim, contributes) && contributes) early_.insert_or_assign(pe, std::move(claim));
  }
}

void Agreements::remind() {
  const std::lock_guard lock(mutex_);
  if (phase_ != Phase::parts || members_[0] != mesh_.rank() || Clock::now() - reminded_ < kReminderPeriod)
    return;
  reminded_ = Clock::now();
  for (const int index : awaited_) mesh_.send(members_[index], {kReminder, claim_for(members_[index], "")});
}

std::optional<Waiting> Agreements::waiting() const {
  const std::lock_guard lock(mutex_);
  if (awaited_.empty()) return std::nullopt;
  Waiting waiting{
      call_, members_, {}, std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - entered_)};
  for (const int index : awaited_) waiting.awaited.push_back(members_[index]);
  return waiting;
}

std::string Agreements::last_call() const {
  const std::lock_guard lock(mutex_);
  return call_;
}

}  // namespace heddle::bootstrap
