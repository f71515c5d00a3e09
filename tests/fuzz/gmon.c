/* gmon.out, which can't be read without a program. Any program will do to give its addresses a meaning. */
#include "import/import.h"
#include "reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO(pl_input) input = pl_input_from_memory("gmon.out", pl_bytes_of(data, size));
    PL_AUTO(pl_profile) profile = pl_profile_new();
    struct pl_read_options options = pl_import_options(NULL, "/bin/true", NULL);
    PL_AUTO(pl_error) err = pl_profile_read_with(profile, input, &options);
    if (!err)
        report_on(profile);
    return 0;
}
