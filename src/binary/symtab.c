#include "binary/symtab.h"

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "binary/libelf_handle.h"

struct pl_symtab {
    PL_VEC(struct pl_symbol) symbols;
};

/* Of `malloc`, `__libc_malloc` and `__GI___libc_malloc`, users know the first. */
static uint8_t rank_of(const char *name, unsigned binding)
{
    size_t underscores = PL_MIN(strspn(name, "_"), (size_t)3);
    return (uint8_t)((binding == STB_LOCAL) * 8 + underscores * 2 + (strchr(name, '@') && !strstr(name, "@@")));
}

static void add_symbol(struct pl_symtab *table, const GElf_Sym *symbol, const char *name, bool in_code)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info), binding = GELF_ST_BIND(symbol->st_info);
    bool is_label = type == STT_NOTYPE && in_code && (binding != STB_LOCAL || symbol->st_size);
    if (name && *name && symbol->st_shndx != SHN_UNDEF && (type == STT_FUNC || type == STT_GNU_IFUNC || is_label))
        PL_VEC_PUSH(&table->symbols,
                    (struct pl_symbol){symbol->st_value, symbol->st_size, name, .rank = rank_of(name, binding)});
}

static bool is_code_section(Elf *handle, size_t index)
{
    GElf_Shdr header;
    return gelf_getshdr(elf_getscn(handle, index), &header) && header.sh_flags & SHF_EXECINSTR;
}

static void add_section_symbols(struct pl_symtab *table, const struct pl_elf *elf)
{
    Elf *handle = pl_elf_handle(elf);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(handle, at));) {
        GElf_Shdr header;
        if (!gelf_getshdr(at, &header) || (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(at, NULL);
        GElf_Sym symbol;
        for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
            bool in_code = GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE && is_code_section(handle, symbol.st_shndx);
            add_symbol(table, &symbol, elf_strptr(handle, header.sh_link, symbol.st_name), in_code);
        }
    }
}

/* The loader's view of the symbols, which needs no section headers. */
struct exports {
    struct pl_bytes symbols, names;
};

static struct pl_bytes dynamic_bytes(const struct pl_elf *elf, int64_t tag)
{
    uint64_t elf_addr = pl_elf_dynamic(elf, tag);
    return elf_addr ? pl_elf_bytes_from(elf, elf_addr) : pl_bytes_of(NULL, 0);
}

static const char *read_export(const struct exports *exports, uint64_t index, Elf64_Sym *symbol)
{
    struct pl_bytes entry = pl_bytes_skip(exports->symbols, index * sizeof(*symbol));
    if (entry.size < sizeof(*symbol))
        return NULL;
    memcpy(symbol, entry.data, sizeof(*symbol));
    return pl_bytes_string_at(exports->names, symbol->st_name);
}

/* Only the hash tables say how many there are. */
static uint64_t count_exports(const struct pl_elf *elf)
{
    struct pl_bytes hash = dynamic_bytes(elf, DT_HASH);
    if (hash.size)
        return pl_bytes_uint_at(hash, 4, 4);
    struct pl_cursor in = pl_cursor_over(dynamic_bytes(elf, DT_GNU_HASH));
    uint64_t buckets = pl_cursor_uint(&in, 4), first = pl_cursor_uint(&in, 4), last = 0;
    pl_cursor_bytes(&in, 4 + 8 * pl_cursor_uint(&in, 4)); /* The Bloom filter. */
    for (uint64_t i = 0; i < buckets && !in.failed; i++) {
        uint64_t chain = pl_cursor_uint(&in, 4);
        last = PL_MAX(last, chain);
    }
    pl_cursor_bytes(&in, 4 * (last - first));
    while (!(pl_cursor_uint(&in, 4) & 1) && !in.failed) /* The low bit ends a chain. */
        last++;
    return in.failed ? 0 : last + 1;
}

/* The first symbol that may have this name, by the GNU hash table, and in `*chain` the hashes from there on. Without
 * that table it is the first of all. */
