/* The lists of mappings and of kernel symbols. */
#include "fuzz.h"
#include "os/remote_files.h"
#include "symbol/kallsyms.h"

static void on_mapping(void *self, const struct pl_mapping *mapping)
{
    pl_kallsyms_find(self, pl_mapping_mark_of(mapping).start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PL_AUTO_CLOSE int fd = pl_file_from_bytes(pl_bytes_of(data, size));
    PL_AUTO_BUFFER text = copy_of(data, size);
    struct pl_kallsyms *table = pl_kallsyms_read(fd);
    pl_maps_parse(pl_buffer_text(&text), on_mapping, table);
    pl_kallsyms_free(table);
    return 0;
}
