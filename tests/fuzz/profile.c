/* Any file, through detection, decompression and each reader, and on to the reports. */
#include "format/format.h"
#include "reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("input", pl_bytes_of(data, size));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    PL_AUTO(pl_error) err = pl_profile_read(profile, input, NULL);
    if (!err)
        report_on(profile);
    return 0;
}
