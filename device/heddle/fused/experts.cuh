// Dispatch and combine for a mixture of experts. A *choice* is one of a token's `top_k` experts.
//
// A member publishes and signals, and the others fetch what is theirs straight to where it belongs. So no
// counts are exchanged first, and nobody writes into a buffer that may be too small.
//   dispatch  The sender writes each token once, to its outbox, and lists for each expert the choices that
//             name it. The receiver packs by those lists, and tells the sender each choice's row.
//   combine   The results lie in symmetric memory, and the token's member fetches and weighs them.
// Nothing is fetched over the network. A token is put to one *gateway* in each other domain that wants it,
// whose neighbours fetch it there, and results are put back.
//
// Every receive waits for all members, and each sends only after its own last receive. So two outboxes, lists
// and signals, taken in turn, need no further flow control.
#pragma once

#include <heddle/channel/grid_meeting.cuh>
#include <heddle/fused/expert_tokens.cuh>
#include <heddle/rma/rma.cuh>

namespace heddle {

/// An exchange while a kernel uses it. All threads of a grid open it, once in the kernel, and make every
/// call. The blocks are made of whole warps, and resident together unless the kernel makes only one send or
/// receive. Members may differ in their grids.
///
/// The calls go round in the order below, in one kernel or several; a combine may be left out. A send waits
/// for no member. The grid must have synchronised since a send's input was written. After a receive it must
/// do so before the output is read, and before the next send.
///
/// `kOnStream` is for the library's own kernels.
template <class RouteSet = FileRoutes, bool kOnStream = false>
class Experts {
  using Phase = abi::ExpertPhase;

 public:
  HEDDLE_DEVICE Experts(Grid grid, const ExpertView& view, RouteSet routes = {})
      : grid_(grid), view_(view), routes_(routes) {
    detail::require_whole_warps(call(abi::Kind::dispatch), view.team);
    progress_ = view.state->progress;
    pe_of_lane_ = instr::load_if(static_cast<int>(Warp::rank()) < view.members, &view.links[Warp::rank()].pe);
    Block::sync();
    if (Block::rank() != Block::size() - 1) return;
    instr::fence_device();  // this block has the progress before the last to open replaces it
    opened_last_ = instr::add_on_device(&view.state->blocks_opened, 1U) == grid.blocks() - 1;
  }
  HEDDLE_DEVICE ~Experts() {
    if (!opened_last_) return;
    instr::fence_acquire();  // pairs with the fence of each block that opened
    instr::store_relaxed(&view_.state->blocks_opened, 0U);
    view_.state->progress = progress_;
  }
  Experts(const Experts&) = delete;
  Experts& operator=(const Experts&) = delete;

  /// Costs a copy of the tokens and a system fence. They may be overwritten once the grid has synchronised.
  HEDDLE_DEVICE void send_tokens(const RoutedTokens& tokens) {
    constexpr abi::Kind kKind = abi::Kind::dispatch;
    enter(kKind, progress_.phase == Phase::idle || progress_.phase == Phase::dispatched, Phase::dispatching);
    if (kChecks && HEDDLE_UNLIKELY(tokens.count < 0 || tokens.count > shape().max_tokens))
      refuse(abi::Fault::invalid_tokens, kKind, tokens.count, shape().max_tokens);
    if (tokens.count != 0) require_rows(kKind, tokens.rows, tokens.experts != nullptr);
    ++progress_.sends;
    ++progress_.dispatches;
    progress_.tokens = tokens.count;

    // Across domains a warp takes a whole token, so that one put carries it.
    const uint32_t pieces = detail::pieces_in(token_bytes());
    const uint32_t turns = spans_domains() ? 1 : pieces;
    const auto experts = static_cast<uint32_t>(all_experts());
    HEDDLE_NO_UNROLL
    for (const uint32_t work : detail::share_of_warp(grid_, experts + tokens.count * turns)) {
      if (work < experts) {
        list_choices(tokens, static_cast<int>(work));
      } else {
        const uint32_t first = (work - experts) % turns;
        publish(tokens, (work - experts) / turns, first, spans_domains() ? pieces : first + 1);
      }
    }
    if (is_last_block()) signal_members(kKind);
  }