static uint64_t first_candidate(const struct pl_elf *elf, const char *name, struct pl_bytes *chain)
{
    struct pl_cursor in = pl_cursor_over(dynamic_bytes(elf, DT_GNU_HASH));
    uint64_t buckets = pl_cursor_uint(&in, 4), first = pl_cursor_uint(&in, 4);
    pl_cursor_bytes(&in, 4 + 8 * pl_cursor_uint(&in, 4));
    struct pl_bytes heads = pl_cursor_bytes(&in, 4 * buckets);
    if (in.failed || !buckets)
        return 1;
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    uint64_t index = pl_bytes_uint_at(heads, 4 * (hash % buckets), 4);
    *chain = pl_bytes_skip(pl_cursor_bytes(&in, pl_cursor_left(&in)), 4 * (index - first));
    return index >= first && chain->size ? index : 0;
}

struct pl_definition pl_symtab_find_export(const struct pl_elf *elf, const char *name)
{
    struct exports exports = {dynamic_bytes(elf, DT_SYMTAB), dynamic_bytes(elf, DT_STRTAB)};
    struct pl_bytes chain = {0};
    uint64_t index = first_candidate(elf, name, &chain), end = !index       ? 0
                                                               : chain.size ? index + chain.size / 4
                                                                            : count_exports(elf);
    Elf64_Sym symbol;
    for (const char *found; index < end && (found = read_export(&exports, index, &symbol)); index++) {
        if (symbol.st_shndx != SHN_UNDEF && !strcmp(found, name))
            return (struct pl_definition){symbol.st_value, symbol.st_size};
        if (pl_bytes_uint_at(chain, 0, 4) & 1)
            break;
        chain = pl_bytes_skip(chain, 4);
    }
    return (struct pl_definition){0};
}

void pl_symtab_each(const struct pl_elf *elf, const char *prefix,
                    void (*visit)(void *self, const char *name, struct pl_definition definition), void *self)
{
    struct exports tables[] = {{dynamic_bytes(elf, DT_SYMTAB), dynamic_bytes(elf, DT_STRTAB)},
                               {pl_elf_section(elf, ".symtab").bytes, pl_elf_section(elf, ".strtab").bytes}};
    uint64_t counts[] = {count_exports(elf), UINT64_MAX};
    size_t prefix_size = strlen(prefix);
    for (size_t table = 0; table < PL_COUNT(tables); table++) {
        Elf64_Sym symbol;
        const char *name;
        for (uint64_t i = 1; i < counts[table] && (name = read_export(&tables[table], i, &symbol)); i++) {
            if (symbol.st_shndx != SHN_UNDEF && !strncmp(name, prefix, prefix_size))
                visit(self, name, (struct pl_definition){symbol.st_value, symbol.st_size});
        }
    }
}

static void add_exports(struct pl_symtab *table, const struct pl_elf *elf, const struct exports *exports)
{
    Elf64_Sym symbol;
    const char *name;
    for (uint64_t i = 1, count = count_exports(elf); i < count && (name = read_export(exports, i, &symbol)); i++)
        add_symbol(table, &symbol, name, false);
}

static int by_start_then_merit(const void *left, const void *right)
{
    const struct pl_symbol *a = left, *b = right;
    if (a->start != b->start)
        return PL_ORDER(a->start, b->start);
    if (!a->size != !b->size)
        return a->size ? -1 : 1;
    if (a->rank != b->rank)
        return PL_ORDER(a->rank, b->rank);
    size_t a_size = strcspn(a->name, "@"), b_size = strcspn(b->name, "@");
    return a_size != b_size ? PL_ORDER(a_size, b_size) : strcmp(a->name, b->name);
}

static void sort_and_drop_aliases(struct pl_symtab *table)
{
    PL_VEC_SORT(&table->symbols, by_start_then_merit);
    size_t kept = 0;
    for (size_t i = 0; i < table->symbols.count; i++) {
        if (!kept || table->symbols.items[kept - 1].start != table->symbols.items[i].start)
            table->symbols.items[kept++] = table->symbols.items[i];
    }
    table->symbols.count = kept;
}

/* A slot of the global offset table, and the function that the loader puts there. */
struct slot {
    uint64_t elf_addr;
    const char *name;
};
typedef PL_VEC(struct slot) slot_list;

