#pragma once

#include <memory>
#include <string>

#include "viewer/workspace.h"

namespace cutaway::viewer {

// Serves the page and a workspace on 127.0.0.1, from threads of its own, for as long as it lives. A request must carry
// this run's token, name the loopback as its Host, and come from no other Origin.
class Server {
 public:
  Server(Workspace& workspace, int port);  // With port 0, any that is free.
  ~Server();

  std::string url() const;  // With the token.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cutaway::viewer
