#include "emulator/compiler/rewrite.hpp"

#include <initializer_list>
#include <map>

namespace heddle::emulator {
namespace {

using Words = std::initializer_list<std::string_view>;

constexpr std::string_view kGlobal = "__heddle_global__";
constexpr std::string_view kShared = "__heddle_shared__";
constexpr std::string_view kClusterDims = "__heddle_cluster_dims__";
constexpr std::string_view kLaunchBounds = "__heddle_launch_bounds__";

class Rewriter {
 public:
  Rewriter(std::string_view source, const TokenList& list) : source_(source), list_(list) {}

  std::string run() {
    for (size_t at = 0; at < list_.tokens.size(); ++at) {
      const std::string_view word = text(at);
      const bool users = !list_.files[list_.tokens[at].file].system;
      if (word == kGlobal) rewrite_kernel(at);
      if (word == kShared) rewrite_shared(at);
      if (word == kLaunchBounds) erase(at, closing(at + 1));
      if (word == kClusterDims) fail(at, "the emulator does not support thread block clusters");
      if (word == "<" && repeats(at, "<") && text(at - 1) != "operator") rewrite_launch(at);
      if (users && word == "while") rewrite_spin_loop(at);
      if (users && (word == "asm" || word == "__asm__" || word == "__asm")) refuse_ptx(at);
    }
    return edited_source();
  }

 private:
  struct Edit {
    std::string before;
    bool erased = false;
    std::string after;
  };

  /// `void k(PARAMETERS) { BODY }` becomes a host stub that launches BODY as a closure over the parameters.
  void rewrite_kernel(size_t marker) {
    erase(marker, marker);
    size_t parameters = 0;
    std::string bounds;
    bool past_parameters = false;
    size_t at = declaration_start(marker);
    for (; at < marker || !is_one_of(at, {"{", ";", ""}); ++at) {
      past_parameters = past_parameters || (parameters != 0 && text(at) == "requires");
      if (text(at) != "(") continue;
      if (text(at - 1) == kLaunchBounds) {
        bounds = one_line(at + 1, closing(at));
      } else if (at > marker && !past_parameters &&
                 !is_one_of(at - 1, {"__attribute__", "noexcept", "decltype"})) {
        parameters = at;
      }
      at = closing(at);
    }
    if (text(at) != "{") return;
    if (parameters == 0) fail(marker, "__global__ must be on a function");

    // Its label is registered even if nothing launches it.
    edits_[marker].after += "__attribute__((used))";
    edits_[at].after +=
        " __heddle_here: static void* const __heddle_label = &&__heddle_here;"
        " static const char* const __heddle_name = __func__;"
        " struct __heddle_stub { static void signature(" +
        one_line(parameters + 1, closing(parameters)) +
        "); }; ::heddle::emulator::launch<&__heddle_label, decltype(__heddle_stub::signature),"
        " ::heddle::emulator::max_threads(" +
        bounds + ")>(__heddle_name, [=]() mutable -> void {";
    const size_t end = closing(at);
    edits_[end].after += "); }";
    for (; at < end; ++at) {
      if (is_one_of(at, {"__func__", "__FUNCTION__"})) replace(at, "__heddle_name");
    }
  }

  /// A block has an OS thread to itself, so its shared memory is thread-local.
  void rewrite_shared(size_t marker) {
    erase(marker, marker);
    const size_t start = declaration_start(marker);
    bool dynamic = false;
    bool declared = false;
    size_t specifiers = start;
    for (size_t at = start; !is_one_of(at, {";", ""}); ++at) {
      if (is_one_of(at, {"{", "("})) {
        at = closing(at);
      } else if (text(at) == "[" && text(at + 1) == "[") {
        at = closing(at);
        if (!declared) specifiers = at + 1;
      } else if (is_one_of(at, {"extern", "static"})) {
        dynamic = dynamic || text(at) == "extern";
        erase(at, at);
      } else if (text(at) == "alignas") {
        // C++ allows it only at the front.
        edits_[start].before.insert(0, one_line(at, closing(at + 1) + 1) + " ");
        erase(at, closing(at + 1));
      } else if (text(at) == "[") {
        if (dynamic && text(at + 1) == "]") bind_to_dynamic_shared(at - 1);
        declared = declared || !dynamic || text(at + 1) == "]";
      }
    }
    if (dynamic && !declared)
      fail(marker, "the emulator needs extern __shared__ to declare an array, as in T name[]");
    edits_[specifiers].before += "static thread_local ";
  }

  void bind_to_dynamic_shared(size_t name) {
    edits_[name].before += "(&";
    edits_[name].after += ")";
    size_t end = name;
    for (; !is_one_of(end, {",", ";", ""}); ++end) {
      if (is_one_of(end, {"(", "["})) end = closing(end);
    }
    edits_[end].before += " = ::heddle::emulator::DynamicShared{}";
  }

  /// `k<<<CONFIGURATION>>>(ARGUMENTS)` becomes `(configure_launch(CONFIGURATION), k(ARGUMENTS))`.
  void rewrite_launch(size_t open) {
    size_t close = open + 3;
    for (; !repeats(close, ">") || text(close + 3) != "("; ++close) {
      if (is_one_of(close, {";", ""})) fail(open, "expected >>> and the kernel's arguments after <<<");
      if (is_one_of(close, {"(", "[", "{"})) close = closing(close);
    }
    edits_[callee_start(open)].before +=
        "(::heddle::emulator::configure_launch(" + one_line(open + 3, close) + "), ";
    erase(open, close + 2);
    edits_[closing(close + 3)].after += ")";
  }

