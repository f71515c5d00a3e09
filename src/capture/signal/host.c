#include "capture/signal/host.h"

#include "capture/signal/library.h"

struct pl_error *pl_host_open(struct pl_host *host, struct pl_launch *launch, struct pl_invitation *invitation)
{
    *host = (struct pl_host){.library_fd = -1};
    struct pl_error *err = pl_door_open(&host->door, invitation);
    if (!err)
        err = pl_library_preload(launch, invitation, &host->library_fd);
    if (err)
        pl_host_close(host);
    return err;
}

void pl_host_serve(struct pl_host *host)
{
    host->has_heard |= pl_family_serve(host->family, &host->door);
}

void pl_host_close(struct pl_host *host)
{
    pl_door_close(&host->door);
    pl_family_free(host->family);
    pl_close_cleanup(&host->library_fd);
}
