#include "format/spellings.h"

enum {
    NUMBER,
    SIZE,
    BYTES
};

enum {
    BATCH = 32,
    CACHE_LINE = 64,
    WORD_LIMIT = 4 << 20
};

void pl_spellings_fini(struct pl_spellings *spellings)
{
    pl_ids_fini(&spellings->records);
    pl_ids_fini(&spellings->starts);
    free(spellings->index.slots);
}

bool pl_spellings_trim(struct pl_spellings *spellings)
{
    if (spellings->records.count < WORD_LIMIT)
        return false;
    spellings->records.count = spellings->starts.count = 0;
    pl_index_clear(&spellings->index);
    return true;
}

static struct pl_bytes piece_at(const struct pl_spellings *spellings, uint32_t start)
{
    const uint32_t *record = &spellings->records.items[start];
    return pl_bytes_of(&record[BYTES], record[SIZE]);
}

struct pl_bytes pl_spellings_get(const struct pl_spellings *spellings, uint32_t number)
{
    return number ? piece_at(spellings, spellings->starts.items[number - 1]) : PL_LITERAL("");
}

static uint32_t number_of(struct pl_spellings *spellings, struct pl_bytes piece, uint32_t hash)
{
    uint32_t probe = hash, start;
    while ((start = pl_index_next(&spellings->index, hash, &probe)) != PL_NO_ID) {
        if (pl_bytes_equal(piece_at(spellings, start), piece))
            return spellings->records.items[start + NUMBER];
    }
    start = (uint32_t)spellings->records.count;
    PL_VEC_RESIZE(&spellings->records, start + BYTES + (piece.size + sizeof(uint32_t) - 1) / sizeof(uint32_t));
    uint32_t *record = &spellings->records.items[start];
    record[NUMBER] = (uint32_t)PL_VEC_PUSH(&spellings->starts, start) + 1;
    record[SIZE] = (uint32_t)piece.size;
    memcpy(&record[BYTES], piece.data, piece.size);
    pl_index_add(&spellings->index, hash, start);
    return record[NUMBER];
}

void pl_spellings_number(struct pl_spellings *spellings, const struct pl_bytes *pieces, size_t count, uint32_t *numbers)
{
    const struct pl_index *index = &spellings->index;
    for (size_t first = 0; first < count; first += BATCH) {
        size_t size = PL_MIN(count - first, (size_t)BATCH);
        uint32_t hashes[BATCH];
        for (size_t i = 0; i < size; i++) {
            hashes[i] = (uint32_t)pl_hash_bytes(pieces[first + i]);
            if (index->capacity)
                __builtin_prefetch(&index->slots[hashes[i] & (index->capacity - 1)]);
        }
        for (size_t i = 0; i < size; i++) {
            uint32_t probe = hashes[i], start = pl_index_next(index, hashes[i], &probe);
            if (start == PL_NO_ID)
                continue;
            __builtin_prefetch(&spellings->records.items[start]);
            __builtin_prefetch((const char *)&spellings->records.items[start] + CACHE_LINE - 1);
        }
        for (size_t i = 0; i < size; i++)
            numbers[first + i] = pieces[first + i].size ? number_of(spellings, pieces[first + i], hashes[i]) : 0;
    }
}
