#include "analysis/profiling/worker.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "analysis/profiling/process.h"
#include "base/codes.h"
#include "base/log.h"
#include "base/program.h"
#include "base/render.h"

namespace cutaway {

struct Whereabouts::Shared {
  std::atomic<uint64_t> beats;
  std::atomic<int> done;
  std::atomic<int> total;
  std::array<char, 64> phase;
  std::array<char, 512> layer;
};

namespace {

template <size_t N>
void put(std::array<char, N>& field, std::string_view text) {
  field[text.copy(field.data(), N - 1)] = '\0';
}

Error death_of(const Ending& ending, const Whereabouts& where, double timeout_seconds) {
  std::string what = formatted("ended with status {} and no result", ending.status);
  if (ending.signal != 0) what = "was ended by " + signal_name(ending.signal);
  if (ending.was_stopped)
    what = formatted("hung for {:g} s, and was ended by {}", timeout_seconds, signal_name(SIGKILL));
  const std::string layer = where.layer();
  Error error(codes::worker_died, "the worker {} while {}{}", what, where.phase().empty() ? "starting" : where.phase(),
              layer.empty() ? "" : formatted(", in layer `{}`", layer));
  if (!layer.empty()) error.primary().node = SourceNode{layer};
  if (ending.was_stopped) return std::move(error).help("if the work is only slow, raise --timeout");
  if (ending.signal == SIGKILL) {
    return std::move(error)
        .note("that is how the kernel ends a process when memory runs out; this one held up to {}",
              readable_bytes(ending.peak_bytes))
        .help("use smaller inputs (--shapes), or free some memory; `dmesg` tells whether that was the cause");
  }
  return std::move(error).help("if nobody sent that signal, please report this, with the model and the log");
}

}  // namespace

Whereabouts::Whereabouts(const std::string& path) {
  if (path.empty()) {
    shared_ = std::make_shared<Shared>();
    return;
  }
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  void* memory = file >= 0 && posix_fallocate(file, 0, sizeof(Shared)) == 0
                     ? mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (file >= 0) close(file);
  if (memory == MAP_FAILED)
    throw Error(codes::cannot_write, "cannot write `{}`", path).help("free some disk space, or set TMPDIR");
  shared_ = {static_cast<Shared*>(memory), [](Shared* mapped) { munmap(mapped, sizeof(Shared)); }};
}

void Whereabouts::report(const Progress& progress) {
  if (phase() != progress.phase) {
    log_detail("{}", progress.phase);
    put(shared_->phase, progress.phase);
    enter_layer("");
  }
  shared_->done = progress.done;
  shared_->total = progress.total;
  ++shared_->beats;
}

void Whereabouts::enter_layer(std::string_view name) {
  put(shared_->layer, name);
  shared_->beats.fetch_add(1, std::memory_order_relaxed);
}

std::string Whereabouts::phase() const { return shared_->phase.data(); }
Progress Whereabouts::counts() const { return {"", shared_->done, shared_->total}; }
std::string Whereabouts::layer() const { return shared_->layer.data(); }
uint64_t Whereabouts::beats() const { return shared_->beats; }

Json run_worker(std::vector<std::string> words, const Supervision& supervision) {
  const TemporaryFolder folder;
  const Whereabouts where(folder / "whereabouts");
  words.insert(words.begin() + 1, {"--whereabouts", folder / "whereabouts", "--json", "-v"});
  words.insert(words.begin(), program_path());

  uint64_t beats = 0;
  std::string phase;
  Stopwatch silence;
  const auto may_go_on = [&] {
    if (std::exchange(beats, where.beats()) != beats) silence = {};
    if (std::exchange(phase, where.phase()) != phase) log_detail("{}", phase);
    if (supervision.progress && !phase.empty())
      supervision.progress({phase, where.counts().done, where.counts().total});
    return supervision.timeout_seconds == 0 || silence.seconds() < supervision.timeout_seconds;
  };
  const Ending ending =
      run_process({.words = words, .output = folder / "result", .log = supervision.log, .may_go_on = may_go_on});

  // A library may print on standard output too. The result is the last thing there.
  const std::string printed = "\n" + text_in(folder / "result");
  require_whole_result(printed, ending, folder / "result");
  const size_t start = printed.rfind("\n{\n");
  if (ending.signal != 0 || start == std::string::npos)
    throw with_log(death_of(ending, where, supervision.timeout_seconds), supervision.log);
  Json result = Json::parse(std::string_view(printed).substr(start), "the worker's result");
  if (!where.layer().empty()) result.set("layer", where.layer());
  return result;
}

void become_worker() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (const int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC); file >= 0) {
    if (write(file, "500", 3) < 0) log_detail("cannot offer this process to be ended first when memory runs out");
    close(file);
  }
}

}  // namespace cutaway
