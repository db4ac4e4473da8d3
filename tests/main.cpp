// The entry of every test program.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace {

// The build lists in test.env where the sources, NVRTC and the ONNX cases are. Compiling those paths in would tie
// the compiler cache to one checkout. A variable that is already set wins.
void load_test_environment() {
  std::ifstream file(std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "test.env");
  for (std::string name, value; std::getline(file, name, '=') && std::getline(file, value);) {
    setenv(name.c_str(), value.c_str(), /*replace=*/0);
  }
}

}  // namespace

int main(int argc, char** argv) {
  load_test_environment();
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
