#include "ir/origins.h"

#include <algorithm>
#include <iterator>

namespace cutaway {

void merge_into(Origins& target, const Origins& more) {
  Origins both;
  std::ranges::set_union(target, more, std::back_inserter(both));
  target = std::move(both);
}

int Provenance::add(SourceNode node) {
  nodes_->push_back(std::move(node));
  return static_cast<int>(nodes_->size()) - 1;
}

Provenance Provenance::continued() const {
  Provenance next;
  next.nodes_ = nodes_;
  next.generated_symbols = generated_symbols;
  next.keep_precision = keep_precision;
  next.rewrites_left = rewrites_left;
  next.last_rewrite = last_rewrite;
  return next;
}

void Provenance::record_fate(const Origins& origins, const std::string& fate) {
  for (const int origin : origins) fates[origin] = fate;
}

std::vector<std::string> Provenance::names(const Origins& origins) const {
  std::vector<std::string> result;
  result.reserve(origins.size());
  for (const int origin : origins) result.push_back(nodes()[origin].name);
  return result;
}

}  // namespace cutaway
