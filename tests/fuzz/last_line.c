#include "tui/last_line.h"

#include <stdlib.h>

#include "fuzz.h"

/* However the output is cut into reads, the line is the same, and holds no control character. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pl_bytes output = pl_bytes_of(data, size);
    struct pl_last_line whole = {0}, halves = {0};
    pl_last_line_add(&whole, output);
    pl_last_line_add(&halves, pl_bytes_take(output, size / 2));
    pl_last_line_add(&halves, pl_bytes_skip(output, size / 2));
    if (strcmp(whole.text, halves.text) != 0 || strpbrk(whole.text, "\033\a\b\r\n"))
        abort();
    return 0;
}
