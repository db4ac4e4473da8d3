#pragma once

#include <string>
#include <string_view>

// What the rest of the back end needs to know of oneDNN, without its header.
namespace cutaway::cpu {

std::string onednn_version();
bool onednn_has_amx();
void limit_onednn(std::string_view instruction_set);  // It takes effect only before oneDNN's first use.

}  // namespace cutaway::cpu
