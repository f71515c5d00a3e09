#include "codec/column.h"

#include "codec/protobuf.h"

/* In a block, each number starts with a varint. */
enum {
    AS_BEFORE,
    IN_FULL, /* Its eight bytes follow. */
    FIRST_WHOLE
};

enum {
    LARGEST_WHOLE = (1 << 28) - 1 - FIRST_WHOLE
};

void pl_column_clear(struct pl_column *column)
{
    free(column->blocks.items);
    free(column->tail.items);
    *column = (struct pl_column){column->spill};
}

static uint8_t *encode(uint8_t *at, double number, uint64_t *last_in_full)
{
    if (number >= 0 && number <= LARGEST_WHOLE && (double)(uint32_t)number == number) {
        uint32_t code = (uint32_t)number + FIRST_WHOLE;
        for (; code >= 0x80; code >>= 7)
            *at++ = (uint8_t)code | 0x80;
        *at = (uint8_t)code;
        return at + 1;
    }
    uint64_t before = *last_in_full;
    memcpy(last_in_full, &number, sizeof(number));
    *at++ = before == *last_in_full ? AS_BEFORE : IN_FULL;
    return before == *last_in_full ? at : mempcpy(at, &number, sizeof(number));
}

void pl_column_rest(struct pl_column *column)
{
    if (!column->tail.count)
        return;
    PL_AUTO_FREE uint8_t *bytes = pl_realloc(NULL, column->tail.count, 1 + sizeof(double));
    uint8_t *end = bytes;
    uint64_t last_in_full = 0;
    for (size_t i = 0; i < column->tail.count; i++)
        end = encode(end, column->tail.items[i], &last_in_full);
    size_t size = (size_t)(end - bytes);
    PL_VEC_PUSH(&column->blocks, (struct pl_column_block){pl_spill_add(column->spill, pl_bytes_of(bytes, size)),
                                                          (uint32_t)size, (uint32_t)column->tail.count});
    free(PL_MOVE(column->tail.items));
    column->tail.count = column->tail.capacity = 0;
}

void pl_column_reader_fini(struct pl_column_reader *reader)
{
    free(reader->numbers.items);
}

static void decode(struct pl_bytes bytes, double *numbers, size_t count)
{
    struct pl_cursor in = pl_cursor_over(bytes);
    double last_in_full = NAN;
    for (size_t i = 0; i < count; i++) {
        uint32_t code = (uint32_t)pl_proto_varint(&in);
        if (code == IN_FULL) {
            uint64_t bits = pl_cursor_uint(&in, sizeof(bits));
            memcpy(&last_in_full, &bits, sizeof(bits));
        }
        numbers[i] = code >= FIRST_WHOLE ? code - FIRST_WHOLE : last_in_full;
    }
}

bool pl_column_reader_refill(struct pl_column_reader *reader)
{
    const struct pl_column *column = reader->column;
    size_t index = reader->next_block++;
    if (index < column->blocks.count) {
        struct pl_column_block block = column->blocks.items[index];
        PL_AUTO_BUFFER bytes = {0};
        pl_spill_fetch(column->spill, block.offset, block.size, &bytes);
        PL_VEC_RESERVE(&reader->numbers, block.count);
        decode(pl_buffer_bytes(&bytes), reader->numbers.items, block.count);
        reader->at = reader->numbers.items;
        reader->end = reader->at + block.count;
    } else if (index == column->blocks.count && column->tail.count) {
        reader->at = column->tail.items;
        reader->end = reader->at + column->tail.count;
    }
    return reader->at != reader->end;
}
