#include "record/program_id.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/hash.h"
#include "binary/elf.h"
#include "os/remote_files.h"

enum {
    HASHED_SIZE = 1 << 20 /* Go's own build id is in there. */
};

void pl_program_id_add(struct pl_buffer *out, const char *path)
{
    PL_AUTO_CLOSE int fd = pl_remote_open_file(NULL, path);
    if (fd < 0)
        return;
    PL_AUTO(pl_elf) elf = pl_elf_open(fd);
    if (elf && pl_elf_build_id(elf).size) {
        pl_buffer_add_hex(out, pl_elf_build_id(elf));
        return;
    }
    PL_AUTO_BUFFER start = {0};
    ssize_t size = pread(fd, pl_buffer_room(&start, HASHED_SIZE), HASHED_SIZE, 0);
    if (size > 0)
        pl_buffer_printf(out, "%016" PRIx64, pl_hash_bytes(pl_bytes_of(start.data, (size_t)size)));
}
