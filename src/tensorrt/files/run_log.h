#pragma once

#include <map>
#include <string>

#include "report/report.h"
#include "report/scan.h"
#include "tensorrt/files/failures.h"

namespace cutaway::tensorrt {

// What the messages of one run of trtexec say.
class RunLog {
 public:
  void take_banner(report::Text banner);

  // `level` is the log's letter, or 0 for a line that has no prefix.
  void take(char level, report::Text message);

  bool is_recognised() const { return is_recognised_; }
  bool has_ended() const { return report_.status != "incomplete"; }
  bool has_settings() const { return !command_.empty() || !report_.properties.empty(); }
  bool has_results() const { return report_.throughput_qps.has_value(); }

  report::RunSummary summary() const;
  report::Report finish() &&;

 private:
  enum class Section : uint8_t {
    none,
    settings,
    profile,
    layers,
    bindings,
    old_latency,
    old_compute,
    old_dla,
    old_gpu
  };

  bool enter_section(report::Text message);
  bool take_in_section(char level, report::Text message);
  bool take_setting(report::Text message);
  bool take_profile_row(report::Text row);
  bool take_old_statistic(report::Text message);
  bool take_result(report::Text message);
  bool take_tensor(report::Text message);
  bool take_layer(report::Text message);
  void place(report::Text name, report::Text type, const char* device);

  report::Report report_{.kind = "tensorrt-log", .status = "incomplete"};
  std::string command_;
  Failures failures_;
  Section section_ = Section::none;
  bool is_recognised_ = false;
  bool name_comes_last_ = false;  // These two are of the profile's table.
  int number_columns_ = 0;
  std::vector<report::Layer> inspected_;
  std::vector<report::Layer> built_;
  std::vector<report::Layer> profiled_;
  std::vector<report::Layer> placed_;
};

}  // namespace cutaway::tensorrt
