#include <unistd.h>

#include <array>

#include "analysis/profiling/process.h"
#include "analysis/sweep.h"
#include "base/codes.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/program.h"
#include "base/render.h"

namespace cutaway {
namespace {

constexpr double kSecondsBetweenTicks = 0.1;

std::string end_of(const std::string& path) {
  constexpr size_t kMostBytes = 1000;
  const std::string text(read_file(path).view());
  return text.substr(text.size() - std::min(text.size(), kMostBytes), std::string::npos);
}

Json failure(const Error& error) { return Json::object({{"diagnostics", Json::array(error.diagnostics(), to_json)}}); }

Json measure(const SweepCell& cell, double timeout, const std::function<void()>& tick) {
  std::vector<std::string> words = {program_path(), "bench", "--json"};
  words.insert(words.end(), cell.options.begin(), cell.options.end());
  words.insert(words.end(), {"--", cell.model});
  const TemporaryFolder folder;
  Process bench(words, {.output = folder / "report", .log = folder / "log"});
  for (const Stopwatch watch; !bench.wait(kSecondsBetweenTicks); tick()) {
    if (watch.seconds() < timeout) continue;
    return failure(
        Error(codes::worker_died, "the benchmark had not ended after {} s", timeout).help("raise --timeout"));
  }
  const Bytes report = read_file(folder / "report");
  require_whole_result(report.view(), *bench.wait(), folder / "report");
  if (bench.wait()->signal == 0 && report.size > 0) return Json::parse(report.view(), "the benchmark's report");
  return failure(Error(codes::worker_died, "the benchmark ended with {}", *bench.wait())
                     .note("its log ends: {}", end_of(folder / "log"))
                     .help("run `cutaway profile` with this cell's options, to see which layer it stops in"));
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

Json cell_json(const SweepCell& cell) { return Json::object({{"model", cell.model}, {"options", cell.options}}); }

}  // namespace

void run_cells_here(const std::vector<SweepCell>& cells, double timeout, const CellListener& on_done,
                    const std::function<void()>& tick) {
  for (size_t index = 0; index < cells.size(); ++index) {
    tick();
    on_done(index, measure(cells[index], timeout, tick).set("host", host_name()));
  }
}

// Ray's client is Python's. python/cutaway/_ray_sweep.py leaves each cell's report beside the list of cells.
void run_cells_on_ray(const std::vector<SweepCell>& cells, double timeout, const CellListener& on_done,
                      const std::function<void()>& tick, const std::string& address) {
  const TemporaryFolder folder;
  const Json job = Json::object({{"address", address}, {"timeout", timeout}, {"cells", Json::array(cells, cell_json)}});
  write_file(folder / "job.json", {job.dump()});
  Process client({python_program(), "-m", "cutaway._ray_sweep", folder / "job.json"},
                 {.output = folder / "log", .log = folder / "log"});
  size_t left = cells.size();
  for (bool has_ended = false; !has_ended; tick()) {
    has_ended = client.wait(kSecondsBetweenTicks).has_value();
    for (size_t index = 0; index < cells.size(); ++index) {
      const std::string path = folder / formatted("{}.json", index);
      if (access(path.c_str(), F_OK) != 0) continue;
      on_done(index, Json::parse(read_file(path).view(), path));
      unlink(path.c_str());
      --left;
    }
  }
  if (left == 0) return;
  throw Error(codes::remote_failure, "Ray at `{}` left {} unmeasured", address,
              counted(static_cast<int64_t>(left), "cell"))
      .note("its client ended with {}:\n{}", *client.wait(), end_of(folder / "log"))
      .help(
          "check the address, and that Ray and Cutaway are installed here and on each node; then the same command "
          "resumes");
}

}  // namespace cutaway
