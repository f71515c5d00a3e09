/* Lets a program unwind itself. */
#pragma once

#include <ucontext.h>
#include <unistd.h>

#include "record/space.h"

struct own_code {
    struct pl_modules *modules;
    struct pl_space space;
};

static inline void own_code_init(struct own_code *own)
{
    *own = (struct own_code){.modules = pl_modules_new()};
    pl_space_reload(&own->space, own->modules, getpid());
}

static inline void own_code_fini(struct own_code *own)
{
    pl_space_clear(&own->space);
    pl_modules_free(own->modules);
}

/* They hold until the function that uses this returns. */
#define OWN_REGISTERS(registers) \
    do { \
        static ucontext_t context_; \
        getcontext(&context_); \
        registers_from_context(&context_, registers); \
    } while (0)

static inline void registers_from_context(const ucontext_t *context, struct pl_registers *registers)
{
    for (unsigned reg = 0; reg < PL_REG_COUNT; reg++)
        registers->value[reg] =
            pl_bytes_uint_at(pl_bytes_of(context, sizeof(*context)), pl_arch_signal_context_offset(reg), 8);
}
