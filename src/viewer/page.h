#pragma once

#include <string>
#include <string_view>

#include "base/json.h"

namespace cutaway::viewer {

// The whole of web/, as one HTML file. tools/web.py writes its definition.
std::string_view page_html();

// The same page with Workspace::recording() inside, which needs no server.
std::string exported_page(const Json& recording);

}  // namespace cutaway::viewer
