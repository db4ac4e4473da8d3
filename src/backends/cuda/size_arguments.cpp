#include "backends/cuda/size_arguments.h"

#include <charconv>

#include "base/diagnostic.h"

namespace cutaway::cuda {
namespace {

constexpr std::string_view kPending = "buffers.sizes[=";
constexpr std::string_view kLastMember = "  int backwards;\n";
constexpr size_t kMostSizes = 160;  // They share 4 KiB with the addresses. Further ones stay in the text.

}  // namespace

std::string size_argument(std::string_view type, int64_t value) {
  return formatted("(({}){}{}])", type, kPending, value);
}

// Equal values get separate places, since a text must not depend on two sizes that happen to agree.
KernelSource with_sizes_as_arguments(KernelSource source) {
  if (source.text.find(kPending) == std::string::npos) return source;
  std::string text;
  std::string_view rest = source.text;
  for (size_t at = 0; (at = rest.find(kPending)) != std::string_view::npos;) {
    text += rest.substr(0, at);
    rest.remove_prefix(at + kPending.size());
    int64_t value = 0;
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), value).ptr - rest.data() + 1);
    if (source.sizes.size() == kMostSizes) {
      text += formatted("{}ull", static_cast<uint64_t>(value));
    } else {
      text += formatted("buffers.sizes[{}]", source.sizes.size());
      source.sizes.push_back(value);
    }
  }
  text += rest;
  const size_t member = text.find(kLastMember);
  ensure(member != std::string::npos, "`{}` does not define its Buffers", source.entry);
  text.insert(member + kLastMember.size(), formatted("  long long sizes[{}];\n", source.sizes.size()));
  source.text = std::move(text);
  return source;
}

}  // namespace cutaway::cuda
