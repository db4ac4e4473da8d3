#include <gmock/gmock.h>

#include <new>
#include <stdexcept>

#include "api/access.h"
#include "base/codes.h"

namespace cutaway::v1 {
namespace {

using testing::HasSubstr;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;

template <class Exception>
auto failing_with(Exception exception) {
  return [exception] { guarded([&] { throw exception; }); };
}

auto fails_by(Fault fault) { return Throws<Error>(Property(&Error::fault, fault)); }

TEST(PublicExceptions, AreAllErrors) {
  EXPECT_THAT(failing_with(cutaway::Error(codes::usage, "wrong")), fails_by(Fault::usage));
  EXPECT_THAT(failing_with(std::bad_alloc()), fails_by(Fault::machine));
  EXPECT_THAT(failing_with(std::out_of_range("map::at")), fails_by(Fault::internal));
  EXPECT_THAT(failing_with(std::out_of_range("map::at")), ThrowsMessage<Error>(HasSubstr("map::at")));
}

TEST(PublicExceptions, KeepTheirFaultThroughASecondPublicFunction) {
  EXPECT_THAT([] { guarded([] { Network::load("absent.onnx"); }); }, fails_by(Fault::input));
}

TEST(PublicExceptions, OfACallbackComeBackAsTheyAre) {
  const Network network = Network::load(
      formatted("{}/tests/models/samples/pad_before_max_pool/model.onnx", std::getenv("CUTAWAY_SOURCE_DIR")));
  const auto build_with = [&](auto exception) {
    BuilderConfig config;
    config.device = "cpu";
    config.use_cache = false;
    config.progress = [&](auto...) { throw exception; };
    build(network, config);
  };
  EXPECT_THROW(build_with(std::out_of_range("the caller's")), std::out_of_range);
  EXPECT_THROW(build_with(std::bad_alloc()), std::bad_alloc);
}

}  // namespace
}  // namespace cutaway::v1
