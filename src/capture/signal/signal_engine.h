/* The signal engine: a preloaded library samples from inside, and the recorder reads what it writes. */
#pragma once

#include "capture/engine.h"

extern const struct pl_engine_type pl_engine_signal;
