// The calls on streams. The Python side has checked the arrays' types and lengths.
#include <nanobind/stl/unique_ptr.h>

#include <heddle/host.hpp>

#include "python/native/bind.hpp"
#include "python/native/gate.hpp"
#include "python/native/operands.hpp"

namespace heddle::python {
namespace {

namespace calls = host::calls;
using abi::Kind;
using abi::Operator;
using Pending = std::unique_ptr<PendingCall>;

/// What a launch needs of its call.
struct Launch {
  const char* name;
  cudaStream_t stream;
  const PendingCall* pending;

  template <class T = void>
  T* address(const Array* array) const {
    if (array == nullptr || array->size == 0) return nullptr;  // an empty one may point anywhere
    return static_cast<T*>(
        static_cast<void*>(pending != nullptr ? pending->on_gpu(array->data) : array->data));
  }
};

template <class Enqueue>
Pending launch(const char* name, uintptr_t stream_handle, std::initializer_list<Operand> operands,
               Enqueue enqueue) {
  auto* const stream = reinterpret_cast<cudaStream_t>(stream_handle);
  name = keep_name(name);
  Pending pending = pending_call_for(name, operands, stream);
  const Entry entry;
  if (pending) pending->copy_in();
  enqueue(Launch{name, stream, pending.get()});
  if (pending) pending->mark_launched();
  return pending;
}

/// Where a collective runs.
struct Place {
  int team;
  uintptr_t stream;
  int channel;
  int max_blocks;

