/* The inside of a native chunk, which checksums would keep a fuzzer from reaching. */
#include "format/native/sections.h"
#include "reports.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO(pl_profile) profile = pl_profile_new();
    struct pl_read read = {.profile = profile};
    PL_AUTO(pl_native_sections) sections = pl_native_sections_new(&read);
    PL_AUTO(pl_error) err = pl_native_sections_read(sections, pl_bytes_of(data, size));
    if (err)
        return 0;
    pl_native_sections_finish(sections);
    profile->run = read.run;
    PL_AUTO(pl_error) invalid = pl_profile_validate(profile);
    if (!invalid)
        report_on(profile);
    return 0;
}
