#pragma once

#include <cstdint>
#include <iterator>
#include <random>
#include <string>
#include <vector>

namespace cutaway::fuzz {

// The same seed gives the same choices with any standard library.
class Chance {
 public:
  explicit Chance(uint64_t seed) : bits_(seed) {}

  int below(size_t count) { return static_cast<int>(bits_() % count); }
  bool one_in(size_t count) { return below(count) == 0; }
  template <class Range>
  auto& pick(Range& items) {
    return *std::next(std::begin(items), below(std::size(items)));
  }
  int64_t number();  // Mostly small, and otherwise at the edge of some type.

 private:
  std::mt19937_64 bits_;
};

std::string mutated_bytes(std::string input, Chance& chance);
std::string mutated_json(std::string input, Chance& chance);  // What is not JSON is mutated as bytes, here and below.
std::string mutated_model(std::string input, Chance& chance);

// The sample models, and ONNX's node cases. Their small integer inputs become initializers, as exporters write them.
std::vector<std::string> seed_models();
std::vector<std::string> seed_vendor_models();  // ONNX Runtime's and TensorRT's own operators.

}  // namespace cutaway::fuzz
