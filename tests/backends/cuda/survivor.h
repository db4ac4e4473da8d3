#pragma once

#include <string>
#include <vector>

#include "backends/backend.h"

namespace cutaway::cuda {

// Lets a sweep over many kernels go on after one that faults or hangs, which leaves the GPU useless to its process:
// the program starts again in place, and takes up the sweep behind that kernel.
class Survivor {
 public:
  Survivor();
  ~Survivor();

  // What went wrong in all lives so far, this one included.
  const std::vector<std::string>& faults() const { return faults_; }
  size_t first_index() const { return first_index_; }
  bool has_given_up_on(const std::string& family) const;  // After it has ended three lives.

  std::shared_ptr<CodeCache> code_cache() const;  // It outlasts a restart.

  // Calls `find_fault`, and keeps what that returns or throws. May not return.
  void attempt(size_t index, const std::string& family, const std::string& title,
               const std::function<std::string()>& find_fault);

 private:
  [[noreturn]] void restart(size_t index, const std::string& family, const std::string& report);
  void keep(const std::string& report);

  std::string folder_;
  size_t first_index_ = 0;
  std::vector<std::string> fatal_families_;
  std::vector<std::string> faults_;
};

}  // namespace cutaway::cuda
