/* gmon.out, which can't be read without a program. Any program will do to give its addresses a meaning. */
#include "format/format.h"
#include "reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("gmon.out", pl_bytes_of(data, size));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    PL_AUTO(pl_error) err = pl_profile_read_with(profile, input, &(struct pl_read_options){.exe = "/bin/true"});
    if (!err)
        report_on(profile);
    return 0;
}