static int by_slot(const void *left, const void *right)
{
    return PL_ORDER(((const struct slot *)left)->elf_addr, ((const struct slot *)right)->elf_addr);
}

static void add_slots(const struct pl_symtab *table, const struct exports *exports, struct pl_bytes relocations,
                      slot_list *slots)
{
    for (struct pl_cursor in = pl_cursor_over(relocations); pl_cursor_left(&in) >= sizeof(Elf64_Rela);) {
        uint64_t elf_addr = pl_cursor_uint(&in, 8), info = pl_cursor_uint(&in, 8), addend = pl_cursor_uint(&in, 8);
        if (ELF64_R_TYPE(info) == PL_ARCH_RELOCATION_RELATIVE)
            continue;
        /* With no symbol, the addend is the function that picks an implementation. */
        Elf64_Sym symbol;
        const struct pl_symbol *picker = ELF64_R_SYM(info) ? NULL : pl_symtab_find(table, addend);
        const char *name =
            picker && picker->start == addend ? picker->name : read_export(exports, ELF64_R_SYM(info), &symbol);
        if (name && *name)
            PL_VEC_PUSH(slots, (struct slot){elf_addr, name});
    }
}

static void add_stubs_of(struct pl_symtab *table, struct pl_elf_part stubs, const slot_list *slots)
{
    for (struct pl_plt_stub stub = {0}; pl_arch_plt_next_stub(stubs.bytes, stubs.elf_addr, stub.jump_end, &stub);) {
        size_t rank = PL_VEC_RANK(slots, elf_addr, stub.slot_addr);
        if (rank && slots->items[rank - 1].elf_addr == stub.slot_addr)
            PL_VEC_PUSH(&table->symbols, (struct pl_symbol){stubs.elf_addr + stub.start, stub.size,
                                                            slots->items[rank - 1].name, .stub = true});
    }
}

static void add_stubs(struct pl_symtab *table, const struct pl_elf *elf, const struct exports *exports)
{
    slot_list slots = {0};
    add_slots(table, exports, pl_elf_section(elf, ".rela.plt").bytes, &slots);
    add_slots(table, exports, pl_elf_section(elf, ".rela.dyn").bytes, &slots);
    PL_VEC_SORT(&slots, by_slot);
    struct pl_elf_part stubs;
    for (size_t i = 0; (stubs = pl_elf_stubs(elf, i)).bytes.size; i++)
        add_stubs_of(table, stubs, &slots);
    free(slots.items);
}

struct pl_symtab *pl_symtab_load(const struct pl_elf *elf, const struct pl_elf *debug, const struct pl_elf *mini)
{
    struct pl_symtab *table = PL_NEW(struct pl_symtab);
    struct exports exports = {dynamic_bytes(elf, DT_SYMTAB), dynamic_bytes(elf, DT_STRTAB)};
    const struct pl_elf *files[] = {elf, debug, mini};
    for (size_t i = 0; i < PL_COUNT(files); i++) {
        if (files[i])
            add_section_symbols(table, files[i]);
    }
    if (!pl_elf_section(elf, ".dynsym").bytes.size)
        add_exports(table, elf, &exports);
    sort_and_drop_aliases(table);
    if (pl_elf_is_native(elf)) {
        add_stubs(table, elf, &exports);
        sort_and_drop_aliases(table);
    }
    return table;
}

void pl_symtab_free(struct pl_symtab *table)
{
    if (table)
        free(table->symbols.items);
    free(table);
}

const struct pl_symbol *pl_symtab_find(const struct pl_symtab *table, uint64_t elf_addr)
{
    enum {
        NESTED_LIMIT = 4
    }; /* Labels and second entry points can lie inside a function. */
    size_t rank = PL_VEC_RANK(&table->symbols, start, elf_addr);
    for (size_t back = 1; back <= PL_MIN(rank, (size_t)NESTED_LIMIT); back++) {
        const struct pl_symbol *symbol = &table->symbols.items[rank - back];
        if (elf_addr - symbol->start < symbol->size)
            return symbol;
    }
    return rank ? &table->symbols.items[rank - 1] : NULL;
}
