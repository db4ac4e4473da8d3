#pragma once

#include "viewer/document.h"

namespace cutaway::viewer {

bool can_compare(const Document& a, const Document& b);

// Of their reports if both have one, else of their models.
Json comparison_json(const Document& a, const Document& b);

}  // namespace cutaway::viewer
