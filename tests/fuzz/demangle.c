#include "symbol/demangle.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO_BUFFER symbol = copy_of(data, size);
    PL_AUTO_BUFFER name = {0};
    pl_demangle(&name, pl_buffer_text(&symbol));
    return 0;
}