  [[nodiscard]] host::OnStream on(const Launch& launch) const { return {launch.stream, channel, max_blocks}; }
};

calls::Collective collective_of(Kind kind, const Place& place, const Launch& launch, const Array* out,
                                const Array* x, size_t count) {
  calls::Collective call{kind, place.team, launch.address(out), launch.address(x), count};
  if (x != nullptr) call.type = x->type;
  if (x != nullptr) call.element_bytes = x->itemsize;
  return call;
}

Pending collective(const char* name, Kind kind, const Place& place, const Array* out, const Array* x,
                   size_t count, Operator op, double factor, int root) {
  return launch(name, place.stream, {{"the result", out, Use::written}, {"x", x, Use::read}},
                [&](const Launch& l) {
                  calls::Collective call = collective_of(kind, place, l, out, x, count);
                  call.reduction = {op, factor};
                  call.root = root;
                  // Except in a product, the two parts of a complex number go their own ways.
                  if (abi::is_complex(call.type) && op != Operator::none && op != Operator::prod) {
                    call.type = call.type == abi::Type::complex_f32 ? abi::Type::f32 : abi::Type::f64;
                    call.element_bytes /= 2;
                    call.count *= 2;
                  }
                  calls::collective(l.name, call, place.on(l));
                });
}

Pending all_to_all_strided(const Place& place, const Array* out, const Array* x, ptrdiff_t out_stride,
                           ptrdiff_t x_stride, size_t count) {
  const auto operands = {Operand{"out", out, Use::written}, {"x", x, Use::read}};
  return launch("heddle.all_to_all_strided", place.stream, operands, [&](const Launch& l) {
    calls::Collective call = collective_of(Kind::alltoalls, place, l, out, x, count);
    call.dst_stride = out_stride;
    call.src_stride = x_stride;
    calls::collective(l.name, call, place.on(l));
  });
}

Pending all_to_all_v(const Place& place, const Array& out, const Array& x, const Array& send_counts,
                     const Array* send_offsets, const Array* received_counts, const Array* received_offsets) {
  const auto operands = {Operand{"out", &out, Use::written},
                         {"x", &x, Use::read},
                         {"send_counts", &send_counts, Use::read},
                         {"send_offsets", send_offsets, Use::read},
                         {"received_counts", received_counts, Use::written},
                         {"received_offsets", received_offsets, Use::written}};
  return launch("heddle.all_to_all_v", place.stream, operands, [&](const Launch& l) {
    calls::Collective call = collective_of(Kind::alltoallv, place, l, &out, &x, out.size);
    call.splits = {l.address(&send_counts), l.address(send_offsets), l.address(received_counts),
                   l.address(received_offsets)};
    call.split_bytes = send_counts.itemsize;
    calls::collective(l.name, call, place.on(l));
  });
}

Pending exchange(const char* name, const Place& place, const Array* sent, int to, const Array* received,
                 int from) {
  const auto operands = {Operand{"x", sent, Use::read}, {"out", received, Use::written}};
  return launch(name, place.stream, operands, [&](const Launch& l) {
    const auto message = [&](const Array* array, int rank) {
      return array != nullptr ? calls::Message{l.address(array), array->size, array->itemsize, rank}
                              : calls::Message{};
    };
    const calls::Message out = message(sent, to);
    const calls::Message in = message(received, from);
    calls::exchange(l.name, place.team, sent != nullptr ? &out : nullptr, received != nullptr ? &in : nullptr,
                    l.stream);
  });
}

Pending copy(const char* name, Kind kind, const Place& place, const Array* dst, const Array* src, int rank,
             const Array* signal, uint64_t value, bool adds) {
  const auto operands = {
      Operand{"out", dst, Use::written}, {"x", src, Use::read}, {"signal", signal, Use::written}};
  return launch(name, place.stream, operands, [&](const Launch& l) {
    calls::copy(l.name, place.team,
                {kind,
                 l.address(dst),
                 l.address(src),
                 src != nullptr ? src->bytes() : 0,
                 1,
                 rank,
                 {l.address<uint64_t>(signal), value, adds}},
                l.stream);
  });
}

Pending wait_signal(const Place& place, const Array& signal, uint64_t value) {
  return launch("heddle.wait_signal", place.stream, {{"signal", &signal, Use::read}}, [&](const Launch& l) {
    calls::wait_at_least(l.name, l.address<uint64_t>(&signal), value, l.stream);
  });
}

Pending quiet(const Place& place) {
  return launch("heddle.quiet", place.stream, {}, [](const Launch& l) { calls::quiet(l.name, l.stream); });
}

Pending all_reduce_norm(const Place& place, const Array& x, const Array* residual, const Array& weight,
                        const Array* out, int tokens, float epsilon, const Array* quantized,
                        const Array* scales) {
  const auto operands = {
      Operand{"x", &x, Use::read}, {"residual", residual, Use::written},   {"weight", &weight, Use::read},
      {"out", out, Use::written},  {"quantized", quantized, Use::written}, {"scales", scales, Use::written}};
  return launch("heddle.all_reduce_norm", place.stream, operands, [&](const Launch& l) {
    const NormRows<uint16_t> rows{l.address<uint16_t>(&x),
                                  l.address<uint16_t>(residual),
                                  l.address<uint16_t>(&weight),
                                  l.address<uint16_t>(out),
                                  tokens,
                                  static_cast<int>(std::min<size_t>(weight.size, INT32_MAX)),
                                  epsilon,
                                  l.address<__nv_fp8_e4m3>(quantized),
                                  l.address<float>(scales)};
    calls::all_reduce_norm(l.name, place.team, x.type, rows, place.on(l));
  });
}

/// The exchange goes only by `release`, which is collective.
struct Exchange {
  host::ExpertExchange* made;
};

/// It sends if there are `tokens`, and receives if there are `rows`.
Pending dispatch(const char* name, const Exchange& exchange, const Place& place, const Array* tokens,
                 const Array* experts, int count, const Array* rows, const Array* scales, const Array* counts,
                 const Array* offsets) {
  const auto operands = {Operand{"tokens", tokens, Use::read}, {"experts", experts, Use::read},
                         {"rows", rows, Use::written},         {"scales", scales, Use::written},
                         {"counts", counts, Use::written},     {"offsets", offsets, Use::written}};
  return launch(name, place.stream, operands, [&](const Launch& l) {
    const calls::ExpertStep step{
        Kind::dispatch,
        tokens != nullptr,
        rows != nullptr,
        {l.address<__nv_bfloat16>(tokens), l.address<int>(experts), count},
        {l.address(rows), l.address<float>(scales), l.address<int>(counts), l.address<int>(offsets)}};
    calls::experts(l.name, exchange.made->view(), step, l.stream);
  });
}

/// It sends if there are `results`, and receives if there is `out`.
Pending combine(const char* name, const Exchange& exchange, const Place& place, const Array* results,
                const Array* out, const Array* weights) {
  const auto operands = {
      Operand{"results", results, Use::read}, {"out", out, Use::written}, {"weights", weights, Use::read}};
  return launch(name, place.stream, operands, [&](const Launch& l) {
    const calls::ExpertStep step{Kind::combine,
                                 results != nullptr,
                                 out != nullptr,
                                 {},
                                 {},
                                 l.address<__nv_bfloat16>(results),
                                 l.address<__nv_bfloat16>(out),
                                 l.address<float>(weights)};
    calls::experts(l.name, exchange.made->view(), step, l.stream);
  });
}

void bind_exchange(nb::module_& module) {
  nb::class_<Exchange>(module, "Exchange")
      .def_prop_ro(
          "results",
          [](const Exchange& exchange) { return reinterpret_cast<uintptr_t>(exchange.made->results()); })
      .def("release", [](Exchange& exchange) {
        interruptibly([made = std::exchange(exchange.made, nullptr)] { delete made; });
      });
  module.def("make_exchange",
             [](int team, int hidden, int top_k, int experts, int max_tokens, int capacity, bool fp8) {
               return interruptibly([=] {
                 return Exchange{new host::ExpertExchange(
                     host::Team::borrow(team), {hidden, top_k, experts, max_tokens, capacity, fp8})};
               });
             });
}

/// Binds a function whose pointers to arrays take None.
template <class... Arguments>
void define(nb::module_& module, const char* name, Pending (*function)(Arguments...)) {
  module.def(name, function, (static_cast<void>(sizeof(Arguments)), nb::arg().none())...);
}

}  // namespace

void bind_calls(nb::module_& module) {
  nb::enum_<Kind>(module, "Kind")
      .value("sync", Kind::sync)
      .value("barrier", Kind::barrier)
      .value("broadcast", Kind::broadcast)
      .value("all_gather", Kind::fcollect)
      .value("all_to_all", Kind::alltoall)
      .value("all_reduce", Kind::reduce)
      .value("reduce", Kind::reduce_to_root)
      .value("reduce_scatter", Kind::reducescatter)
      .value("put", Kind::put)
      .value("get", Kind::get)
      .value("put_signal", Kind::put_signal);
  nb::enum_<Operator>(module, "Operator")
      .value("none", Operator::none)
      .value("sum", Operator::sum)
      .value("prod", Operator::prod)
      .value("min", Operator::min)
      .value("max", Operator::max)
      .value("bit_and", Operator::bit_and)
      .value("bit_or", Operator::bit_or)
      .value("bit_xor", Operator::bit_xor)
      .value("average", Operator::average)
      .value("premultiplied_sum", Operator::premultiplied_sum);
  nb::class_<Place>(module, "Place").def(nb::init<int, uintptr_t, int, int>());
  nb::class_<PendingCall>(module, "PendingCall")
      .def("is_done", &PendingCall::is_done)
      .def("wait", &PendingCall::wait);
  module.attr("CHANNELS") = host::OnStream::kChannels;
  module.def("make_stream", [] {
    const Entry entry;
    return reinterpret_cast<uintptr_t>(make_stream());
  });
  bind_exchange(module);

  define(module, "collective", collective);
  define(module, "all_to_all_strided", all_to_all_strided);
  define(module, "all_to_all_v", all_to_all_v);
  define(module, "exchange", exchange);
  define(module, "copy", copy);
  define(module, "wait_signal", wait_signal);
  define(module, "quiet", quiet);
  define(module, "all_reduce_norm", all_reduce_norm);
  define(module, "dispatch", dispatch);
  define(module, "combine", combine);
}

}  // namespace heddle::python
