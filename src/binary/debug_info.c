#include "binary/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/string_pool.h"
#include "binary/debug_links.h"
#include "binary/debug_unpack.h"
#include "binary/libelf_handle.h"
#include "binary/line_tables.h"

enum {
    NESTING_LIMIT = 256,
    REFERENCE_LIMIT = 8
};

/* A run of addresses, and the entry in `dies` that describes it. */
struct range {
    uint64_t start, end;
    uint32_t die;
};

struct range_index {
    PL_VEC(struct range) ranges;
    PL_VEC(Dwarf_Die) dies;
};

struct unit {
    Dwarf_Die contents; /* For split DWARF, this is in the .dwo file. */
    bool indexed;
    struct range_index functions;
};

struct pl_debug_info {
    struct pl_elf *elf, *unpacked, *shared_unpacked;
    struct pl_debug_guard guard;
    Dwarf *dwarf, *shared;
    struct range_index unit_ranges;
    PL_VEC(struct unit) units; /* In step with the DIEs above. */
    struct pl_line_tables *lines;
    struct pl_strings strings;
    const char *obstacle;
};

static bool index_add(struct range_index *index, Dwarf_Die *die)
{
    size_t before = index->ranges.count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        if (start > 1 && start < end) /* Linkers move the code that they discard to 0 or 1. */
            PL_VEC_PUSH(&index->ranges, (struct range){start, end, (uint32_t)index->dies.count});
    }
    if (index->ranges.count > before)
        PL_VEC_PUSH(&index->dies, *die);
    return index->ranges.count > before;
}

static int by_start(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->start != b->start ? PL_ORDER(a->start, b->start) : PL_ORDER(b->die, a->die);
}

static uint32_t index_find(const struct range_index *index, uint64_t elf_addr)
{
    size_t rank = PL_VEC_RANK(&index->ranges, start, elf_addr);
    return rank && elf_addr < index->ranges.items[rank - 1].end ? index->ranges.items[rank - 1].die : PL_NO_ID;
}

static void index_fini(struct range_index *index)
{
    free(index->ranges.items);
    free(index->dies.items);
}

bool pl_debug_info_present(const struct pl_elf *elf)
{
    return pl_elf_section(elf, ".debug_info").bytes.size || pl_elf_section(elf, ".zdebug_info").bytes.size;
}

static Dwarf *begin(struct pl_elf *elf, struct pl_elf **unpacked)
{
    *unpacked = pl_debug_unpack(elf);
    return dwarf_begin_elf(pl_elf_handle(*unpacked ? *unpacked : elf), DWARF_C_READ, NULL);
}

/* A pass over units leaves megabytes resident, of which lookups need little. */
static void release_pages(const struct pl_debug_info *info)
{
    pl_elf_release(info->elf, pl_elf_section(info->elf, ".debug_info").bytes);
    pl_elf_release(info->elf, pl_elf_section(info->elf, ".debug_line").bytes);
}

struct pl_debug_info *pl_debug_info_open(struct pl_elf *elf, struct pl_elf *shared, struct pl_debug_guard guard)
{
    struct pl_debug_info *info = PL_NEW(struct pl_debug_info);
    *info = (struct pl_debug_info){elf, .guard = guard};
    info->dwarf = begin(elf, &info->unpacked);
    if (!info->dwarf)
        info->obstacle = "its debug information is damaged, or in a form that elfutils can't read";
    if (info->dwarf && shared)
        info->shared = begin(shared, &info->shared_unpacked);
    if (info->dwarf && !info->shared) {
        pl_elf_close(info->shared_unpacked);
        info->shared = pl_debug_links_begin_empty(&info->shared_unpacked);
    }
    if (info->dwarf)
        dwarf_setalt(info->dwarf, info->shared);
    /* Clang writes no .debug_aranges, so ask each unit for its own addresses. */
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; !dwarf_get_units(info->dwarf, unit, &unit, NULL, NULL, &die, NULL);) {
        if (die.addr && index_add(&info->unit_ranges, &die))
            PL_VEC_PUSH(&info->units, (struct unit){.contents = die});
    }
    PL_VEC_SORT(&info->unit_ranges.ranges, by_start);
    info->lines = pl_line_tables_new(info->dwarf, info->shared, info->units.count);
    release_pages(info);
    return info;
}

