#pragma once

#include <string>
#include <vector>

#include "viewer/document.h"

namespace cutaway::viewer {

// Files that belong together make one document: a model, and one report file of each kind. So a second model, or a
// second file of a kind, begins the next one. So does a folder.
std::vector<Document> open_documents(const std::vector<std::string>& paths);

// Adds `other` to `document` if it is the missing half: the model of a report, or a report of this model.
bool complete(Document& document, const Document& other);

}  // namespace cutaway::viewer
