#include <gmock/gmock.h>

#include "model/inference/open_models.hpp"

namespace heddle {
namespace {

using testing::ElementsAre;

TEST(Capability, FollowsFromTheStacksThatAModelHas) {
  EXPECT_THAT(capabilities_of({.kind = ModelKind::encoder_decoder}),
              ElementsAre(Capability::translate, Capability::generate, Capability::score));
  EXPECT_THAT(capabilities_of({.kind = ModelKind::decoder}),
              ElementsAre(Capability::generate, Capability::score));
  EXPECT_THAT(capabilities_of({.kind = ModelKind::encoder}),
              ElementsAre(Capability::fill, Capability::embed));
}

TEST(Capability, HasTheNameOfItsCommand) {
  EXPECT_THAT((std::array{name_of(Capability::translate), name_of(Capability::generate),
                          name_of(Capability::score), name_of(Capability::fill), name_of(Capability::embed)}),
              ElementsAre("translate", "generate", "score", "fill", "embed"));
}

}  // namespace
}  // namespace heddle
