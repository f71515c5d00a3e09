/* Naming addresses in a binary: its links to debug files, lines, inlined calls and symbols. No other file is opened. */
#include "binary/elf.h"
#include "fuzz.h"
#include "symbol/module_symbols.h"

static int open_nothing(void *self, unsigned view, const char *path)
{
    *(size_t *)self += view + strlen(path);
    return -1;
}

static int download_nothing(void *self, struct pl_bytes build_id)
{
    *(size_t *)self += build_id.size;
    return -1;
}

static void run_nothing(const void *self, void (*work)(void *argument), void *argument)
{
    (void)self, (void)work, (void)argument;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const folders[] = {"/debug", NULL};
    PL_AUTO_BUFFER image = copy_of(data, size);
    struct pl_elf *elf = pl_elf_from_buffer(&image);
    if (!elf)
        return 0;
    size_t sum = 0;
    uint64_t start = pl_elf_section(elf, ".text").elf_addr;
    struct pl_debug_search search = {"/program", folders, 1, open_nothing, download_nothing, &sum, {run_nothing}};
    struct pl_module_symbols *symbols = pl_module_symbols_open(elf, &search, NULL);
    PL_AUTO(pl_profile) profile = pl_profile_new();
    struct pl_symbol_answer answer = {0};
    for (uint64_t offset = 0; offset < 512; offset += 11) {
        pl_module_symbols_find(symbols, start + offset, &answer);
        pl_symbol_answer_add(&answer, profile, 0);
    }
    free(answer.frames.items);
    pl_module_symbols_close(symbols);
    return 0;
}
