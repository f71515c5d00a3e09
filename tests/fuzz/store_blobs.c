/* Each kind of blob that a store holds, behind the checksums that would stop a fuzzer. */
#include "fuzz.h"
#include "store/record.h"
#include "store/sqlite/checksum.h"
#include "store/sqlite/samples.h"
#include "store/sqlite/stack_blocks.h"

static bool text_of(void *self, uint64_t number, struct pl_bytes *text)
{
    *text = pl_bytes_take(*(struct pl_bytes *)self, number % 16);
    return number < 1000;
}

static void read_records(struct pl_bytes record, const struct pl_text_numbers *numbers)
{
    for (int kind = 0; kind < 3; kind++) {
        PL_AUTO(pl_profile) profile = pl_profile_new();
        struct pl_sample sample = {0};
        struct pl_layout layout;
        uint32_t frame;
        PL_AUTO(pl_error) err = kind == 0   ? pl_record_read_frame(record, numbers, profile, &frame)
                                : kind == 1 ? pl_record_read_context(record, numbers, profile, &sample)
                                            : pl_record_read_layout(record, profile, &layout);
        pl_profile_add_sample(profile, sample);
        if (!err && pl_profile_validate(profile))
            abort();
    }
}

static void read_samples(struct pl_bytes blob)
{
    PL_AUTO_STORED_SAMPLES samples = {0};
    PL_AUTO(pl_error) err = pl_stored_samples_unpack(blob, &samples);
    if (err || !samples.width)
        return;
    PL_AUTO_BUFFER again = {0};
    pl_stored_samples_pack(&samples, &again);
    size_t count = samples.rows.count;
    if (pl_stored_samples_unpack(pl_buffer_bytes(&again), &samples) || samples.rows.count != count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pl_bytes bytes = pl_bytes_of(data, size);
    read_records(bytes, NULL);
    read_records(bytes, &(struct pl_text_numbers){.text_of = text_of, .self = &bytes});
    PL_AUTO_BUFFER blob = {0};
    pl_add_checked(&blob, bytes);
    read_samples(pl_buffer_bytes(&blob));
    struct pl_stack_block block = {size % 2 * PL_BLOCK_STACKS};
    pl_stack_block_unpack(pl_buffer_bytes(&blob), &block);
    for (size_t i = 0; i < PL_BLOCK_STACKS; i++) {
        if (block.stacks[i].frame && block.stacks[i].parent >= block.first + i)
            abort();
    }
    return 0;
}
