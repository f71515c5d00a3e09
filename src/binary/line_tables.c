#include "binary/line_tables.h"

#include <dwarf.h>

#include "base/string_pool.h"

enum {
    ROWS_FOR_EACH_HANDLE = 4096,
    ROWS_FOR_EACH_UNIT = 16
};

/* It holds up to the next row's start. */
struct row {
    uint64_t start;
    uint32_t file, line; /* PL_NO_ID and 0 between runs of code. */
};

struct table {
    uint64_t offset; /* In .debug_line. Units may share a table. */
    PL_VEC(struct row) rows;
    pl_ids paths;
};

struct pl_line_tables {
    Dwarf *dwarf, *shared, *scratch;
    size_t scratch_rows, scratch_row_limit;
    PL_TABLE(struct table) tables;
    struct pl_strings paths;
};

struct pl_line_tables *pl_line_tables_new(Dwarf *dwarf, Dwarf *shared, size_t unit_count)
{
    struct pl_line_tables *tables = PL_NEW(struct pl_line_tables);
    /* A new handle reads the units' headers again, so it must serve for long enough to be worth that. */
    *tables = (struct pl_line_tables){dwarf, shared,
                                      .scratch_row_limit = ROWS_FOR_EACH_HANDLE + ROWS_FOR_EACH_UNIT * unit_count};
    return tables;
}

void pl_line_tables_free(struct pl_line_tables *tables)
{
    if (!tables)
        return;
    for (size_t i = 0; i < tables->tables.count; i++) {
        free(tables->tables.items[i].rows.items);
        pl_ids_fini(&tables->tables.items[i].paths);
    }
    PL_TABLE_FINI(&tables->tables);
    pl_strings_fini(&tables->paths);
    dwarf_end(tables->scratch);
    free(tables);
}

static struct row row_of(Dwarf_Line *line)
{
    Dwarf_Addr elf_addr = 0;
    Dwarf_Files *files;
    size_t file;
    int number;
    bool is_end;
    if (dwarf_lineaddr(line, &elf_addr) || dwarf_lineendsequence(line, &is_end) || is_end ||
        dwarf_lineno(line, &number))
        return (struct row){elf_addr, PL_NO_ID};
    return (struct row){elf_addr, dwarf_line_file(line, &files, &file) ? PL_NO_ID : (uint32_t)file, (uint32_t)number};
}

/* Rows come sorted. Of those with one address, the last counts. */
static void add_row(struct table *table, struct row row)
{
    if (table->rows.count && table->rows.items[table->rows.count - 1].start == row.start)
        table->rows.count--;
    const struct row *last = table->rows.count ? &table->rows.items[table->rows.count - 1] : NULL;
    if (!last || last->file != row.file || last->line != row.line)
        PL_VEC_PUSH(&table->rows, row);
}

struct parsed {
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t file_count, line_count;
};

/* Before DWARF 5 a table needs its unit, and to find that, libdw touches the header of every unit before it. */
static bool parse(Dwarf *scratch, Dwarf_Die *unit, uint64_t offset, struct parsed *out)
{
    Dwarf_Half version;
    Dwarf_Off next;
    Dwarf_CU *none = NULL;
    Dwarf_Die twin;
    if (!dwarf_cu_info(unit->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL) && version >= 5)
        return !dwarf_next_lines(scratch, offset, &next, &none, &out->files, &out->file_count, &out->lines,
                                 &out->line_count);
    return dwarf_offdie(scratch, dwarf_dieoffset(unit), &twin) &&
           !dwarf_getsrclines(&twin, &out->lines, &out->line_count) &&
           !dwarf_getsrcfiles(&twin, &out->files, &out->file_count);
}

static void copy_table(struct pl_line_tables *tables, struct parsed parsed, struct table *table)
{
    for (size_t i = 0; i < parsed.file_count; i++) {
        const char *path = dwarf_filesrc(parsed.files, i, NULL, NULL);
        PL_VEC_PUSH(&table->paths, path ? pl_strings_intern(&tables->paths, pl_bytes_text(path)) : 0);
    }
    for (size_t i = 0; i < parsed.line_count; i++)
        add_row(table, row_of(dwarf_onesrcline(parsed.lines, i)));
    tables->scratch_rows += parsed.line_count + parsed.file_count;
}

static void read_table(struct pl_line_tables *tables, Dwarf_Die *unit, struct table *table)
{
    if (!tables->scratch) {
        tables->scratch = dwarf_begin_elf(dwarf_getelf(tables->dwarf), DWARF_C_READ, NULL);
        if (!tables->scratch)
            return;
        dwarf_setalt(tables->scratch, tables->shared); /* Or libdw would search for one by itself. */
    }
    struct parsed parsed;
    if (parse(tables->scratch, unit, table->offset, &parsed))
        copy_table(tables, parsed, table);
    if (tables->scratch_rows > tables->scratch_row_limit) {
        dwarf_end(PL_MOVE(tables->scratch));
        tables->scratch_rows = 0;
    }
}

/* NULL if the unit has none. Valid until the next call. */
static const struct table *table_of(struct pl_line_tables *tables, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset))
        return NULL;
    size_t known = tables->tables.count;
    uint32_t id = PL_TABLE_INTERN_KEY(&tables->tables, (struct table){offset}, sizeof(offset));
    if (id == known)
        read_table(tables, unit, &tables->tables.items[id]);
    return &tables->tables.items[id];
}

static const char *path_in(const struct pl_line_tables *tables, const struct table *table, uint64_t number)
{
    return table && number < table->paths.count ? pl_strings_text(&tables->paths, table->paths.items[number]) : NULL;
}

struct pl_source_frame pl_line_tables_find(struct pl_line_tables *tables, Dwarf_Die *unit, uint64_t elf_addr)
{
    const struct table *table = table_of(tables, unit);
    size_t rank = table ? PL_VEC_RANK(&table->rows, start, elf_addr) : 0;
    if (!rank)
        return (struct pl_source_frame){0};
    struct row row = table->rows.items[rank - 1];
    return (struct pl_source_frame){.file = path_in(tables, table, row.file), .line = row.line};
}

const char *pl_line_tables_file(struct pl_line_tables *tables, Dwarf_Die *unit, uint64_t number)
{
    if (dwarf_cu_getdwarf(unit->cu) == tables->dwarf)
        return path_in(tables, table_of(tables, unit), number);
    Dwarf_Files *files;
    return dwarf_getsrcfiles(unit, &files, NULL) ? NULL : dwarf_filesrc(files, number, NULL, NULL);
}