void pl_debug_info_close(struct pl_debug_info *info)
{
    if (!info)
        return;
    for (size_t i = 0; i < info->units.count; i++)
        index_fini(&info->units.items[i].functions);
    free(info->units.items);
    index_fini(&info->unit_ranges);
    pl_strings_fini(&info->strings);
    pl_line_tables_free(info->lines);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared);
    pl_elf_close(info->unpacked);
    pl_elf_close(info->shared_unpacked);
    free(info);
}

const char *pl_debug_info_obstacle(const struct pl_debug_info *info)
{
    return info->obstacle;
}

static bool is_type_scope(int tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static void index_functions(struct range_index *index, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth > NESTING_LIMIT || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration))
            continue;
        if (tag == DW_TAG_subprogram)
            index_add(index, &die);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            tag == DW_TAG_lexical_block || is_type_scope(tag))
            index_functions(index, &die, depth + 1);
    } while (!dwarf_siblingof(&die, &die));
}

static void index_unit(struct pl_debug_info *info, struct unit *unit)
{
    uint8_t type;
    unit->indexed = true;
    if (!dwarf_cu_info(unit->contents.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) && type == DW_UT_skeleton) {
        if (pl_debug_links_enter_split(&unit->contents, info->unpacked ? -1 : pl_elf_fd(info->elf), info->guard))
            dwarf_setalt(dwarf_cu_getdwarf(unit->contents.cu), info->shared);
        else
            info->obstacle = "its split debug information (.dwo files) wasn't found, and a .dwp package can't "
                             "be read; keep the .dwo files, or build without -gsplit-dwarf";
    }
    index_functions(&unit->functions, &unit->contents, 0);
    PL_VEC_SORT(&unit->functions.ranges, by_start);
    release_pages(info);
}

static const char *keep(struct pl_debug_info *info, struct pl_buffer *text)
{
    return pl_strings_text(&info->strings, pl_strings_intern(&info->strings, pl_buffer_bytes(text)));
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? 0 : (uint32_t)value;
}

static const char *whole_path(struct pl_debug_info *info, Dwarf_Die *unit, const char *path)
{
    const char *folder = path && *path != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;
    if (!folder || !strncmp(path, folder, strlen(folder)))
        return path;
    PL_AUTO_BUFFER whole = {0};
    pl_buffer_printf(&whole, "%s/%s", folder, path + (strncmp(path, "./", 2) ? 0 : 2));
    return keep(info, &whole);
}

/* dwarf_decl_file() takes file 0 for none, though in DWARF 5 it is the unit's own source. */
static const char *file_of(struct pl_debug_info *info, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Half version;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) || (!index && version < 5))
        return NULL;
    return whole_path(info, &unit, pl_line_tables_file(info->lines, &unit, index));
}

static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    for (int i = 0; i < REFERENCE_LIMIT; i++) {
        Dwarf_Die next;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
             !dwarf_attr(&die, DW_AT_specification, &attribute)) ||
            !dwarf_formref_die(&attribute, &next))
            break;
        die = next;
    }
    return die;
}

/* Moves `*scope` to its child that has `die` beneath it. Entries have no links to their parents, but each lies between
 * its parent and its parent's next sibling. */
static bool enter_ancestor(Dwarf_Die *scope, Dwarf_Die *die)
{
    Dwarf_Die child, next;
    Dwarf_Off target = dwarf_dieoffset(die);
    if (dwarf_child(scope, &child))
        return false;
    while (!dwarf_siblingof(&child, &next) && dwarf_dieoffset(&next) <= target)
        child = next;
    if (dwarf_dieoffset(&child) >= target)
        return false;
    *scope = child;
    return true;
}

/* The entry that says where a function is declared. GCC says it of a lambda's type, and not of its operator. */
static Dwarf_Die place_of(Dwarf_Die *function)
{
    const char *name = number_of(function, DW_AT_decl_line) ? NULL : text_of(function, DW_AT_name);
    if (!name || !pl_bytes_starts_with(pl_bytes_text(name), PL_LITERAL("operator()")))
        return *function;
    Dwarf_Die declaration = declaration_of(*function), scope;
    if (!dwarf_diecu(&declaration, &scope, NULL, NULL))
        return *function;
    for (int depth = 0; depth < NESTING_LIMIT && enter_ancestor(&scope, &declaration);)
        depth++;
    return is_type_scope(dwarf_tag(&scope)) ? scope : *function;
}

