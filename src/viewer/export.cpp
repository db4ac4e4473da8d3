#include "base/codes.h"
#include "onnx/source.h"
#include "viewer/comparison.h"
#include "viewer/model_json.h"
#include "viewer/page.h"
#include "viewer/workspace.h"

namespace cutaway::viewer {
namespace {

constexpr std::string_view kRecordingGoesHere = "<!--recording-->";

void record(Json& answers, std::string_view method, Json parameters, Json result) {
  Json answer = Json::object({{"method", method}, {"parameters", std::move(parameters)}});
  answer.set("result", std::move(result));
  answers.push_back(std::move(answer));
}

// The page shows a weight whose file is missing as a fault of the model, so that one is just left out here.
template <class Answer>
void record_if_readable(Json& answers, std::string_view method, const Json& parameters, const Answer& answer) {
  try {
    record(answers, method, parameters, answer());
  } catch (const Error& error) {
    if (error.blame() != Blame::input) throw;
  }
}

}  // namespace

Json Workspace::recording() {
  const std::lock_guard lock(mutex_);
  Json answers = Json::array();
  record(answers, "workspace", Json::object(), workspace({}));
  for (const auto& [id, document] : documents_) {
    for (const auto& [other_id, other] : documents_) {
      const Json pair = Json::object({{"a", id}, {"b", other_id}});
      if (can_compare(document, other)) record_if_readable(answers, "compare", pair, [&] { return compare(pair); });
    }
    if (!document.has_model()) continue;
    record(answers, "operators", Json::object({{"document", id}}), operators_json(document.model(), Operators::used));
    for (const OnnxGraph* graph : graphs_within(document.model().source().syntax.graph)) {
      for (const StoredTensor& weight : graph->initializers) {
        const Json wish = Json::object({{"document", id}, {"weight", weight.name}});
        record_if_readable(answers, "statistics", wish,
                           [&] { return statistics_json(document.model().source().tensor(weight)); });
      }
    }
  }
  Json json = Json::object();
  json.set("answers", std::move(answers));
  return json;
}

std::string exported_page(const Json& recording) {
  std::string element = R"(<script id="recording" type="application/json">)";
  // With no `<` left in it, no name in a model can end the element.
  for (const char letter : recording.dump()) {
    if (letter == '<') {
      element += "\\u003c";
    } else {
      element += letter;
    }
  }
  std::string page(page_html());
  return page.replace(page.find(kRecordingGoesHere), kRecordingGoesHere.size(), element + "</script>");
}

}  // namespace cutaway::viewer
