/// Tests that every rank of an MPI job runs together.
#pragma once

#include <gtest/gtest.h>

#include "parallel/mesh/world.hpp"

namespace heddle {

const World& world();

}  // namespace heddle
