/// What all the communicators of one process share.
#pragma once

#include "parallel/groups/alarm.hpp"
#include "parallel/groups/courier.hpp"

namespace heddle {

struct Station {
  Pulse pulse;
  Alarm alarm;
  Courier courier{pulse};
};

}  // namespace heddle
