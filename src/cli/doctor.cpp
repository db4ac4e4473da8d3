#include "backends/cpu/backend.h"
#include "backends/cuda/backend.h"
#include "base/environment.h"
#include "base/render.h"
#include "cli/command.h"

namespace cutaway::cli {
namespace {

void add_processor(Result& result, std::vector<TableRow>& rows) {
  const cpu::Processor processor = cpu::describe_processor();
  rows.push_back({"cpu", formatted("{}: {}, {}{}", processor.name, counted(processor.cores, "core"),
                                   processor.instruction_set, processor.has_bf16 ? ", bf16" : "")});
  rows.push_back({"oneDNN", processor.onednn_version});
  rows.push_back({"Highway", processor.highway_version});
  result.json.set("cpu", Json::object({{"name", processor.name},
                                       {"cores", processor.cores},
                                       {"instruction_set", processor.instruction_set},
                                       {"bf16", processor.has_bf16},
                                       {"onednn", processor.onednn_version},
                                       {"highway", processor.highway_version}}));
}

void add_gpus(Result& result, std::vector<TableRow>& rows, const std::vector<cuda::GpuReport>& gpus) {
  Json list = Json::array();
  for (const cuda::GpuReport& gpu : gpus) {
    const std::string device = formatted("cuda:{}", gpu.index);
    rows.push_back(
        {device, formatted("{}: sm_{}, {}, {}", gpu.name, gpu.architecture,
                           counted(gpu.multiprocessors, "multiprocessor"), readable_bytes(gpu.memory_bytes))});
    list.push_back(Json::object({{"device", device},
                                 {"name", gpu.name},
                                 {"architecture", gpu.architecture},
                                 {"multiprocessors", gpu.multiprocessors},
                                 {"memory_bytes", gpu.memory_bytes}}));
  }
  if (gpus.empty()) rows.push_back({"cuda", "no GPU"});
  result.json.set("gpus", list);
}

void add_libraries(Result& result, std::vector<TableRow>& rows, const cuda::Survey& survey) {
  Json list = Json::array();
  for (const cuda::LibraryReport& library : survey.libraries) {
    rows.push_back({library.name, library.fault ? formatted("missing ({})", library.purpose)
                                                : formatted("{}  {}", library.version, library.path)});
    list.push_back(Json::object({{"name", library.name},
                                 {"required", library.required},
                                 {"version", library.fault ? Json() : library.version},
                                 {"path", library.fault ? Json() : library.path}}));
    // Without a GPU, the driver is the one thing worth advice.
    if (library.fault && (!survey.gpus.empty() || &library == &survey.libraries.front())) {
      result.diagnostics.push_back(*library.fault);
      result.diagnostics.back().severity = survey.gpus.empty() ? Severity::note : Severity::warning;
    }
  }
  result.json.set("libraries", list);
}

Result doctor(const Arguments& /*arguments*/) {
  Result result{.json = Json::object({{"cutaway", CUTAWAY_VERSION}, {"cache", cache_folder()}})};
  std::vector<TableRow> rows = {{"cutaway", CUTAWAY_VERSION}, {"cache", cache_folder()}};
  add_processor(result, rows);
  const cuda::Survey survey = cuda::survey();
  add_gpus(result, rows, survey.gpus);
  add_libraries(result, rows, survey);

  std::optional<Diagnostic> obstacle = cuda::why_no_gpu();
  const std::string chosen = obstacle ? "cpu" : "cuda:0";
  if (obstacle && result.diagnostics.empty()) {
    obstacle->severity = Severity::note;
    result.diagnostics.push_back(*obstacle);
  }
  rows.push_back({"auto takes", chosen});
  result.json.set("auto_device", chosen);
  result.text = render_table(rows);
  return result;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "list the devices and libraries found, and what to do about those missing",
          .run = doctor,
          .diagnostics_are_results = true};
}

}  // namespace cutaway::cli
