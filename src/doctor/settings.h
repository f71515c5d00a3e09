/* Reading the settings that decide what a profiler may do. It only reads files, which no seccomp filter punishes. */
#pragma once

#include "doctor/facts.h"

struct pl_settings pl_settings_read(void);
