/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_ok(call) assert_string_equal(message_of(call), "")

static inline const char *message_of(const struct pl_error *err)
{
    return err ? err->message : "";
}
