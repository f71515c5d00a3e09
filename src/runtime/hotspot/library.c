#include "runtime/hotspot/library.h"

#include "binary/symtab.h"

/* Each collector has threads of its own, and operations that the VM thread runs for it. */
static bool is_collector(const char *name)
{
    static const char *const loops[] = {"WorkerThread3runEv", "GangWorker3runEv", "GangWorker4loopEv",
                                        "ConcurrentGCThread3runEv"};
    static const char *const operations[] = {"VM_G1",         "VM_GenCollect",         "VM_Serial", "VM_Parallel",
                                             "VM_Shenandoah", "VM_CollectForMetadata", "VM_Z",      "VM_X"};
    name += strspn(name, "_ZN0123456789");
    for (size_t i = 0; i < PL_COUNT(loops); i++) {
        if (!strcmp(name, loops[i]))
            return true;
    }
    for (size_t i = 0; *name == 'V' && i < PL_COUNT(operations); i++) {
        if (!strncmp(name, operations[i], strlen(operations[i])))
            return strstr(name, "4doitEv") != NULL;
    }
    return false;
}

static void consider(void *self, const char *name, struct pl_definition definition)
{
    enum {
        COLLECTOR_LIMIT = 256
    };
    struct pl_jvm_library *library = self;
    if (!strcmp(name, "_ZN12StubCodeDesc5_listE"))
        library->stub_list = definition.elf_addr;
    else if (!strcmp(name, "_ZN12StubRoutines19_cont_returnBarrierE"))
        library->return_barrier = definition.elf_addr;
    else if (is_collector(name) && library->collectors.count < COLLECTOR_LIMIT)
        PL_VEC_PUSH(&library->collectors,
                    (struct pl_extent){definition.elf_addr, definition.elf_addr + definition.size});
}

struct pl_jvm_library *pl_jvm_library_new(const struct pl_elf *elf)
{
    if (!pl_symtab_find_export(elf, "gHotSpotVMStructs").elf_addr)
        return NULL;
    struct pl_jvm_library *library = PL_NEW(struct pl_jvm_library);
    pl_symtab_each(elf, "_ZN", consider, library);
    return library;
}

void pl_jvm_library_free(struct pl_jvm_library *library)
{
    free(library->collectors.items);
    free(library);
}
