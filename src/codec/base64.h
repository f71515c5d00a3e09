/* Base64, as RFC 4648 has it in section 4. */
#pragma once

#include "base/buffer.h"

void pl_base64_add(struct pl_buffer *out, struct pl_bytes bytes);
