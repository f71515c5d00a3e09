/* Exact counts of calls, from programs built with -pg or -finstrument-functions. It needs a command to launch. */
#pragma once

#include "record/supplement.h"

extern const struct pl_supplement pl_supplement_calls;
