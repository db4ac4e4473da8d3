#pragma once

#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "viewer/document.h"
#include "viewer/job.h"

namespace cutaway::viewer {

// All that the page can see and ask for: `Methods` in web/src/contract.ts. Any thread may call.
// The page names no file to read. It can only send one, or choose where to save.
class Workspace {
 public:
  explicit Workspace(const std::vector<std::string>& paths);

  Json call(const std::string& method, const Json& parameters);

  // Starts on the answer that a page asks for first, which takes the checker, while the browser starts.
  void expect_page();

  struct Upload {
    int64_t id = 0;
    std::string path;  // Where to put its content.
  };
  Upload begin_upload(const std::string& name);

  // The answers to all that a read-only page can ask.
  Json recording();

  std::vector<std::string> unsaved_titles();

 private:
  struct Run {
    std::unique_ptr<Job> job;
    int64_t revision = 0;
    bool is_delivered = false;
  };

  Document& document_at(const Json& id);
  Document& add(Document document);
  std::string new_folder();
  std::string take_upload(int64_t id, const std::string& folder);

  Json workspace(const Json& parameters);
  Json document(const Json& parameters);
  Json create(const Json& parameters);
  Json open(const Json& parameters);
  Json close(const Json& parameters);
  Json edit(const Json& parameters);
  Json transform(const Json& parameters);
  Json undo(const Json& parameters);
  Json redo(const Json& parameters);
  Json save(const Json& parameters);
  Json retarget(const Json& parameters);
  Json operators(const Json& parameters);
  Json statistics(const Json& parameters);
  Json compare(const Json& parameters);
  Json start(const Json& parameters);
  Json job(const Json& parameters);
  Json cancel(const Json& parameters);

  std::mutex mutex_;
  std::map<int64_t, Document> documents_;
  std::map<int64_t, Run> runs_;             // By document.
  std::map<int64_t, std::string> uploads_;  // Their paths.
  std::optional<TemporaryFolder> scratch_;
  int64_t last_document_ = 0;
  int64_t last_file_ = 0;
  std::future<Json> first_answer_;  // It reads the documents, so it comes last, and nothing changes until it is taken.
};

}  // namespace cutaway::viewer
