/* Lets a program unwind itself. */
#pragma once

#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>

#include "record/space.h"

struct own_code {
    struct pl_modules *modules;
    struct pl_space space;
};

static inline void own_code_add(void *self, const struct pl_mapping *mapping)
{
    struct own_code *own = self;
    pl_space_add(&own->space, own->modules, getpid(), mapping);
}

/* By this path, qemu-user lists the program's mappings instead of its own. */
static inline void own_code_reload(struct own_code *own)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    PL_AUTO_FREE char *text = NULL;
    size_t size = 0;
    if (maps && getdelim(&text, &size, 0, maps) > 0)
        pl_maps_parse(text, own_code_add, own);
    if (maps)
        fclose(maps);
}

static inline void own_code_init(struct own_code *own)
{
    *own = (struct own_code){.modules = pl_modules_new()};
    own_code_reload(own);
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
