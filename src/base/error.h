/* Errors as owned objects. NULL means success; whoever receives one returns, wraps or frees it. */
#pragma once

#include "base/alloc.h"

#define PL_MUST_USE __attribute__((warn_unused_result))

enum pl_error_code {
    PL_ERR_SYSTEM,      /* A system call failed: see `number`. */
    PL_ERR_CORRUPT,     /* The input breaks its format's rules. */
    PL_ERR_UNSUPPORTED, /* Valid, perhaps, but not something we handle here. */
    PL_ERR_USAGE,       /* The user asked for something that makes no sense. */
};

struct pl_error {
    enum pl_error_code code;
    int number; /* errno, or 0. */
    char *message;
};

PL_MUST_USE PL_RETURNS_NONNULL PL_PRINTF(2, 3) struct pl_error *pl_error_new(enum pl_error_code code,
                                                                             const char *format, ...);
/* "CONTEXT: strerror(number)". */
PL_MUST_USE PL_RETURNS_NONNULL PL_PRINTF(2, 3) struct pl_error *pl_error_system(int number, const char *format, ...);
/* Puts "CONTEXT: " in front of the message, and returns `err`. */
PL_MUST_USE PL_RETURNS_NONNULL PL_PRINTF(2, 3) struct pl_error *pl_error_wrap(struct pl_error *err, const char *format,
                                                                              ...);
/* Puts "; REMEDY" after the message, and returns `err`. */
PL_MUST_USE PL_RETURNS_NONNULL PL_PRINTF(2, 3) struct pl_error *pl_error_advise(struct pl_error *err,
                                                                                const char *format, ...);
void pl_error_free(struct pl_error *err); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_error, pl_error_free)

#define PL_TRY(call) \
    do { \
        struct pl_error *tried_ = (call); \
        if (tried_) \
            return tried_; \
    } while (0)
