#include <semaphore.h>

#include <csignal>
#include <cstdio>

#include "base/codes.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/render.h"
#include "cli/command.h"
#include "viewer/page.h"
#include "viewer/server.h"

namespace cutaway::cli {
namespace {

sem_t signalled;
volatile sig_atomic_t last_signal = 0;

void note_signal(int number) {
  last_signal = number;
  sem_post(&signalled);
}

void say(const std::string& line) { std::fprintf(stderr, "%s\n", line.c_str()); }

void open_browser(const std::string& url) {
  const std::string chosen = environment("BROWSER");
  const bool has_display = !environment("DISPLAY", environment("WAYLAND_DISPLAY")).empty();
  // WSL2 has a display but seldom a browser, and Windows reaches its 127.0.0.1.
  if (chosen.empty() && !environment("WSL_DISTRO_NAME").empty())
    return say("Open that address in your browser on Windows.");
  if (chosen.empty() && !has_display)
    return say("There is no display here. Forward that port with `ssh -L`, or use --export.");
  // In the background of a shell, so that the browser outlives us.
  Process({"sh", "-c", R"("$0" "$1" &)", chosen.empty() ? "xdg-open" : chosen, url}, {}).wait();
}

// The edits live in this process, so a first Ctrl-C only warns of those that are unsaved.
void wait_until_stopped(viewer::Workspace& workspace) {
  for (bool has_warned = false;; has_warned = true) {
    while (sem_wait(&signalled) != 0) {
    }
    if (last_signal != SIGINT || has_warned) return;
    const std::vector<std::string> titles = workspace.unsaved_titles();
    if (titles.empty()) return;
    say(formatted("\n`{}` has unsaved edits. Save them in the page, or press Ctrl-C again to lose them.",
                  joined(titles, "`, `")));
  }
}

Result serve(viewer::Workspace& workspace, const Arguments& arguments) {
  const viewer::Server server(workspace, static_cast<int>(arguments.integer("--port", 0, 0, 65535)));
  workspace.expect_page();
  sem_init(&signalled, 0, 0);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, note_signal);
  say(formatted("Serving at {}  (Ctrl-C stops)", server.url()));
  if (!arguments.has("--no-browser")) open_browser(server.url());
  wait_until_stopped(workspace);
  return {};
}

Result view(const Arguments& arguments) {
  if (arguments.has("--export") && !arguments.has("FILE")) {
    throw Error(codes::usage, "there is nothing to export")
        .help("name a model or a report: cutaway view model.onnx --export page.html");
  }
  viewer::Workspace workspace(arguments.texts("FILE"));
  if (!arguments.has("--export")) return serve(workspace, arguments);
  const std::string path = arguments.text("--export");
  const std::string page = viewer::exported_page(workspace.recording());
  write_file(path, {page});
  return {.text = formatted("wrote {} ({})\n", path, readable_bytes(page.size())),
          .json = Json::object({{"page", path}})};
}

}  // namespace

Command view_command() {
  const Options options = {
      {.name = "FILE", .help = "models, engines, reports, TensorRT's files, or folders of them", .repeats = true},
      {"--export", "PAGE.html", "write one read-only page that needs no server, and exit"},
      {"--port", "N", "listen on this port of 127.0.0.1 (default: any free one)"},
      {"--no-browser", "", "only print the address"},
  };
  return {"view", "see, edit and profile a model in the browser", options, view};
}

}  // namespace cutaway::cli
