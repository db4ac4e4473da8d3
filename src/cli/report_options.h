#pragma once

#include "cli/command.h"
#include "report/report.h"

// What `inspect`, `profile` and `diff` share.
namespace cutaway::cli {

Options report_options();  // How to show a report, and which files to write it to.

// Throws a usage error unless those options are in order.
void check_report_options(const Arguments& arguments);

// The report's diagnostics are part of what is shown, and leave the exit status alone.
Result present(const report::Report& report, const Arguments& arguments);

Options report_diff_options();  // --max-slowdown, --all

// Each side is a file, or a folder that holds the files of one engine.
Result diff_reports(const std::string& first, const std::string& second, const Arguments& arguments);

}  // namespace cutaway::cli