  /// Gives the number of rows. More than the capacity ends the job before anything is written.
  HEDDLE_DEVICE int receive_tokens(const ExpertInput& input) {
    constexpr abi::Kind kKind = abi::Kind::dispatch;
    enter(kKind, progress_.phase == Phase::dispatching, Phase::dispatched);
    require_rows(kKind, input.rows, input.counts != nullptr && (!shape().fp8 || input.scales != nullptr));
    await_members(kKind);

    __shared__ int starts[ExpertShape::kMostExperts + 1];  // of each list, in the packed rows
    const int lists = all_experts();
    for (const uint32_t list : share_of(Block{}, lists)) starts[list] = instr::load(list_at(list));
    Block::sync();
    if (Block::rank() < kWarpSize) detail::sum_prefixes(starts, lists);
    Block::sync();
    progress_.rows = starts[lists];
    if (HEDDLE_UNLIKELY(progress_.rows > shape().capacity))
      refuse(abi::Fault::over_capacity, kKind, progress_.rows, shape().capacity);
    for (const uint32_t expert : share_of(grid_, shape().experts_per_member + 1)) {
      const int* const start = starts + expert * view_.members;
      if (static_cast<int>(expert) < shape().experts_per_member)
        input.counts[expert] = start[view_.members] - *start;
      if (input.offsets != nullptr) input.offsets[expert] = *start;
    }

    const uint32_t pieces = detail::pieces_in(payload_bytes());
    HEDDLE_NO_UNROLL
    for (const uint32_t work : detail::share_of_warp(grid_, progress_.rows * pieces)) {
      const auto row = static_cast<int>(work / pieces);
      const int list = detail::last_start_within(starts, lists, row);
      fetch(input, row, work % pieces, list % view_.members,
            instr::load(list_at(list) + 1 + (row - starts[list])));
    }
    return progress_.rows;
  }

  /// `results` has a bf16 row for each that was received. It costs a system fence, and a copy unless it is
  /// `view.results`, which must then stay as it is until the next `receive_tokens`.
  HEDDLE_DEVICE void send_results(const __nv_bfloat16* results) {
    constexpr abi::Kind kKind = abi::Kind::combine;
    enter(kKind, progress_.phase == Phase::dispatched, Phase::combining);
    if (progress_.rows != 0) require_rows(kKind, results, true);
    ++progress_.sends;
    const bool copies = results != view_.results;
    // With nothing to move, no block need wait for the others. Each signals, so any that runs will do.
    if (!copies && !spans_domains()) return signal_members(kKind);
    const uint32_t pieces = copies ? detail::pieces_in(token_bytes()) : 1;
    HEDDLE_NO_UNROLL
    for (const uint32_t work : detail::share_of_warp(grid_, progress_.rows * pieces)) {
      const uint32_t row = work / pieces;
      const abi::ExpertLink* const sender = spans_domains() ? view_.links + view_.origins[2 * row] : nullptr;
      if (sender == nullptr || sender->gateway < 0) {
        if (copies)
          detail::copy_piece(row_of(view_.results, row), row_of(results, row), token_bytes(), work % pieces);
      } else if constexpr (RouteSet::kNetwork) {
        if (work % pieces != 0) continue;
        put(Warp{}, row_of(view_.returned, view_.origins[2 * row + 1]), row_of(results, row), shape().hidden,
            sender->pe, routes_);
      }
    }
    if (is_last_block()) signal_members(kKind);
  }

  /// Row t of `out` becomes the sum over k of `weights[t * top_k + k]` times the result of that choice. It is
  /// taken in fp32 by fused multiply-adds in the order of k, and rounded once. A token with no choice left
  /// gets zeros.
  HEDDLE_DEVICE void receive_results(__nv_bfloat16* out, const float* weights) {
    constexpr abi::Kind kKind = abi::Kind::combine;
    enter(kKind, progress_.phase == Phase::combining, Phase::idle);
    if (progress_.tokens != 0) require_rows(kKind, out, weights != nullptr);
    const uint32_t runs = (shape().hidden + detail::kRun - 1) / detail::kRun;
    const detail::Turns turns = detail::share_of_warp(grid_, progress_.tokens * runs);
    // The first is looked up while the members' signals travel.
    Choice choice = turns != detail::Turns::end() ? choice_of_lane(*turns / runs, weights) : Choice{};
    await_members(kKind);

    HEDDLE_NO_UNROLL
    for (const uint32_t work : turns) {
      if (work != *turns) choice = choice_of_lane(work / runs, weights);
      const int place = instr::load_if(choice.place != nullptr, choice.place);
      detail::weigh_run(row_of(out, work / runs), row_of(choice.rows, place), choice.weight, shape().top_k,
                        shape().hidden, work % runs);
    }
  }