static void add_scopes(struct pl_buffer *name, Dwarf_Die *die)
{
    Dwarf_Die scope;
    if (!dwarf_diecu(die, &scope, NULL, NULL))
        return;
    for (int depth = 0; depth < NESTING_LIMIT && enter_ancestor(&scope, die); depth++) {
        const char *scope_name = dwarf_diename(&scope);
        int tag = dwarf_tag(&scope);
        if (!scope_name)
            scope_name = tag == DW_TAG_namespace ? "(anonymous namespace)" : is_type_scope(tag) ? "{unnamed}" : NULL;
        if (scope_name)
            pl_buffer_printf(name, "%s::", scope_name);
    }
}

static bool has_scoped_names(Dwarf_Die *unit)
{
    uint32_t language = number_of(unit, DW_AT_language);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 || language == DW_LANG_Rust;
}

static const char *name_of(struct pl_debug_info *info, struct unit *unit, Dwarf_Die *function)
{
    const char *name = text_of(function, DW_AT_name);
    if (!has_scoped_names(&unit->contents))
        return name; /* In C, a linkage name is an internal alias. */
    const char *linkage_name = text_of(function, DW_AT_linkage_name);
    if (!linkage_name)
        linkage_name = text_of(function, DW_AT_MIPS_linkage_name);
    if (linkage_name || !name)
        return linkage_name;
    /* GCC gives no linkage name to what has no external linkage. */
    PL_AUTO_BUFFER qualified = {0};
    Dwarf_Die declaration = declaration_of(*function);
    add_scopes(&qualified, &declaration);
    pl_buffer_add_text(&qualified, name);
    return keep(info, &qualified);
}

/* Moves `*scope` to the call inlined in it that holds the address. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t elf_addr, unsigned depth)
{
    Dwarf_Die die;
    if (depth > NESTING_LIMIT || dwarf_child(scope, &die))
        return false;
    do {
        int tag = dwarf_tag(&die);
        bool found = tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, elf_addr) > 0;
        /* A block needn't state its own addresses. */
        if (found || (tag == DW_TAG_lexical_block && enter_inlined(&die, elf_addr, depth + 1))) {
            *scope = die;
            return true;
        }
    } while (!dwarf_siblingof(&die, &die));
    return false;
}

void pl_debug_info_find(struct pl_debug_info *info, uint64_t elf_addr, pl_source_frames *out)
{
    uint32_t unit_id = index_find(&info->unit_ranges, elf_addr);
    if (unit_id == PL_NO_ID)
        return;
    struct unit *unit = &info->units.items[unit_id];
    if (!unit->indexed)
        index_unit(info, unit);

    Dwarf_Die *skeleton = &info->unit_ranges.dies.items[unit_id];
    struct pl_source_frame frame = pl_line_tables_find(info->lines, skeleton, elf_addr);
    frame.file = whole_path(info, skeleton, frame.file);
    uint32_t function = index_find(&unit->functions, elf_addr);
    if (function == PL_NO_ID) {
        PL_VEC_PUSH(out, frame);
        return;
    }

    Dwarf_Die scopes[PL_INLINE_DEPTH_LIMIT];
    size_t depth = 0;
    Dwarf_Die scope = unit->functions.dies.items[function];
    do
        scopes[depth++] = scope;
    while (depth < PL_COUNT(scopes) && enter_inlined(&scope, elf_addr, 0));
    while (depth--) {
        frame.name = name_of(info, unit, &scopes[depth]);
        Dwarf_Die place = place_of(&scopes[depth]);
        frame.declared_file = file_of(info, &place, DW_AT_decl_file);
        frame.declared_line = number_of(&place, DW_AT_decl_line);
        PL_VEC_PUSH(out, frame);
        frame.file = file_of(info, &scopes[depth], DW_AT_call_file);
        frame.line = number_of(&scopes[depth], DW_AT_call_line);
    }
}
