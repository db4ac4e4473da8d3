#include "viewer/server.h"

#include <httplib.h>

#include <fstream>
#include <random>
#include <thread>

#include "base/codes.h"
#include "base/render.h"
#include "viewer/page.h"

namespace cutaway::viewer {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kLoopback = "127.0.0.1";

std::string new_token() {
  std::random_device source;
  return formatted("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

// In a time that does not tell how much of it was right.
bool is_same_secret(const std::string& given, const std::string& secret) {
  size_t difference = given.size() ^ secret.size();
  for (size_t i = 0; i < std::min(given.size(), secret.size()); ++i) difference |= given[i] ^ secret[i];
  return difference == 0;
}

// Any port will do, so that the page also works through a forwarded one.
bool is_loopback(const std::string& host) {
  const size_t colon = host.find(':');
  const std::string name = host.substr(0, colon);
  const bool has_plain_port =
      colon == std::string::npos || host.find_first_not_of("0123456789", colon + 1) == std::string::npos;
  return (name == kLoopback || name == "localhost") && has_plain_port;
}

// Empty if the request may go on.
std::string_view objection_to(const Request& request, const std::string& token) {
  const std::string host = request.get_header_value("Host");
  if (!is_loopback(host)) return "the viewer answers only to 127.0.0.1 and localhost";
  if (request.has_header("Origin") && request.get_header_value("Origin") != "http://" + host) {
    return "the viewer answers only to its own page";
  }
  const std::string given =
      request.method == "GET" ? request.get_param_value("token") : request.get_header_value("X-Cutaway-Token");
  return is_same_secret(given, token) ? ""
                                      : "this address is not of this run: open the one that `cutaway view` printed";
}

void answer(Response& response, const std::function<Json()>& compute) {
  const auto refuse = [&](const Error& error) {
    response.status = error.blame() == Blame::ours ? 500 : 400;
    return Json::object({{"diagnostics", Json::array(error.diagnostics(), to_json)}});
  };
  Json json;
  try {
    json = compute();
  } catch (const Error& error) {
    json = refuse(error);
  } catch (const std::bad_alloc&) {
    json = refuse(Error(codes::out_of_memory, "there is not enough memory for this"));
  } catch (const std::exception& error) {
    json = refuse(Error(codes::internal, "{}", error.what()));
  }
  response.set_content(json.dump(), "application/json");
}

Json receive_json(const httplib::ContentReader& read, Response& response) {
  constexpr size_t kLargestRequest = size_t{16} << 20;  // Files come by another route.
  std::string text;
  read([&](const char* data, size_t size) { return text.append(data, size).size() <= kLargestRequest; });
  if (text.size() <= kLargestRequest) return Json::parse(text, "the request");
  response.set_header("Connection", "close");
  throw Error(codes::too_large, "a request may have at most {}", readable_bytes(kLargestRequest))
      .help("make the edit in smaller steps, and give large weights as files");
}

Json receive_file(Workspace& workspace, const Request& request, const httplib::ContentReader& read) {
  const Workspace::Upload upload = workspace.begin_upload(request.get_param_value("name"));
  std::ofstream file(upload.path, std::ios::binary);
  const bool is_whole =
      read([&](const char* data, size_t size) { return file.write(data, static_cast<std::streamsize>(size)).good(); });
  if (!is_whole || !file.flush()) {
    throw Error(codes::cannot_write, "the file could not be copied to `{}`", upload.path)
        .help("name it on the command line instead: that needs no copy");
  }
  return upload.id;
}

}  // namespace

struct Server::State {
  httplib::Server http;
  std::string token = new_token();
  int port = 0;
  std::thread thread;
};

Server::Server(Workspace& workspace, int port) : state_(std::make_unique<State>()) {
  httplib::Server& http = state_->http;
  http.set_tcp_nodelay(true).set_keep_alive_timeout(1).set_payload_max_length(SIZE_MAX);
  // The library's own choice, SO_REUSEPORT, would let two viewers share a port.
  http.set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  http.set_default_headers(
      {{"Cache-Control", "no-store"}, {"Referrer-Policy", "no-referrer"}, {"X-Content-Type-Options", "nosniff"}});
  http.set_pre_routing_handler([token = state_->token](const Request& request, Response& response) {
    const std::string_view objection = objection_to(request, token);
    if (objection.empty()) return httplib::Server::HandlerResponse::Unhandled;
    response.status = 403;
    response.set_header("Connection", "close");  // Its body is unread, and must not be taken for the next request.
    response.set_content(std::string(objection), "text/plain");
    return httplib::Server::HandlerResponse::Handled;
  });
  http.Get("/", [](const Request&, Response& response) {
    response.set_content(std::string(page_html()), "text/html; charset=utf-8");
  });
  http.Post("/api/:method", [&workspace](const Request& request, Response& response,
                                         const httplib::ContentReader& read) {
    answer(response, [&] { return workspace.call(request.path_params.at("method"), receive_json(read, response)); });
  });
  http.Post("/upload", [&workspace](const Request& request, Response& response, const httplib::ContentReader& read) {
    answer(response, [&] { return receive_file(workspace, request, read); });
  });

  state_->port = port == 0 ? http.bind_to_any_port(kLoopback) : http.bind_to_port(kLoopback, port) ? port : -1;
  if (state_->port < 0) {
    throw Error(codes::cannot_serve, "cannot listen on port {} of {}", port, kLoopback)
        .help("leave --port out, and a free one is taken; or use --export, which needs none");
  }
  state_->thread = std::thread([&http] { http.listen_after_bind(); });
  http.wait_until_ready();
}

Server::~Server() {
  state_->http.stop();
  state_->thread.join();
}

std::string Server::url() const { return formatted("http://{}:{}/?token={}", kLoopback, state_->port, state_->token); }

}  // namespace cutaway::viewer
