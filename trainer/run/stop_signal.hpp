/// SIGHUP, SIGINT, SIGTERM and SIGUSR1 ask training to save and stop after the step that it is in. A second
/// SIGINT ends the process.
#pragma once

namespace heddle {

void catch_stop_signals();

/// Whether this process has had one since.
bool stop_signalled();

}  // namespace heddle
