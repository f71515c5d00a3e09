#include "runtime/hotspot/methods.h"

#include "base/clock.h"
#include "base/text.h"

/* A concurrent collector unloads classes some time after it has counted the collection. */
#define TRUST_NS (200 * PL_MS)
/* A method that has been on no stack for this long is taken to have ended before its place was given away. */
#define LINGER_NS (2 * PL_SECOND)

enum {
    HAS_LINE_TABLE = 1,
    LONG_PAIR = 0xff,
    FIRST_READ = 512,
    BODY_SIZE_LIMIT = 512 << 10,
    SIZE_LIMIT = 32 << 20,
};

void pl_jvm_methods_fini(struct pl_jvm_methods *methods)
{
    for (size_t i = 0; i < methods->table.count; i++)
        free(methods->table.items[i].lines.items);
    PL_TABLE_FINI(&methods->table);
    pl_strings_fini(&methods->strings);
    pl_buffer_fini(&methods->body);
    pl_buffer_fini(&methods->text);
    pl_buffer_fini(&methods->name);
    pl_buffer_fini(&methods->file);
    *methods = (struct pl_jvm_methods){0};
}

/* One read is usually enough for an object of unknown size, since more of the JVM's memory follows it. */
static struct pl_bytes peek(const struct pl_jvm *vm, uint64_t proc_addr, struct pl_buffer *into)
{
    into->size = 0;
    into->size = pl_memory_read(&vm->host->memory, proc_addr, pl_buffer_room(into, FIRST_READ), FIRST_READ);
    return pl_buffer_bytes(into);
}

/* Class files write a character beyond 16 bits as two surrogates, of three bytes each. */
static void add_modified_utf8(struct pl_buffer *out, struct pl_bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        const uint8_t *at = text.data + i;
        if (text.size - i >= 6 && at[0] == 0xed && at[1] >> 4 == 0xa && at[3] == 0xed && at[4] >> 4 == 0xb) {
            pl_text_add_character(
                out, 0x10000U + ((at[1] & 15U) << 16 | (at[2] & 63U) << 10 | (at[4] & 15U) << 6 | (at[5] & 63U)));
            i += 5;
        } else {
            pl_buffer_add_byte(out, *at);
        }
    }
}

static bool add_symbol(struct pl_jvm_methods *methods, const struct pl_jvm *vm, uint64_t symbol, struct pl_buffer *out)
{
    uint64_t length = pl_bytes_uint_at(peek(vm, symbol, &methods->text), vm->layout.symbol_length, 2);
    uint64_t size = vm->layout.symbol_body + length;
    if (!length || (size > methods->text.size && !pl_jvm_copy(vm, symbol, size, &methods->text)))
        return false;
    struct pl_bytes text = pl_bytes_of(methods->text.data + vm->layout.symbol_body, length);
    add_modified_utf8(out, text);
    return !memchr(text.data, 0, text.size) && !memchr(text.data, ';', text.size); /* No name may hold these. */
}

/* A hidden class has its address in its name, and in JDK 17 a lambda's has a serial number. Without them, two runs can
 * be compared. Returns whether the JVM made the class as glue. */
static bool tidy_class_name(struct pl_buffer *name)
{
    const char *text = pl_buffer_text(name), *address = strstr(text, "+0x"), *lambda = strstr(text, "$$Lambda");
    bool is_glue = (address && lambda) || (!strncmp(text, "java/lang/invoke/", strlen("java/lang/invoke/")) &&
                                           (address || strstr(text, "$Holder")));
    if (address)
        name->size = (size_t)((lambda && lambda < address ? lambda + strlen("$$Lambda") : address) - text);
    for (size_t i = 0; i < name->size; i++)
        name->data[i] = name->data[i] == '/' ? '.' : name->data[i];
    return is_glue;
}

static struct pl_bytes keep(struct pl_jvm_methods *methods, const struct pl_buffer *text)
{
    size_t known = pl_strings_count(&methods->strings);
    uint32_t id = pl_strings_intern(&methods->strings, pl_buffer_bytes(text));
    methods->size += id >= known ? text->size : 0;
    return pl_strings_get(&methods->strings, id);
}

static bool read_names(struct pl_jvm_methods *methods, const struct pl_jvm *vm, uint64_t pool, uint64_t name_index,
                       struct pl_jvm_method *method)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    struct pl_buffer *name = &methods->name, *file = &methods->file;
    struct pl_bytes header = peek(vm, pool, &methods->text);
    uint64_t holder = pl_bytes_uint_at(header, layout->pool_holder, 8), entries = pool + layout->pool_size;
    uint64_t length = pl_bytes_uint_at(header, layout->pool_length, 4);
    uint64_t source_index = pl_bytes_uint_at(header, layout->source_index, 2);
    name->size = file->size = 0;
    if (!name_index || name_index >= length || source_index >= length ||
        !add_symbol(methods, vm, pl_jvm_pointer(vm, holder + layout->class_name), name))
        return false;

    struct pl_bytes owner = pl_buffer_bytes(name);
    pl_buffer_add(file, pl_bytes_take(owner, owner.size - pl_text_basename(owner).size));
    method->is_glue = tidy_class_name(name);
    pl_buffer_add_byte(name, '.');
    if (!add_symbol(methods, vm, pl_jvm_pointer(vm, entries + name_index * 8), name))
        return false;
    if (!source_index || method->is_glue ||
        !add_symbol(methods, vm, pl_jvm_pointer(vm, entries + source_index * 8), file))
        file->size = 0;
    method->name = keep(methods, name);
    method->file = keep(methods, file);
    return true;
}

