// Usage: classify MODEL ENGINE
// Builds the example network, saves it, loads it again, and prints its scores for a grey image.
#include <cutaway/cutaway.h>

#include <iostream>
#include <vector>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  try {
    cutaway::BuilderConfig config;
    config.shapes = {{"input", {1, 3, 32, 32}}};
    config.tuning_seconds = 1;
    cutaway::build(cutaway::Network::load(argv[1]), config).save(argv[2]);

    const cutaway::Engine engine = cutaway::load(argv[2]);
    const std::vector<float> image(3 * 32 * 32, 0.5F);
    const cutaway::TensorView input{"input", cutaway::DataType::float32, {1, 3, 32, 32}, image.data()};
    const cutaway::Tensor scores = engine.run({input}).front();
    for (int index = 0; index < scores.shape[1]; ++index) std::cout << static_cast<float*>(scores.data)[index] << '\n';
  } catch (const cutaway::Error& error) {
    std::cerr << error.what() << '\n';
    return static_cast<int>(error.fault());
  }
}
