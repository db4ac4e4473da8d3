#pragma once

#include "base/json.h"
#include "report/report.h"

namespace cutaway::report {

// One self-contained object, with a format and a version. It also holds what verdicts.h derives.
Json to_json(const Report& report);

Json statistics_json(const Statistics& s);  // Null if it holds no figure.

bool is_report(const Json& json);
Report report_from_json(const Json& json, const std::string& name);  // Throws newer-format.

Diagnostics diagnostics_from_json(const Json& list);

}  // namespace cutaway::report
