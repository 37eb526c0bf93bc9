#include "emulator/compiler/tokens.hpp"

#include <cctype>
#include <cstdlib>

namespace heddle::emulator {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_name_part(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

size_t end_of(std::string_view source, std::string_view terminator, size_t from) {
  const size_t found = source.find(terminator, from);
  return found == std::string_view::npos ? source.size() : found + terminator.size();
}

size_t end_of_quoted(std::string_view source, size_t quote) {
  size_t at = quote + 1;
  while (at < source.size() && source[at] != source[quote]) at += source[at] == '\\' ? 2 : 1;
  return at < source.size() ? at + 1 : source.size();
}

size_t end_of_token(std::string_view source, size_t begin) {
  if (source[begin] == '"' || source[begin] == '\'') return end_of_quoted(source, begin);
  if (!is_name_part(source[begin])) return begin + 1;
  const bool number = is_digit(source[begin]);
  size_t end = begin;
  while (end < source.size() && (is_name_part(source[end]) || (number && source[end] == '\''))) ++end;

  const std::string_view word = source.substr(begin, end - begin);
  const bool raw_prefix = word == "R" || word == "u8R" || word == "uR" || word == "UR" || word == "LR";
  if (!raw_prefix || !source.substr(end).starts_with('"')) return end;
  const std::string delimiter(source.substr(end + 1, source.find('(', end) - end - 1));
  return end_of(source, ")" + delimiter + "\"", end);
}

/// Follows `# 12 "path" flags`. A file is a system header if it is entered as one.
void follow_line_marker(std::string_view marker, std::vector<SourceFile>& files, Token& place) {
  const size_t open = marker.find('"');
  if (marker.size() < 3 || !is_digit(marker[2]) || open == std::string_view::npos) return;
  const size_t close = marker.rfind('"');
  const std::string_view path = marker.substr(open + 1, close - open - 1);
  place.line = static_cast<int>(std::strtol(&marker[2], nullptr, 10)) - 1;
  if (files[place.file].path == path) return;
  for (place.file = 0; place.file < files.size(); ++place.file) {
    if (files[place.file].path == path) return;
  }
  files.push_back({std::string(path), marker.find('3', close) != std::string_view::npos});
}

}  // namespace

bool Token::is_name() const {
  return !text.empty() && is_name_part(text.front()) && !is_digit(text.front()) && text.back() != '"';
}

TokenList tokenize(std::string_view source) {
  TokenList list{.tokens = {}, .files = {{"<input>", false}}};
  Token place{.text = {}, .file = 0, .line = 1};
  for (size_t at = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    size_t end = at + 1;
    if (rest.front() == '#') {
      end = end_of(source, "\n", at);
      follow_line_marker(rest.substr(0, end - at), list.files, place);
    } else if (rest.starts_with("//")) {
      end = end_of(source, "\n", at);
    } else if (rest.starts_with("/*")) {
      end = end_of(source, "*/", at + 2);
    } else if (std::isspace(static_cast<unsigned char>(rest.front())) == 0) {
      end = end_of_token(source, at);
      place.text = rest.substr(0, end - at);
      list.tokens.push_back(place);
    }
    for (; at < end; ++at) place.line += source[at] == '\n' ? 1 : 0;
  }
  return list;
}

}  // namespace heddle::emulator
