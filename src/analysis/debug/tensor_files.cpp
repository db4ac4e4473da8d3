#include "analysis/debug/tensor_files.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/codes.h"
#include "base/hash.h"
#include "io/npy.h"

namespace cutaway::debug {

std::string file_stem(const std::string& tensor) {
  constexpr size_t kLongest = 200;
  std::string stem = tensor;
  std::ranges::replace_if(
      stem, [](unsigned char letter) { return !std::isalnum(letter) && letter != '.' && letter != '-'; }, '_');
  stem.erase(0, stem.find_first_not_of("_."));
  if (stem.empty() || stem.size() > kLongest) return stem.substr(0, kLongest - 9) + "_" + digest(tensor).substr(0, 8);
  return stem;
}

std::string name_of_trip(const std::string& tensor, int trip) {
  return trip == 0 ? tensor : formatted("{}.trip{}", tensor, trip);
}

void make_folder(const std::string& path) {
  std::error_code failure;
  std::filesystem::create_directories(path, failure);
  if (!failure) return;
  throw Error(codes::cannot_write, "cannot make the folder `{}`: {}", path, failure.message())
      .help("choose a place that you may write to");
}

TensorSaver::TensorSaver(std::string path) : path_(std::move(path)) {
  if (path_.ends_with(".npz")) {
    drafts_.emplace();
  } else {
    make_folder(path_);
  }
}

std::string TensorSaver::save(const std::string& tensor, const Tensor& values) {
  const std::string name = name_of_trip(tensor, trips_[tensor]++);
  std::string stem = file_stem(name);
  while (!stems_.insert(stem).second) stem += '_';
  const std::string file = drafts_ ? *drafts_ / stem : formatted("{}/{}.npy", path_, stem);
  write_npy(file, values);
  entries_.emplace_back(name, file);
  return drafts_ ? path_ : file;
}

void TensorSaver::finish() {
  if (drafts_) write_npz(path_, entries_);
}

}  // namespace cutaway::debug
