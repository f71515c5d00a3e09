/* This CPU's machine code to text, through Capstone, which is loaded only when a decoder is opened. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct pl_decoded {
    uint32_t size;
    const char *mnemonic, *operands; /* In the maker's syntax. Valid until the next instruction is decoded. */
    uint64_t target_addr;            /* Where a direct call or jump leads, or 0. */
    uint64_t slot_addr;              /* Where an indirect one reads its target, if that is a fixed place; or 0. */
};

struct pl_decoder;

/* The caller owns *out. */
PL_MUST_USE struct pl_error *pl_decoder_open(struct pl_decoder **out);
void pl_decoder_close(struct pl_decoder *decoder); /* Accepts NULL. */

/* The first instruction of `code`, which must not be empty. One that Capstone doesn't know is "(unknown)". */
struct pl_decoded pl_decoder_decode(struct pl_decoder *decoder, struct pl_bytes code, uint64_t elf_addr);