  /// Both halves at once.
  HEDDLE_DEVICE int dispatch(const RoutedTokens& tokens, const ExpertInput& input) {
    send_tokens(tokens);
    return receive_tokens(input);
  }
  HEDDLE_DEVICE void combine(__nv_bfloat16* out, const __nv_bfloat16* results, const float* weights) {
    send_results(results);
    receive_results(out, weights);
  }

 private:
  /// Where the result of a choice lies.
  struct Choice {
    const __nv_bfloat16* rows = nullptr;  ///< null if it was dropped
    const int* place = nullptr;           ///< which of those, or null for the first
    float weight = 0;
  };

  HEDDLE_DEVICE const ExpertShape& shape() const { return view_.shape; }
  HEDDLE_DEVICE bool spans_domains() const { return RouteSet::kNetwork && view_.spans_domains; }
  HEDDLE_DEVICE int all_experts() const { return shape().experts_per_member * view_.members; }
  HEDDLE_DEVICE uint32_t token_bytes() const { return shape().hidden * uint32_t{sizeof(__nv_bfloat16)}; }
  HEDDLE_DEVICE uint32_t payload_bytes() const { return shape().fp8 ? shape().hidden : token_bytes(); }
  template <class T>
  HEDDLE_DEVICE T* row_of(T* rows, uint32_t row) const {
    return rows + size_t{row} * shape().hidden;
  }
  /// Of a token of this dispatch, from the start of an outbox or a mirror.
  HEDDLE_DEVICE size_t offset_of_token(uint32_t token) const {
    return (size_t{progress_.dispatches % 2} * shape().max_tokens + token) * view_.row_bytes;
  }
  HEDDLE_DEVICE int* list_at(uint32_t list) const {
    return view_.lists + (size_t{progress_.dispatches % 2} * all_experts() + list) * (shape().max_tokens + 1);
  }

  HEDDLE_DEVICE static abi::Call call(abi::Kind kind, int pe = 0) {
    return detail::call_of(kind, abi::Scope::grid, pe);
  }
  [[noreturn]] HEDDLE_DEVICE void refuse(abi::Fault fault, abi::Kind kind, int64_t value, uint64_t count = 0,
                                         int pe = 0) const {
    abi::Call refused = call(kind, pe);
    refused.count = count;
    refused.dst = static_cast<uint64_t>(value);
    detail::fail(fault, refused, view_.team,
                 fault == abi::Fault::misaligned ? sizeof(detail::Eight) : refused.dst);
  }
  HEDDLE_DEVICE void require_rows(abi::Kind kind, const void* rows, bool has_the_rest) const {
    const uint64_t address = detail::number_of(rows);
    if (!kChecks || !HEDDLE_UNLIKELY(address == 0 || !has_the_rest || address % sizeof(detail::Eight) != 0))
      return;
    refuse(address % sizeof(detail::Eight) != 0 ? abi::Fault::misaligned : abi::Fault::missing_buffer, kind,
           static_cast<int64_t>(address));
  }
  HEDDLE_DEVICE void enter(abi::Kind kind, bool is_due, Phase next) {
    if (kChecks && HEDDLE_UNLIKELY(!is_due))
      refuse(abi::Fault::out_of_turn, kind, static_cast<int64_t>(progress_.phase));
    progress_.phase = next;
  }

  /// One word of the exchange's own memory on a member. It needs no check, whose load would add its latency.
  template <class Word>
  HEDDLE_DEVICE void store_on(int pe, Word* word, Word value) const {
    // Also without the network route, whose lack the call then names.
    if (view_.spans_domains) return put_value(word, value, pe, routes_);
    instr::store_relaxed(detail::on_pe(word, pe), value);
  }

