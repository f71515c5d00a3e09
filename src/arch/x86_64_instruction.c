/* Lengths and operands, from the opcode maps in the Intel SDM, volume 2, appendix A. */
#include "arch/instruction.h"
#include "base/cursor.h"

/* What follows each opcode. b, w, d: an immediate of 1, 2 or 4 bytes; z: of 2 or 4; v: of 2, 4 or 8; q: of 8.
 * m: a ModRM byte; B, Z: that and an immediate; t: the same for `test` alone. p: it is a prefix; x: it is invalid. */
static const char one_byte_map[] = "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxx"
                                   "mmmmbzpxmmmmbzpxmmmmbzpxmmmmbzpx"
                                   "pppppppppppppppp................"
                                   "xxxmppppzZbB....bbbbbbbbbbbbbbbb"
                                   "BZxBmmmmmmmmmmmm..........x....."
                                   "qqqq....bz......bbbbbbbbvvvvvvvv"
                                   "BBw.xxBZx.w.xbx.mmmmxxx.mmmmmmmm"
                                   "bbbbbbbbddxb....pxppx.tt......mm";
static const char two_byte_map[] = "mmmmx.....xxxm.xmmmmmmmmmmmmmmmm"
                                   "mmmmxxxxmmmmmmmm......x.xxxxxxxx"
                                   "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmmBBBBmmm.mmmmmmmm"
                                   "ddddddddddddddddmmmmmmmmmmmmmmmm"
                                   "...mBmxx...mBmmmmmmmmmmmmmBmmmmm"
                                   "mmBmBBBm........mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx";
_Static_assert(sizeof(one_byte_map) == 257 && sizeof(two_byte_map) == 257, "a letter for each opcode");

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    SIZE_LIMIT = 15,
};

struct parts {
    unsigned map, opcode, rex;
    bool is_short, is_vector;
    unsigned extension;    /* The middle of the ModRM byte. */
    uint8_t reg, rm, base; /* `rm` if the operand is a register; `base` if it is at one plus `displacement`. */
    int32_t displacement, immediate;
};

static uint8_t dwarf_number(unsigned low_bits, bool is_high)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return is_high ? 8 + (low_bits & 7) : numbers[low_bits & 7];
}

/* Returns the opcode's letter. */
static char read_opcode(struct pl_cursor *in, struct parts *parts)
{
    unsigned byte;
    while (one_byte_map[byte = (unsigned)pl_cursor_uint(in, 1)] == 'p') {
        parts->is_short |= byte == 0x66;
        parts->rex = (byte & 0xf0) == 0x40 ? byte : 0;
    }
    parts->is_vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
    if (parts->is_vector) {
        uint64_t payload = pl_cursor_uint(in, byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3);
        parts->map = byte == 0xc5 ? 1 : payload & 7;
        byte = (unsigned)pl_cursor_uint(in, 1);
    } else if (byte == 0x0f) {
        byte = (unsigned)pl_cursor_uint(in, 1);
        parts->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
        byte = parts->map > 1 ? (unsigned)pl_cursor_uint(in, 1) : byte;
    }
    parts->opcode = byte;
    if (parts->map > 1)
        return parts->map == 3 ? 'B' : 'm';
    return (parts->map ? two_byte_map : one_byte_map)[byte];
}

static void read_modrm(struct pl_cursor *in, struct parts *parts)
{
    unsigned byte = (unsigned)pl_cursor_uint(in, 1), mode = byte >> 6, base = byte & 7;
    parts->extension = byte >> 3 & 7;
    parts->reg = dwarf_number(parts->extension, parts->rex & REX_R);
    if (mode == 3) {
        parts->rm = dwarf_number(base, parts->rex & REX_B);
        return;
    }
    bool is_indexed = false;
    if (base == 4) {
        byte = (unsigned)pl_cursor_uint(in, 1);
        base = byte & 7;
        is_indexed = (byte >> 3 & 7) != 4 || parts->rex & REX_X;
    }
    bool lacks_base = mode == 0 && base == 5;
    if (mode || lacks_base)
        parts->displacement = (int32_t)pl_cursor_int(in, mode == 1 ? 1 : 4);
    if (!is_indexed && !lacks_base)
        parts->base = dwarf_number(base, parts->rex & REX_B);
}

