#include "analysis/profiling/site.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "analysis/open_report.h"
#include "analysis/parse.h"
#include "base/codes.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/program.h"
#include "report/scan.h"

namespace cutaway {
namespace {

constexpr int kSshFailed = 255;
constexpr int kSignalBase = 128;

struct stat status_of(const std::string& path) {
  struct stat status{};
  stat(path.c_str(), &status);
  return status;
}

// Those that came with the program, and not with the system.
std::vector<std::string> own_libraries(const Site& here) {
  std::vector<std::string> paths;
  const std::string listing = here.ask("LD_TRACE_LOADED_OBJECTS=1 " + shell_words({program_path()}));
  for (const std::string_view line : split(listing, '\n')) {
    const std::string_view path = report::between(line, " => ", " (0x");
    const bool is_ours =
        report::contains(path, "cutaway") || !(path.starts_with("/lib") || path.starts_with("/usr/lib"));
    if (path.starts_with('/') && is_ours) paths.emplace_back(path);
  }
  return paths;
}

void send_program(const Site& site, const std::string& home) {
  const TemporaryFolder folder;
  link_into(folder, "bundle/bin/cutaway", program_path());
  for (const std::string& library : own_libraries(Site({}, {.log = site.log()}))) {
    link_into(folder, "bundle/lib" + library.substr(library.rfind('/')), library);
  }
  // The last move is atomic, so a copy that is cut short is never taken for whole.
  const std::string script = formatted(
      "h={}; mkdir -p \"${{h%/*}}\" && mv bundle \"$h.$$\" && {{ mv -T \"$h.$$\" \"$h\" || rm -rf \"$h.$$\"; }} && "
      "test -x \"$h/bin/cutaway\"",
      home);
  if (site.run(script, folder, "copying Cutaway").is_success()) return;
  throw with_log(
      Error(codes::remote_failure, "cannot copy Cutaway to {}", site.name()).help("free some space in its ~/.cache"),
      site.log());
}

}  // namespace

Site::Site(Remote remote, Supervision supervision) : remote_(std::move(remote)), supervision_(std::move(supervision)) {
  if (remote_.host.starts_with('-'))
    throw Error(codes::usage, "`{}` is not a host", remote_.host).help("give user@host; ssh's options go in --ssh");
}

Ending Site::supervise(Invocation invocation, std::string_view phase) const {
  log_detail("{} on {}", phase, name());
  off_t logged = 0;
  Stopwatch silence;
  invocation.log = log();
  invocation.may_go_on = [&] {
    if (std::exchange(logged, status_of(log()).st_size) != logged) silence = {};
    if (supervision_.progress) supervision_.progress({phase});
    return supervision_.timeout_seconds == 0 || silence.seconds() < supervision_.timeout_seconds;
  };
  Ending ending = run_process(invocation);
  if (ending.was_stopped) {
    throw with_log(Error(codes::worker_died, "nothing was heard from {} for {:g} s while {}, so the work was ended",
                         name(), supervision_.timeout_seconds, phase)
                       .help("if it is only slow, raise --timeout"),
                   log());
  }
  if (ending.status > kSignalBase && ending.status < kSignalBase + 64)
    ending.signal = std::exchange(ending.status, 0) - kSignalBase;
  return ending;
}

void Site::tar(const std::vector<std::string>& words) const {
  if (run_process({.words = words, .log = log()}).is_success()) return;
  throw with_log(
      Error(codes::cannot_write, "cannot pack or unpack the files for {}", name()).help("free some space in TMPDIR"),
      log());
}

Ending Site::run(const std::string& script, const TemporaryFolder& folder, std::string_view phase) const {
  mkdir((folder / "out").c_str(), 0700);
  if (remote_.host.empty())
    return supervise({.words = {"sh", "-c", "cd \"$1\" || exit; " + script, "sh", folder / "."}}, phase);

  const TemporaryFolder parcels;
  tar({"tar", "-chf", parcels / "sent", "-C", folder / ".", "."});
  const std::string there = formatted(
      "d=$(mktemp -d) || exit 255; trap 'cd /; rm -rf \"$d\"' EXIT; trap 'exit 255' HUP TERM PIPE; cd \"$d\" && tar "
      "-xof - || exit 255; "
      "({}) >&2 </dev/null; s=$?; echo cutaway-parcel; tar -cf - out || exit 255; exit $s",
      script);
  const std::string command = formatted("exec {} -T -o ServerAliveInterval=15 {}", remote_.ssh,
                                        shell_words({remote_.host, shell_words({"sh", "-c", there})}));
  const Ending ending =
      supervise({.words = {"sh", "-c", command}, .input = parcels / "sent", .output = parcels / "printed"}, phase);

  // A login script may print before the parcel begins.
  const Bytes printed = read_file(parcels / "printed");
  const std::string_view parcel = report::after(printed.view(), "cutaway-parcel\n");
  if (ending.status == kSshFailed || parcel.empty()) {
    throw with_log(
        Error(codes::remote_failure, "cannot work on {} over ssh", name())
            .help("see that `{} {} true` succeeds, and that the machine has room in /tmp", remote_.ssh, remote_.host),
        log());
  }
  write_file(parcels / "received", {parcel});
  tar({"tar", "-xof", parcels / "received", "-C", folder / ".", "out"});
  return ending;
}

std::string Site::ask(const std::string& script) const {
  const TemporaryFolder folder;
  run(formatted("({}) >out/answer", script), folder, "looking around");
  return text_in(folder / "out/answer");
}

std::string stage_subject(const std::string& path, const TemporaryFolder& folder) {
  if (kind_of_file(path) != FileKind::model) {
    link_into(folder, "model/subject.engine", path);
    return "model/subject.engine";
  }
  const std::string beside = path.substr(0, path.rfind('/') + 1);
  const std::vector<ModelFile> files = Model::load(path).files();  // Refuses those that lie outside its folder.
  for (const ModelFile& file : std::span(files).subspan(1)) link_into(folder, "model/" + file.name, beside + file.name);
  link_into(folder, "model/subject.onnx", path);
  return "model/subject.onnx";
}

std::string cutaway_at(const Site& site) {
  const struct stat program = status_of(program_path());
  const std::string identity =
      digest(formatted("{} {} {}", program_path(), program.st_size, program.st_mtime)).substr(0, 12);
  const std::string home = formatted(
      "\"${{CUTAWAY_CACHE_DIR:-${{XDG_CACHE_HOME:-$HOME/.cache}}/cutaway}}/bundles/{}-{}\"", CUTAWAY_VERSION, identity);
  const std::string facts = site.ask(formatted(
      "uname -sm; test -x {}/bin/cutaway && echo copied; command -v cutaway >/dev/null && echo installed", home));

  utsname here{};
  uname(&here);
  const std::string_view platform = report::before(facts, "\n");
  if (platform == formatted("{} {}", std::string(here.sysname), std::string(here.machine))) {
    if (!report::contains(facts, "copied")) send_program(site, home);
    return formatted("LD_LIBRARY_PATH={0}/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}} {0}/bin/cutaway", home);
  }
  if (report::contains(facts, "installed")) return "cutaway";
  throw Error(codes::remote_failure, "{} is {}, so this {} program cannot run there", site.name(), platform,
              std::string(here.machine))
      .help("use `--runtime trtexec`, which needs only the TensorRT that is there");
}

}  // namespace cutaway
