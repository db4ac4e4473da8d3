#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Protobuf copies every byte that it parses. To leave the weights where they lie, they are cut out beforehand.
namespace cutaway {

// In a skeleton, a tensor whose elements were cut out has one `external_data` entry with this key.
// Its value is "OFFSET LENGTH": where they are in the model's own file, in the form of `raw_data`.
constexpr std::string_view kInPlaceKey = "cutaway.in_place";

struct Skeleton {
  enum class State : uint8_t { whole, cut_short, malformed };
  State state = State::whole;
  std::string message;       // A serialised ModelProto, if the state is `whole`.
  size_t missing_bytes = 0;  // If it is `cut_short`, at least so many.
};

Skeleton skeleton_of(std::string_view file);

constexpr int kDeepestSubgraph = 30;  // Protobuf reads messages 100 deep, and each subgraph takes three.
bool has_deeper_subgraphs(std::string_view file);

}  // namespace cutaway