  /// Lets the block's other threads run during `while (CONDITION);`, `while (CONDITION) {}` and do-while
  /// loops.
  void rewrite_spin_loop(size_t keyword) {
    if (text(keyword + 1) != "(" || is_one_of(keyword + 2, {"0", "false", "auto"})) return;
    const size_t close = closing(keyword + 1);
    if (text(close + 1) != ";" && (text(close + 1) != "{" || text(close + 2) != "}")) return;
    edits_[keyword + 1].after += "(";
    edits_[close].before += ") && (__builtin_is_constant_evaluated() || ::heddle::emulator::may_spin())";
  }

  /// Makes inline PTX an error by name, but only if the compiler emits the function around it.
  void refuse_ptx(size_t keyword) {
    const size_t open = keyword + (text(keyword + 1) == "(" ? 1 : 2);
    if (text(open) != "(" || !is_one_of(keyword - 1, {";", "{", "}", ")", "else"})) return;
    const std::string code = one_line(open + 1, closing(open));
    const size_t first = code.find_first_not_of("\" ");
    if (first == std::string::npos) return;
    // Unlike a CPU's, PTX instructions have dotted suffixes.
    const std::string word = code.substr(first, code.find_first_of(" \"", first) - first);
    const size_t dot = word.find('.');
    if ((dot == std::string::npos || dot == 0) && word.front() != '{' && word != ".reg") return;
    edits_[keyword].before += "::heddle::emulator::inline_ptx()";
    erase(keyword, closing(open));
  }

  /// Walks back over an expression such as `ns::kernel<T>`, `table[i]` or `(*pointer)`.
  [[nodiscard]] size_t callee_start(size_t end) const {
    size_t at = end;
    while (true) {
      const bool arrow = text(at - 1) == ">" && text(at - 2) == "-";
      if (text(at - 1) == "." || text(at - 1) == "template") {
        at -= 1;
      } else if (arrow || (text(at - 1) == ":" && text(at - 2) == ":" && adjacent(at - 1))) {
        at -= 2;
      } else if (list_.tokens[at].is_name() && text(at) != "template") {
        return at;
      } else if (is_one_of(at - 1, {")", "]", ">"}) && !is_condition(at - 1)) {
        at = opening(at - 1);
      } else if (at > 0 && list_.tokens[at - 1].is_name() && !is_one_of(at - 1, {"return", "else", "do"})) {
        at -= 1;
      } else {
        return at;
      }
    }
  }

  [[nodiscard]] bool is_condition(size_t close) const {
    return text(close) == ")" && is_one_of(opening(close) - 1, {"if", "constexpr", "for", "while"});
  }

  [[nodiscard]] size_t declaration_start(size_t at) const {
    while (!is_one_of(at - 1, {";", "{", "}", ""}) &&
           (text(at - 1) != ":" || text(at - 2) == ":" || text(at) == ":")) {
      at = text(at - 1) == ")" ? opening(at - 1) : at - 1;
    }
    return at;
  }

  [[nodiscard]] size_t closing(size_t open) const {
    int depth = 0;
    for (size_t at = open; at < list_.tokens.size(); ++at) {
      if (is_one_of(at, {"(", "[", "{"})) ++depth;
      if (is_one_of(at, {")", "]", "}"}) && --depth == 0) return at;
    }
    fail(open, "this bracket is never closed");
  }

  [[nodiscard]] size_t opening(size_t close) const {
    const bool angle = text(close) == ">";
    for (size_t at = close; at-- > 0;) {
      if (angle ? text(at) == "<" : is_one_of(at, {"(", "[", "{"})) return at;
      if (is_one_of(at, {")", "]", "}"}) || (angle && text(at) == ">")) at = opening(at);
    }
    fail(close, "this bracket was never opened");
  }

  /// Empty beyond either end.
  [[nodiscard]] std::string_view text(size_t at) const {
    return at < list_.tokens.size() ? list_.tokens[at].text : std::string_view{};
  }

  [[nodiscard]] bool is_one_of(size_t at, Words words) const {
    for (const std::string_view word : words) {
      if (text(at) == word) return true;
    }
    return false;
  }

  [[nodiscard]] bool repeats(size_t at, std::string_view word) const {
    return text(at) == word && text(at + 1) == word && text(at + 2) == word;
  }

  [[nodiscard]] bool adjacent(size_t at) const { return text(at - 1).end() == text(at).begin(); }

  [[nodiscard]] std::string one_line(size_t begin, size_t end) const {
    std::string line;
    for (size_t at = begin; at < end; ++at) {
      if (at != begin && !adjacent(at)) line += ' ';
      line += text(at);
    }
    return line;
  }

  void erase(size_t first, size_t last) {
    for (size_t at = first; at <= last; ++at) edits_[at].erased = true;
  }

  void replace(size_t at, std::string_view word) {
    erase(at, at);
    edits_[at].before += word;
  }

  [[noreturn]] void fail(size_t at, const std::string& message) const {
    const Token& token = list_.tokens[at < list_.tokens.size() ? at : list_.tokens.size() - 1];
    throw CompileError(list_.files[token.file].path + ":" + std::to_string(token.line) +
                       ": error: " + message);
  }

  [[nodiscard]] std::string edited_source() const {
    std::string result;
    size_t copied = 0;
    for (const auto& [at, edit] : edits_) {
      const std::string_view word = text(at);
      if (word.empty()) break;
      const auto offset = static_cast<size_t>(word.data() - source_.data());
      result.append(source_.substr(copied, offset - copied)).append(edit.before);
      result.append(edit.erased ? std::string_view{} : word).append(edit.after);
      copied = offset + word.size();
    }
    return result.append(source_.substr(copied));
  }

  std::string_view source_;
  const TokenList& list_;
  std::map<size_t, Edit> edits_;
};

}  // namespace

std::string rewrite(std::string_view source, const TokenList& list) { return Rewriter(source, list).run(); }

}  // namespace heddle::emulator
