#pragma once

#include <string>

#include "base/json.h"
#include "tensorrt/rules/dla.h"

namespace cutaway::cli {

std::string describe_dla(const tensorrt::DlaVerdict& verdict);
Json dla_json(const tensorrt::DlaVerdict& verdict);

}  // namespace cutaway::cli
