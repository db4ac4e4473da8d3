#include "cli/command.h"

namespace cutaway::cli {

// Each is defined in the file that has its name.
Command bench_command();
Command build_command();
Command check_command();
Command debug_command();
Command diff_command();
Command doctor_command();
Command edit_command();
Command inspect_command();
Command profile_command();
Command profile_worker_command();
Command quantize_command();
Command run_command();
Command sweep_command();
Command trtexec_command();
Command view_command();

const std::vector<Command>& commands() {
  // clang-format off
  static const std::vector<Command> all = {
      check_command(),
      build_command(),
      run_command(),
      bench_command(),
      profile_command(),
      profile_worker_command(),
      inspect_command(),
      debug_command(),
      diff_command(),
      edit_command(),
      view_command(),
      sweep_command(),
      trtexec_command(),
      quantize_command(),
      doctor_command(),
  };
  // clang-format on
  return all;
}

}  // namespace cutaway::cli
