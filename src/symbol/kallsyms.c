#include "symbol/kallsyms.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/vec.h"

/* The list gives no sizes. An address further than this past a symbol is in code that it leaves out. */
enum {
    FUNCTION_SIZE_LIMIT = 256 << 10,
    BLOCK_SIZE = 64 << 10
};

struct entry {
    uint64_t address;
    size_t name; /* An offset in `names`. 0 marks the end of code. */
};

struct pl_kallsyms {
    PL_VEC(struct entry) entries;
    struct pl_buffer names;
    bool unsorted;
};

/* "ADDRESS TYPE NAME", and perhaps a tab and a module. */
static void add_line(struct pl_kallsyms *table, struct pl_bytes line)
{
    enum {
        ADDRESS_SIZE = 16,
        NAME_AT = ADDRESS_SIZE + 3
    };
    struct pl_bytes name = pl_bytes_skip(line, NAME_AT);
    if (!name.size || pl_bytes_starts_with(name, PL_LITERAL("__pfx_"))) /* Padding before a function. */
        return;
    struct entry entry = {0};
    for (size_t i = 0; i < ADDRESS_SIZE; i++) /* strtoull() would take longer than all the rest. */
        entry.address = entry.address << 4 | (((line.data[i] & 15) + 9 * (line.data[i] >> 6)) & 15);
    if (!entry.address)
        return;
    const struct entry *last = table->entries.count ? &table->entries.items[table->entries.count - 1] : NULL;
    bool is_code = strchr("tTwW", line.data[ADDRESS_SIZE + 1]);
    if (last && entry.address >= last->address && !is_code && (!last->name || entry.address == last->address))
        return;
    table->unsorted |= last && entry.address < last->address;
    if (is_code) {
        entry.name = table->names.size;
        const uint8_t *tab = memchr(name.data, '\t', name.size);
        pl_buffer_add(&table->names, tab ? pl_bytes_take(name, (size_t)(tab - name.data)) : name);
        pl_buffer_add_byte(&table->names, 0);
    }
    PL_VEC_PUSH(&table->entries, entry);
}

static int by_address(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->address != b->address ? PL_ORDER(a->address, b->address) : PL_ORDER(a->name, b->name);
}

struct pl_kallsyms *pl_kallsyms_read(int fd)
{
    struct pl_kallsyms *table = PL_NEW(struct pl_kallsyms);
    pl_buffer_add_byte(&table->names, 0);
    PL_AUTO_BUFFER text = {0};
    for (ssize_t size; (size = read(fd, pl_buffer_room(&text, BLOCK_SIZE), BLOCK_SIZE)) > 0;) {
        text.size += (size_t)size;
        uint8_t *line = text.data, *limit = text.data + text.size;
        for (uint8_t *end; (end = memchr(line, '\n', (size_t)(limit - line))); line = end + 1)
            add_line(table, pl_bytes_of(line, (size_t)(end - line)));
        text.size = (size_t)(limit - line);
        memmove(text.data, line, text.size);
    }
    if (table->unsorted)
        PL_VEC_SORT(&table->entries, by_address);
    return table;
}

void pl_kallsyms_free(struct pl_kallsyms *table)
{
    if (!table)
        return;
    free(table->entries.items);
    pl_buffer_fini(&table->names);
    free(table);
}

const char *pl_kallsyms_find(const struct pl_kallsyms *table, uint64_t address)
{
    size_t rank = PL_VEC_RANK(&table->entries, address, address);
    if (!rank)
        return NULL;
    struct entry entry = table->entries.items[rank - 1];
    return entry.name && address - entry.address < FUNCTION_SIZE_LIMIT ? (const char *)table->names.data + entry.name
                                                                       : NULL;
}

bool pl_kallsyms_write_core(const struct pl_kallsyms *table, struct pl_buffer *out)
{
    for (size_t i = 0; i < table->entries.count; i++) {
        struct entry entry = table->entries.items[i];
        const char *name = (const char *)table->names.data + entry.name;
        bool is_end = !strcmp(name, "_etext");
        pl_buffer_printf(out, "%016" PRIx64 " %c %s\n", entry.address, entry.name && !is_end ? 't' : 'd',
                         entry.name ? name : "-");
        if (is_end)
            return true;
    }
    return false;
}
