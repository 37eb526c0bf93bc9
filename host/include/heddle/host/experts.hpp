// Dispatch and combine for a mixture of experts, on streams.
#pragma once

#include <heddle/host/team.hpp>

#pragma GCC visibility push(default)
namespace heddle::host {

/// The memory and the state of one exchange at a time. It serves every layer of one shape; two batches that
/// are under way together need one each.
///
/// Each call is one kernel launch, or two under MPS. It returns at once, can be captured, and does what that
/// of heddle::Experts does. They take effect in the order in which the host made them, on whichever streams.
class ExpertExchange {
 public:
  /// Collective over all PEs, like a Buffer. Each passes its own team, or an empty one, and that outlives the
  /// exchange.
  ExpertExchange(const Team& team, const ExpertShape& shape);
  ExpertExchange(ExpertExchange&& other) noexcept : view_(std::exchange(other.view_, {})) {}
  ExpertExchange& operator=(ExpertExchange other) noexcept {
    std::swap(view_, other.view_);
    return *this;
  }
  /// Collective too. This PE's calls must have finished.
  ~ExpertExchange();

  /// For kernels, which open a heddle::Experts on it.
  [[nodiscard]] const ExpertView& view() const { return view_; }
  /// `capacity` rows. Experts that write theirs here spare the combine a copy.
  [[nodiscard]] __nv_bfloat16* results() const { return view_.results; }

  void dispatch(const RoutedTokens& tokens, const ExpertInput& input, CUstream_st* stream) const {
    calls::experts("heddle::host::ExpertExchange::dispatch", view_,
                   {Kind::dispatch, true, true, tokens, input}, stream);
  }
  void combine(__nv_bfloat16* out, const __nv_bfloat16* results, const float* weights,
               CUstream_st* stream) const {
    calls::experts("heddle::host::ExpertExchange::combine", view_,
                   {Kind::combine, true, true, {}, {}, results, out, weights}, stream);
  }

  // The same in halves. A send waits for no member, so other work can run until the receive.

  void send_tokens(const RoutedTokens& tokens, CUstream_st* stream) const {
    calls::experts("heddle::host::ExpertExchange::send_tokens", view_, {Kind::dispatch, true, false, tokens},
                   stream);
  }
  void receive_tokens(const ExpertInput& input, CUstream_st* stream) const {
    calls::experts("heddle::host::ExpertExchange::receive_tokens", view_,
                   {Kind::dispatch, false, true, {}, input}, stream);
  }
  void send_results(const __nv_bfloat16* results, CUstream_st* stream) const {
    calls::experts("heddle::host::ExpertExchange::send_results", view_,
                   {Kind::combine, true, false, {}, {}, results}, stream);
  }
  void receive_results(__nv_bfloat16* out, const float* weights, CUstream_st* stream) const {
    calls::experts("heddle::host::ExpertExchange::receive_results", view_,
                   {Kind::combine, false, true, {}, {}, nullptr, out, weights}, stream);
  }

 private:
  using Kind = abi::Kind;

  ExpertView view_{};
};

}  // namespace heddle::host
#pragma GCC visibility pop
