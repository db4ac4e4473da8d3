#include <png.h>
#include <turbojpeg.h>

#include <csetjmp>
#include <cstring>

#include "base/codes.h"
#include "io/image.h"

namespace cutaway {
namespace {

constexpr int64_t kChannels = 4;

bool is_png(const Bytes& content) { return content.view().starts_with("\x89PNG\r\n\x1a\n"); }
bool is_jpeg(const Bytes& content) { return content.view().starts_with("\xff\xd8\xff"); }

Error damaged(const std::string& name, std::string_view format, const std::string& reason) {
  return Error(codes::damaged_file, "`{}` is a truncated or damaged {} image", name, format)
      .note("{}", reason)
      .help("download or save the image again");
}

// A few kilobytes can declare an image of any size.
Ints sample_shape(int64_t height, int64_t width) {
  constexpr int64_t kMostPixels = 1 << 27;
  if (height * width <= kMostPixels) return {height, width, kChannels};
  throw Error(codes::too_large, "the image has {}x{} pixels, and the limit is {} in all", width, height, kMostPixels)
      .help("shrink or tile it, or give it as a .npy file");
}

// libpng's simplified interface would apply gamma to 16-bit samples; models are trained on the stored values.
class PngReader {
 public:
  explicit PngReader(std::string_view content) : unread_(content) { png_set_read_fn(png_, this, read_bytes); }
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;

  // Fills `samples` with u16[height, width, 4]. libpng fails by longjmp, so no local here may have a destructor.
  bool read() {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    png_read_info(png_, info_);
    png_set_expand_16(png_);
    png_set_gray_to_rgb(png_);
    png_set_add_alpha(png_, 0xffff, PNG_FILLER_AFTER);
    png_set_swap(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const int64_t height = png_get_image_height(png_, info_);
    const int64_t width = png_get_image_width(png_, info_);
    samples = Tensor(DType::u16, sample_shape(height, width));
    for (int64_t row = 0; row < passes * height; ++row) {
      png_read_row(png_, samples.data<png_byte>() + row % height * png_get_rowbytes(png_, info_), nullptr);
    }
    return true;
  }

  Tensor samples;
  std::string failure;

 private:
  static void read_bytes(png_structp png, png_bytep to, size_t count) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (unread.size() < count) png_error(png, "the file ends before the image does");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(to), count));
  }
  static void fail(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->failure = message;
    png_longjmp(png, 1);
  }
  static void ignore_warning(png_structp /*png*/, png_const_charp /*message*/) {}

  std::string_view unread_;
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore_warning);
  png_infop info_ = png_create_info_struct(png_);
};

template <class Sample>
Tensor as_image(const Tensor& samples, float per_level) {
  Tensor image(DType::f32, samples.shape());
  for (int64_t i = 0; i < image.count(); ++i) image.data<float>()[i] = samples.data<Sample>()[i] / per_level;
  return image;
}

// Reads `count` bytes as one number. Beyond the end they are zero.
uint32_t number_at(std::string_view bytes, size_t offset, size_t count, bool big_endian = true) {
  uint32_t number = 0;
  for (size_t i = 0; i < count && offset + count <= bytes.size(); ++i) {
    number = number << 8 | static_cast<uint8_t>(bytes[offset + (big_endian ? i : count - 1 - i)]);
  }
  return number;
}

// From 1 to 8, as Exif numbers them; 1 is upright.
uint32_t orientation_in(std::string_view exif) {
  constexpr uint32_t kOrientationTag = 0x0112;
  constexpr size_t kEntryBytes = 12;
  const bool big_endian = exif.starts_with("MM");
  const size_t directory = number_at(exif, 4, 4, big_endian);
  for (size_t index = 0; index < number_at(exif, directory, 2, big_endian); ++index) {
    const size_t entry = directory + 2 + index * kEntryBytes;
    if (number_at(exif, entry, 2, big_endian) == kOrientationTag) return number_at(exif, entry + 8, 2, big_endian);
  }
  return 1;
}