static size_t immediate_size(char letter, const struct parts *parts)
{
    size_t full = parts->is_short && !(parts->rex & REX_W) ? 2 : 4;
    switch (letter) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'd':
        return 4;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return parts->rex & REX_W ? 8 : full;
    case 'q':
        return 8;
    case 't':
        return parts->extension > 1 ? 0 : parts->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

static struct pl_instruction of_kind(enum pl_instruction_kind kind, uint8_t to, uint8_t from, int32_t amount)
{
    return (struct pl_instruction){.kind = kind, .to = to, .from = from, .amount = amount};
}

/* Only the forms that are used on the stack and frame pointers. */
static struct pl_instruction classify_wide(const struct parts *parts)
{
    switch (parts->opcode) {
    case 0x81:
    case 0x83:
        if (parts->extension == 0 || parts->extension == 5) /* add, sub */
            return of_kind(PL_INSTRUCTION_MOVE, parts->rm, parts->rm,
                           parts->extension ? (int32_t) - (int64_t)parts->immediate : parts->immediate);
        return of_kind(parts->extension == 7 ? PL_INSTRUCTION_OTHER : PL_INSTRUCTION_MOVE, parts->rm, PL_REG_NONE, 0);
    case 0x89:
        return parts->rm == PL_REG_NONE ? of_kind(PL_INSTRUCTION_STORE, parts->base, parts->reg, parts->displacement)
                                        : of_kind(PL_INSTRUCTION_MOVE, parts->rm, parts->reg, 0);
    case 0x8b:
        return of_kind(PL_INSTRUCTION_MOVE, parts->reg, parts->rm, 0);
    case 0x8d:
        return of_kind(PL_INSTRUCTION_MOVE, parts->reg, parts->base, parts->displacement);
    case 0x03:
    case 0x2b:
        return of_kind(PL_INSTRUCTION_MOVE, parts->reg, PL_REG_NONE, 0);
    case 0x01:
    case 0x29:
        return of_kind(PL_INSTRUCTION_MOVE, parts->rm, PL_REG_NONE, 0);
    default:
        return of_kind(PL_INSTRUCTION_OTHER, PL_REG_NONE, PL_REG_NONE, 0);
    }
}

static enum pl_instruction_kind kind_of(const struct parts *parts)
{
    unsigned opcode = parts->opcode;
    if (parts->map || parts->is_vector)
        return parts->map == 1 && !parts->is_vector && opcode >> 4 == 8 ? PL_INSTRUCTION_BRANCH : PL_INSTRUCTION_OTHER;
    switch (opcode) {
    case 0x50 ... 0x57:
    case 0x68:
    case 0x6a:
    case 0x9c:
        return PL_INSTRUCTION_PUSH;
    case 0x58 ... 0x5f:
    case 0x8f:
    case 0x9d:
        return PL_INSTRUCTION_POP;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return PL_INSTRUCTION_BRANCH;
    case 0xc2:
    case 0xc3:
        return PL_INSTRUCTION_RETURN;
    case 0xc9:
        return PL_INSTRUCTION_LEAVE;
    case 0xe8:
        return PL_INSTRUCTION_CALL;
    case 0xe9:
    case 0xeb:
        return PL_INSTRUCTION_JUMP;
    case 0xff:
        return parts->extension == 2   ? PL_INSTRUCTION_CALL_INDIRECT
               : parts->extension == 4 ? PL_INSTRUCTION_JUMP_INDIRECT
               : parts->extension == 6 ? PL_INSTRUCTION_PUSH
                                       : PL_INSTRUCTION_OTHER;
    default:
        return PL_INSTRUCTION_OTHER;
    }
}

struct pl_instruction pl_arch_instruction(struct pl_bytes code)
{
    struct pl_cursor in = pl_cursor_over(pl_bytes_take(code, SIZE_LIMIT));
    struct parts parts = {.reg = PL_REG_NONE, .rm = PL_REG_NONE, .base = PL_REG_NONE};
    char letter = read_opcode(&in, &parts);
    if (letter == 'm' || letter == 'B' || letter == 'Z' || letter == 't')
        read_modrm(&in, &parts);
    size_t size = immediate_size(letter, &parts);
    parts.immediate = size ? (int32_t)pl_cursor_int(&in, size) : 0;
    if (in.failed || letter == 'x')
        return (struct pl_instruction){PL_INSTRUCTION_HALT, 1, PL_REG_NONE, PL_REG_NONE};

    uint8_t named = parts.opcode >> 4 == 5 ? dwarf_number(parts.opcode, parts.rex & REX_B) : PL_REG_NONE;
    struct pl_instruction instruction = of_kind(kind_of(&parts), named, named, parts.immediate);
    if (instruction.kind == PL_INSTRUCTION_OTHER && !parts.map && !parts.is_vector && parts.rex & REX_W)
        instruction = classify_wide(&parts);
    instruction.size = (uint8_t)in.offset;
    return instruction;
}