static uint32_t unpack_signed(const struct pl_jvm *vm, struct pl_cursor *in)
{
    uint32_t value = pl_jvm_unpack(vm, in);
    return value >> 1 ^ -(value & 1);
}

/* Pairs of differences, mostly in one byte each (CompressedLineNumberReadStream, in oops/method.cpp). */
static void read_lines(const struct pl_jvm *vm, struct pl_bytes table, struct pl_jvm_method *method)
{
    struct pl_cursor in = pl_cursor_over(table);
    struct pl_jvm_line pair = {0};
    for (uint32_t byte; (byte = (uint32_t)pl_cursor_uint(&in, 1)) && method->lines.count <= UINT16_MAX;) {
        pair.bci += byte == LONG_PAIR ? unpack_signed(vm, &in) : byte >> 3;
        pair.line += byte == LONG_PAIR ? unpack_signed(vm, &in) : byte & 7;
        PL_VEC_PUSH(&method->lines, pair);
    }
    method->first_line = method->lines.count ? method->lines.items[0].line : 0;
}

static bool read_method(struct pl_jvm_methods *methods, const struct pl_jvm *vm, struct pl_jvm_method *method)
{
    const struct pl_jvm_layout *layout = &vm->layout;
    uint64_t body_addr = pl_jvm_pointer(vm, method->proc_addr + layout->const_method);
    if (!body_addr || body_addr % 8)
        return false;
    struct pl_bytes body = peek(vm, body_addr, &methods->body);
    uint64_t size = PL_MIN(pl_bytes_uint_at(body, layout->method_words, 4) * 8, (uint64_t)BODY_SIZE_LIMIT);
    method->bytecodes = body_addr + layout->const_method_size;
    method->code_size = (uint32_t)pl_bytes_uint_at(body, layout->code_size, 2);
    if (size < layout->const_method_size + method->code_size ||
        !read_names(methods, vm, pl_bytes_uint_at(body, layout->constants, 8),
                    pl_bytes_uint_at(body, layout->name_index, 2), method) ||
        (size > body.size && !pl_jvm_copy(vm, body_addr, size, &methods->body)))
        return false;
    body = pl_bytes_take(pl_buffer_bytes(&methods->body), size);
    if (pl_bytes_uint_at(body, layout->method_flags, 1) & HAS_LINE_TABLE)
        read_lines(vm, pl_bytes_skip(body, layout->const_method_size + method->code_size), method);
    return true;
}

static struct pl_jvm_method *latest_at(struct pl_jvm_methods *methods, const struct pl_jvm *vm, uint64_t proc_addr)
{
    if (!proc_addr || proc_addr % 8)
        return NULL;
    if (methods->size > SIZE_LIMIT)
        pl_jvm_methods_fini(methods);
    uint32_t id = PL_TABLE_FIND(&methods->table, &proc_addr, sizeof(proc_addr));
    struct pl_jvm_method *known = id == PL_NO_ID ? NULL : &methods->table.items[id];
    if (known && (vm->sample_ns <= known->read_ns ||
                  (vm->sample_ns < known->read_ns + TRUST_NS && known->collections == vm->collections)))
        return known;

    struct pl_jvm_method fresh = {proc_addr, .read_ns = vm->now_ns, .collections = vm->collections};
    if (!read_method(methods, vm, &fresh))
        return known; /* Its class or its process has gone since the sample was taken. */
    methods->size += sizeof(fresh) + fresh.lines.capacity * sizeof(*fresh.lines.items);
    if (!known) {
        id = PL_TABLE_INTERN_KEY(&methods->table, fresh, sizeof(proc_addr));
        return &methods->table.items[id];
    }
    methods->size -= sizeof(*known) + known->lines.capacity * sizeof(*known->lines.items);
    bool is_other = !pl_bytes_equal(known->name, fresh.name) && vm->sample_ns < known->read_ns + LINGER_NS;
    fresh.sure_from_ns = is_other ? vm->now_ns : known->sure_from_ns;
    free(known->lines.items);
    *known = fresh;
    return known;
}

struct pl_jvm_method *pl_jvm_method_at(struct pl_jvm_methods *methods, const struct pl_jvm *vm, uint64_t proc_addr)
{
    struct pl_jvm_method *method = latest_at(methods, vm, proc_addr);
    if (!method || vm->sample_ns >= method->sure_from_ns)
        return method;
    methods->gave_stand_in = true;
    methods->stand_in.name = PL_LITERAL(PL_JVM_UNKNOWN_METHOD);
    return &methods->stand_in;
}

uint32_t pl_jvm_method_site(struct pl_jvm_method *method, const struct pl_jvm *vm, uint64_t bci, uint32_t inlined_into)
{
    bci = bci < method->code_size ? bci : 0;
    struct pl_jvm_line *best = NULL; /* Compilers needn't sort the table. */
    for (size_t i = 0; i < method->lines.count; i++) {
        struct pl_jvm_line *pair = &method->lines.items[i];
        if (pair->bci <= bci && (!best || pair->bci > best->bci))
            best = pair;
    }
    uint32_t unkept = 0, *site = inlined_into ? &unkept : best ? &best->site : &method->bare_site;
    if (!*site)
        *site = pl_runtime_site(vm->host, (struct pl_site_description){.language = PL_LANGUAGE_JAVA,
                                                                       .name = method->name,
                                                                       .file = method->file,
                                                                       .declared_line = method->first_line,
                                                                       .line = best ? best->line : 0,
                                                                       .inlined_into = inlined_into});
    return *site;
}
