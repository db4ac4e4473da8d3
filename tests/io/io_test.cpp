// Files that NumPy and Pillow write are tried end to end, in tests/cli.
#include <gmock/gmock.h>

#include <cstdio>

#include "base/codes.h"
#include "io/image.h"
#include "io/labels.h"
#include "io/npy.h"

namespace cutaway {
namespace {

using namespace std::string_literals;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

Bytes npy(const std::string& header, const std::string& data) {
  return Bytes::copy_of("\x93NUMPY\x01\x00"s + static_cast<char>(header.size()) + '\0' + header + data);
}

Tensor written_and_read(const Tensor& tensor) {
  const std::string path = testing::TempDir() + "cutaway-io-" + std::to_string(getpid()) + ".npy";
  write_npy(path, tensor);
  Tensor result = parse_npy(read_file(path), path);
  std::remove(path.c_str());
  return result;
}

TEST(Npy, KeepsTheValuesOfEveryTypeAndRank) {
  for (int index = 0; index <= static_cast<int>(DType::f64); ++index) {
    const auto dtype = static_cast<DType>(index);
    for (const Ints& shape : {Ints{}, Ints{3}, Ints{2, 0}, Ints{2, 1, 3}}) {
      const Tensor tensor = Tensor::filled(dtype, shape, highest(dtype));
      const Tensor result = written_and_read(tensor);
      EXPECT_EQ(result.dtype(), numpy_dtype(dtype));
      EXPECT_EQ(result.shape(), shape);
      EXPECT_EQ(result.to_reals(), tensor.to_reals()) << to_string(tensor);
    }
  }
}

TEST(Npy, ReadsBigEndianColumnMajorArraysFromPython2) {
  const Bytes file = npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }", "\0\1\0\4\0\2\0\5\0\3\1\6"s);
  const Tensor tensor = parse_npy(file, "x.npy");
  EXPECT_THAT(tensor.shape(), ElementsAre(2, 3));
  EXPECT_THAT(tensor.to_ints(), ElementsAre(1, 2, 3, 4, 5, 262));
}

TEST(Npy, RefusesEveryTruncation) {
  const Bytes file = npy("{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }", "\1\0\2\0"s);
  for (size_t size = 0; size < file.size; ++size) {
    EXPECT_THROW(parse_npy(Bytes::copy_of(file.view().substr(0, size)), "x.npy"), Error) << size;
  }
}

TEST(Npy, SaysWhatIsWrongWithAHeader) {
  const std::pair<std::string, std::string> cases[] = {
      {"{'descr': '|O', 'fortran_order': False, 'shape': (), }", "pickled Python objects"},
      {"{'descr': '<U3', 'fortran_order': False, 'shape': (), }", "text"},
      {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (), }", "records"},
      {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,), }", "not a list of sizes"},
      {"{'descr': '<f4', 'fortran_order': False, 'shape': (1, }", "no shape"},
      {"{'descr': '<f4', 'fortran_order': False}", "no `shape`"},
  };
  for (const auto& [header, cause] : cases) {
    EXPECT_THAT([&] { parse_npy(npy(header, "12345678"), "x.npy"); }, ThrowsMessage<Error>(HasSubstr(cause)));
  }
}

// One row of two pixels.
Tensor two_pixels() { return Tensor::from_ints(DType::f32, {1, 2, 4}, {10, 20, 30, 255, 40, 50, 60, 128}); }

TEST(ImageAsInput, FollowsTheInputsLayout) {
  struct Case {
    Ints shape;
    Ints result_shape;
    Ints values;
  };
  const Case cases[] = {
      {{-1, 3, -1, -1}, {1, 3, 1, 2}, {10, 40, 20, 50, 30, 60}},
      {{1, -1, -1, 3}, {1, 1, 2, 3}, {10, 20, 30, 40, 50, 60}},
      {{4, 1, 2}, {4, 1, 2}, {10, 40, 20, 50, 30, 60, 255, 128}},
      {{2, 1, -1, -1}, {2, 1, 1, 2}, {18, 48, 18, 48}},
      {{-1, -1, -1}, {1, 1, 2}, {18, 48}},
      {{-1, -1}, {1, 2}, {18, 48}},
      {{1, 3, 1, 1}, {1, 3, 1, 1}, {25, 35, 45}},
  };
  for (const Case& expected : cases) {
    const Tensor input = image_as_input(two_pixels(), DType::u8, expected.shape, {});
    EXPECT_EQ(input.shape(), expected.result_shape);
    EXPECT_EQ(input.to_ints(), expected.values) << to_string(expected.shape);
  }
}

TEST(ImageAsInput, NormalisesInTheInputsChannelOrder) {
  const ImageOptions options{.scale = {0.1}, .mean = {1, 2, 3}, .deviation = {2}, .bgr = true};
  EXPECT_THAT(image_as_input(two_pixels(), DType::f32, {1, -1, -1, 3}, options).to_reals(),
              Pointwise(DoubleNear(1e-6), std::vector<double>{1, 0, -1, 2.5, 1.5, 0.5}));
}

TEST(ImageAsInput, RefusesWhatItWouldHaveToGuessOrClip) {
  EXPECT_THROW(image_as_input(two_pixels(), DType::f32, {1, 7, 8, 8}, {}), Error);
  EXPECT_THROW(image_as_input(two_pixels(), DType::f32, {1, 3, 8, 8}, {.resize = {4}}), Error);
  EXPECT_THROW(image_as_input(two_pixels(), DType::f32, {1, 3, 8, 8}, {.mean = {1, 2}}), Error);
  EXPECT_THROW(image_as_input(two_pixels(), DType::u8, {1, 3, 8, 8}, {.mean = {128}}), Error);
}

TEST(Labels, AreTheSameHoweverTheFileWasSaved) {
  for (const std::string& text : {
           "cat\ncafé\n"s,
           "cat\ncafé"s,
           "\xef\xbb\xbf cat \r\ncafé\t\r\n\r\n"s,
           "cat\rcafé\r"s,
           "\ncat\n\ncafé\n"s,
           "cat\ncaf\xe9\n"s,
           "\xff\xfe\x63\0a\0t\0\n\0c\0a\0f\0\xe9\0"s,
           R"(["cat", "café"])"s,
           R"({"1": ["n2", "café"], "0": ["n1", "cat"]})"s,
           R"({"model_type": "vit", "id2label": {"0": "cat", "1": "café"}})"s,
       }) {
    EXPECT_THAT(parse_labels(Bytes::copy_of(text), "labels", 2), ElementsAre("cat", "café")) << text;
  }
}

TEST(Labels, KeepABlankLineThatStandsForAClass) {
  EXPECT_THAT(parse_labels(Bytes::copy_of("cat\n\ndog\n\n"), "labels", 3), ElementsAre("cat", "", "dog"));
}

TEST(Labels, MustBeAsManyAsTheClasses) {
  EXPECT_THAT([] { parse_labels(Bytes::copy_of("background\ncat\ndog\n"), "labels", 2); },
              ThrowsMessage<Error>(HasSubstr("names 3 classes, but the model scores 2")));
}

}  // namespace
}  // namespace cutaway