  /// By a warp, in the order of the choices. That of expert 0 also checks them, and keeps them for the
  /// combine.
  HEDDLE_DEVICE void list_choices(const RoutedTokens& tokens, int expert) const {
    constexpr uint32_t kAtOnce = 16;
    const uint32_t choices = tokens.count * shape().top_k;
    const int pe = view_.links[expert / shape().experts_per_member].pe;
    int* const list = list_at(expert % shape().experts_per_member * view_.members + view_.rank);
    int listed = 0;
    HEDDLE_NO_UNROLL
    for (uint32_t first = 0; first < choices; first += kAtOnce * kWarpSize) {
      const auto choice_at = [&](uint32_t i) { return first + i * kWarpSize + Warp::rank(); };
      int named[kAtOnce];
      HEDDLE_UNROLL
      for (uint32_t i = 0; i < kAtOnce; ++i)
        named[i] = choice_at(i) < choices ? instr::load(tokens.experts + choice_at(i)) : -1;
      uint32_t matches = 0;
      uint32_t wrong = 0;
      HEDDLE_UNROLL
      for (uint32_t i = 0; i < kAtOnce; ++i) {
        matches |= (named[i] == expert ? 1U : 0U) << i;
        wrong = named[i] >= all_experts() ? choice_at(i) + 1 : wrong;
        if (expert == 0 && choice_at(i) < choices) instr::store(view_.chosen + choice_at(i), named[i]);
      }
      if (HEDDLE_UNLIKELY(expert == 0 && wrong != 0)) {
        refuse(abi::Fault::invalid_expert, abi::Kind::dispatch, tokens.experts[wrong - 1], all_experts(),
               static_cast<int>(wrong - 1) / shape().top_k);
      }
      HEDDLE_NO_UNROLL
      for (uint32_t i = 0; i < kAtOnce && first + i * kWarpSize < choices; ++i) {
        const uint32_t lanes = instr::lanes_where((matches >> i & 1) != 0);
        const int slot = listed + __popc(lanes & ((1U << Warp::rank()) - 1));
        listed += __popc(lanes);
        if (HEDDLE_UNLIKELY(listed > shape().max_tokens))
          refuse(abi::Fault::repeated_expert, abi::Kind::dispatch, expert);
        if ((matches >> i & 1) != 0) store_on(pe, list + 1 + slot, static_cast<int>(choice_at(i)));
      }
    }
    if (Warp::rank() == 0) store_on(pe, list, listed);
  }

  /// Some pieces of a token, by a warp.
  HEDDLE_DEVICE void publish(const RoutedTokens& tokens, uint32_t token, uint32_t first, uint32_t end) const {
    char* const row = view_.outbox + offset_of_token(token);
    HEDDLE_NO_UNROLL
    for (uint32_t piece = first; piece < end; ++piece) {
      if (shape().fp8) detail::quantize_piece(row, row_of(tokens.rows, token), shape().hidden, piece);
      if (!shape().fp8) detail::copy_piece(row, row_of(tokens.rows, token), token_bytes(), piece);
    }
    if constexpr (RouteSet::kNetwork) {
      if (!spans_domains()) return;
      const int expert = static_cast<int>(Warp::rank()) < shape().top_k
                             ? tokens.experts[token * shape().top_k + Warp::rank()]
                             : -1;
      const bool exists = expert >= 0 && expert < all_experts();
      const abi::ExpertLink& own = view_.links[exists ? expert / shape().experts_per_member : view_.rank];
      HEDDLE_NO_UNROLL
      for (uint32_t left = instr::lanes_where(own.gateway >= 0); left != 0;) {
        const abi::ExpertLink* const link = instr::from_lane(&own, instr::top_bit(left));
        put(Warp{}, link->mirror + offset_of_token(token), row, view_.row_bytes, link->gateway, routes_);
        left &= ~instr::lanes_where(own.gateway == link->gateway);
      }
    }
  }

  /// One piece of a packed row, by a warp. The first also takes the scales, and tells the row's place.
  HEDDLE_DEVICE void fetch(const ExpertInput& input, int row, uint32_t piece, int sender, int choice) const {
    const abi::ExpertLink& link = view_.links[sender];
    const int pe = link.pe;
    const bool is_mapped = link.gateway < 0;
    const char* const token = link.outbox + offset_of_token(choice / shape().top_k);
    const uint32_t scales = shape().fp8 && piece == 0 ? shape().hidden / ExpertShape::kScaledElements : 0;
    const auto* const scale = reinterpret_cast<const float*>(token + shape().hidden);
    constexpr uint32_t kScalesAhead = 2;  // of each lane, so that they are in flight with the piece
    float ahead[kScalesAhead] = {};
    HEDDLE_UNROLL
    for (uint32_t i = 0; i < kScalesAhead; ++i) {
      if (i * kWarpSize + Warp::rank() < scales) ahead[i] = instr::load(scale + i * kWarpSize + Warp::rank());
    }
    detail::copy_piece(static_cast<char*>(input.rows) + size_t{payload_bytes()} * row, token, payload_bytes(),
                       piece);
    HEDDLE_NO_UNROLL
    for (const uint32_t i : share_of(Warp{}, scales))
      input.scales[size_t{scales} * row + i] =
          i < kWarpSize ? ahead[0] : (i < 2 * kWarpSize ? ahead[1] : instr::load(scale + i));

    if (piece != 0 || Warp::rank() != 0) return;
    if (is_mapped) store_on(pe, view_.places + choice, row);
    if (spans_domains()) view_.origins[2 * row] = sender, view_.origins[2 * row + 1] = choice;
  }