std::string_view exif_of_jpeg(std::string_view jpeg) {
  constexpr uint32_t kExifMarker = 0xffe1;
  constexpr std::string_view kSignature("Exif\0\0", 6);
  // The application segments, markers 0xffe0 and up, come first.
  for (size_t at = 2; at + 4 <= jpeg.size() && number_at(jpeg, at, 2) >= 0xffe0; at += 2 + number_at(jpeg, at + 2, 2)) {
    if (number_at(jpeg, at, 2) == kExifMarker && jpeg.substr(at + 4).starts_with(kSignature))
      return jpeg.substr(at + 4 + kSignature.size());
  }
  return {};
}

// A chunk is its length, its kind, its content and a checksum. This one may come after the pixels.
std::string_view exif_of_png(std::string_view png) {
  for (size_t at = 8; at + 8 <= png.size(); at += size_t{12} + number_at(png, at, 4)) {
    if (png.substr(at + 4, 4) == "eXIf") return png.substr(at + 8, number_at(png, at, 4));
  }
  return {};
}

Tensor upright(const Tensor& image, uint32_t orientation) {
  if (orientation < 2 || orientation > 8) return image;
  Ints sizes = image.shape();
  Ints strides = dense_strides(sizes);
  if (orientation >= 5) {
    std::swap(sizes[0], sizes[1]);
    std::swap(strides[0], strides[1]);
  }
  // After that transposition, each four are: as it is, columns reversed, both reversed, rows reversed.
  const uint32_t flips = (orientation - 1) % 4;
  int64_t offset = 0;
  for (const int axis : {0, 1}) {
    if (axis == 0 ? flips < 2 : flips == 0 || flips == 3) continue;
    offset += (sizes[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return image.strided(offset, sizes, strides);
}

Tensor decode_png(const Bytes& content, const std::string& name) {
  PngReader reader(content.view());
  if (!reader.read()) throw damaged(name, "PNG", reader.failure);
  return as_image<uint16_t>(upright(reader.samples, orientation_in(exif_of_png(content.view()))), 65535.0F / 255);
}

// JPEG files keep each ink inverted, so a colour is its sample times that of black.
void inks_to_colours(Tensor& image) {
  for (float* pixel = image.data<float>(); pixel != image.data<float>() + image.count(); pixel += kChannels) {
    for (int channel = 0; channel < 3; ++channel) pixel[channel] *= pixel[3] / 255;
    pixel[3] = 255;
  }
}

Tensor decode_jpeg(const Bytes& content, const std::string& name) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> owner(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  tjhandle decoder = owner.get();
  const auto* bytes = reinterpret_cast<const unsigned char*>(content.data.get());
  const auto require = [&](int status) {
    if (status == 0) return;
    // Decoders forgive stray bytes between segments. Any other warning means that pixels are missing.
    const std::string reason = tj3GetErrorStr(decoder);
    if (tj3GetErrorCode(decoder) == TJERR_WARNING && reason.find("extraneous bytes") != std::string::npos) return;
    throw damaged(name, "JPEG", reason);
  };
  require(tj3DecompressHeader(decoder, bytes, content.size));
  const int64_t height = tj3Get(decoder, TJPARAM_JPEGHEIGHT);
  const int64_t width = tj3Get(decoder, TJPARAM_JPEGWIDTH);
  if (height < 1 || width < 1) throw damaged(name, "JPEG", "it holds no pixels");
  const int colour_space = tj3Get(decoder, TJPARAM_COLORSPACE);
  const bool is_ink = colour_space == TJCS_CMYK || colour_space == TJCS_YCCK;

  Tensor samples(DType::u8, sample_shape(height, width));
  require(tj3Decompress8(decoder, bytes, content.size, samples.data<uint8_t>(), 0, is_ink ? TJPF_CMYK : TJPF_RGBA));
  Tensor image = as_image<uint8_t>(upright(samples, orientation_in(exif_of_jpeg(content.view()))), 1);
  if (is_ink) inks_to_colours(image);
  return image;
}

}  // namespace

bool is_image(const Bytes& content) { return is_png(content) || is_jpeg(content); }

Tensor decode_image(const Bytes& content, const std::string& name) {
  if (is_png(content)) return decode_png(content, name);
  if (is_jpeg(content)) return decode_jpeg(content, name);
  throw Error(codes::wrong_file_kind, "`{}` is neither a PNG nor a JPEG image", name).help("convert it to PNG");
}

}  // namespace cutaway
