/* The readers of the JVM and of V8 follow x86-64 code. Here these stand in for them, and only say what is missing. */
#include "binary/symtab.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/v8/v8.h"

#define UNREAD(runtime, remedy) \
    "plateau doesn't read " runtime " on " PL_ARCH_NAME ", so its code has no names but those in a perf map; " remedy

static char jvm_caveat[] =
    UNREAD("the JVM", "run java with -XX:+PreserveFramePointer, and `jcmd PID Compiler.perfmap`");
static char v8_caveat[] = UNREAD("V8", "run node with --perf-basic-prof");

static void *recognize_jvm(const struct pl_elf *elf, const char *path)
{
    (void)path;
    return pl_symtab_find_export(elf, "gHotSpotVMStructs").elf_addr ? jvm_caveat : NULL;
}

static void *recognize_v8(const struct pl_elf *elf, const char *path)
{
    (void)path;
    return pl_symtab_find_export(elf, "v8dbg_TaggedSize").elf_addr ? v8_caveat : NULL;
}

static void *open_process(void *facts, const struct pl_runtime_host *host)
{
    (void)host;
    return facts;
}

static void keep(void *caveat)
{
    (void)caveat;
}

static void begin(void *self, struct pl_runtime_sample *sample)
{
    sample->caveat = self;
}

const struct pl_runtime_type pl_runtime_hotspot = {
    .name = "Java", .recognize = recognize_jvm, .forget = keep, .open = open_process, .close = keep, .begin = begin};

const struct pl_runtime_type pl_runtime_v8 = {.name = "JavaScript",
                                              .is_mapped_again = true,
                                              .recognize = recognize_v8,
                                              .forget = keep,
                                              .open = open_process,
                                              .close = keep,
                                              .begin = begin};
