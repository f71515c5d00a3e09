#include "record/batch.h"

void pl_batch_free(struct pl_batch *batch)
{
    if (!batch)
        return;
    free(batch->modules.items);
    free(batch->sites.items);
    free(batch->threads.items);
    free(batch->nodes.items);
    free(batch->samples.items);
    free(batch->waits.items);
    free(batch->heap_rows.items);
    for (size_t i = 0; i < batch->retired_modules.count; i++)
        pl_loaded_module_free(batch->retired_modules.items[i]);
    free(batch->retired_modules.items);
    pl_runtime_sites_free(batch->retired_sites);
    free(batch);
}