  /// Lane k gets choice k of `token`.
  HEDDLE_DEVICE Choice choice_of_lane(uint32_t token, const float* weights) const {
    if (static_cast<int>(Warp::rank()) >= shape().top_k) return {};
    const uint32_t choice = token * shape().top_k + Warp::rank();
    const int expert = instr::load(view_.chosen + choice);
    const float weight = instr::load(weights + choice);
    if (expert < 0) return {};
    const __nv_bfloat16* const results = view_.links[expert / shape().experts_per_member].results;
    return results != nullptr ? Choice{results, view_.places + choice, weight}
                              : Choice{row_of(view_.returned, choice), nullptr, weight};
  }

  /// A signal counts the sends, and its lowest bit tells a combine from a dispatch.
  HEDDLE_DEVICE uint64_t signal_of(abi::Kind kind) const {
    return progress_.sends * 2 + (kind == abi::Kind::combine ? 1 : 0);
  }
  HEDDLE_DEVICE uint64_t* signals() const { return view_.signals + progress_.sends % 2 * view_.members; }

  /// True in the first warp of the last block to come.
  HEDDLE_DEVICE bool is_last_block() const {
    Block::sync();
    if (Block::rank() >= kWarpSize) return false;
    uint32_t* const sent = &view_.state->blocks_sent;
    bool is_last = false;
    if (Block::rank() == 0) {
      instr::fence_device();  // this block's writes and puts before its arrival
      is_last = instr::add_on_device(sent, 1U) == grid_.blocks() - 1;
      if (is_last) instr::store_relaxed(sent, 0U);
    }
    if (instr::lanes_where(is_last) == 0) return false;
    if (spans_domains() && is_last)
      quiet(routes_);  // a gateway has the tokens before its neighbours hear of them
    Warp::sync();
    return true;
  }

  /// `member` is the caller's lane, plus any number of warps.
  HEDDLE_DEVICE int pe_of(uint32_t member) const {
    return member < kWarpSize ? pe_of_lane_ : view_.links[member].pe;
  }

  /// By a block's first warp.
  HEDDLE_DEVICE void signal_members(abi::Kind kind) const {
    if (Block::rank() >= kWarpSize) return;
    instr::fence_acq_rel();  // every block's writes before the signals
    HEDDLE_NO_UNROLL
    for (const uint32_t member : share_of(Warp{}, view_.members))
      store_on(pe_of(member), signals() + view_.rank, signal_of(kind));
  }

  HEDDLE_DEVICE void await_members(abi::Kind kind) const {
    HEDDLE_NO_UNROLL
    for (const uint32_t member : share_of(Block{}, view_.members)) {
      const int pe = pe_of(member);
      uint64_t seen = 0;
      detail::wait_until(
          [&] { return (seen = instr::load_relaxed(signals() + member)) >= progress_.sends * 2; },
          [&] { return detail::WaitFor<abi::Awaited::experts>{view_.team, pe}; });
      if (HEDDLE_UNLIKELY(seen != signal_of(kind))) refuse(abi::Fault::other_turn, kind, 0, 0, pe);
      instr::fence_acquire();  // pairs with the member's release
    }
    Block::sync();
    // Any sooner, and blocks that wait for this kernel could take the room that a member needs.
    if constexpr (kOnStream) instr::admit_next_kernel();
  }

  Grid grid_;
  const ExpertView& view_;
  RouteSet routes_;
  abi::ExpertProgress progress_;
  int pe_of_lane_;  ///< of the member with this lane's number, loaded while the progress is
  bool opened_last_ = false;
};

}  // namespace heddle
